"""The flags of each command."""

import inspect

import lightning as L
from jsonargparse.typing import PositiveFloat, PositiveInt

from tsgen_lightning.cli.parser import Parser
from tsgen_lightning.models.base import SeriesModel
from tsgen_lightning.run import trainer as trainers
from tsgen_lightning.run.record import Options
from tsgen_lightning.run.stored import Stored

USUAL_PARTS = {
    "network": "Mixer",
    "noise": "Fitted",
    "schedule": "Straight",
    "sampler": "Multistep",
}
"""What Diffusion takes by default, so that --model.network.width needs no --model.network."""


def add_fit(parser: Parser, arguments: list[str], first: Stored | None) -> None:
    parser.add_argument(
        "--run", type=str | None, help="Folder to train in or resume. Default: a new one in runs/."
    )
    _add_seed(parser, 0)
    parser.add_argument(
        "--save_every", type=PositiveFloat, default=60.0, help="Seconds between saves of last.ckpt."
    )
    parser.add_argument(
        "--ckpt_path", type=str | None, help="Another folder's last.ckpt to resume from."
    )
    parser.add_argument("--init", type=str | None, help="A model.ckpt whose weights to fine-tune.")
    _add_imports(parser)
    _add_data(parser, None)
    _add_model(parser, first.model_options(fine_tuning=True) if first else None)
    parser.assumed += () if first else ("--model=Diffusion",)
    for part, name in () if first else USUAL_PARTS.items():
        if any(argument.startswith(f"--model.{part}.") for argument in arguments):
            parser.assumed += (f"--model.{part}={name}",)
    _add_evaluation(parser, {})
    _add_trainer(parser)


def add_test(parser: Parser, stored: Stored | None, changes_model: bool) -> None:
    parser.add_argument("--init", type=str | None, help="Ignored: it is in fit's config.")
    _add_checkpoint(parser, stored, changes_model)
    _add_seed(parser, stored.model.seed if stored else 0)
    parser.add_argument("--save_every", type=float | None, help="Ignored: it is in fit's config.")
    _add_data(parser, stored)
    _add_evaluation(parser, stored.evaluation_options() if stored else {})
    _add_trainer(parser)


def add_generate(parser: Parser, stored: Stored | None, changes_model: bool) -> None:
    parser.add_argument(
        "--conditions", type=str | None, help="A table with one row per series, or one per step."
    )
    parser.add_argument("--start", type=str | None, help="The first time.")
    parser.add_argument("--length", type=int | None, help="Steps per series. Default: the window.")
    parser.add_argument("--end", type=str | None, help="The last time, instead of --length.")
    parser.add_argument(
        "--series", type=int | None, help="New series, for each one of the conditions."
    )
    parser.add_argument(
        "--blanks", type=bool | None, help="Leave cells and rows out. Default: true with --series."
    )
    _add_sampling(parser, stored, changes_model)


def add_fill(parser: Parser, stored: Stored | None, changes_model: bool) -> None:
    parser.add_argument(
        "--input", type=str, required=True, help="A table with blank cells or absent rows."
    )
    parser.add_argument(
        "--conditions", type=str | None, help="Conditions that are not columns of the input."
    )
    parser.add_argument("--horizon", type=int, default=0, help="Further steps per series.")
    _add_sampling(parser, stored, changes_model)


def add_output(parser: Parser) -> None:
    parser.add_argument(
        "--output", type=str, required=True, help="A .csv, .csv.gz or .parquet file."
    )


def add_score(parser: Parser) -> None:
    from tsgen_lightning.report.score import score

    parser.add_function_arguments(score, as_group=False)
    parser.accept_bare_lists(score, "--")


def _add_sampling(parser: Parser, stored: Stored | None, changes_model: bool) -> None:
    parser.add_argument(
        "--targets", type=str | None, help="A table of periods, with means or sums to meet."
    )
    parser.add_argument(
        "--independent", type=bool, default=False, help="Draw series without what they share."
    )
    parser.add_argument("--samples", type=int, default=1, help="Draws per series.")
    parser.add_argument("--seed", type=int, default=0, help="The same seed gives the same table.")
    parser.add_argument(
        "--batch_size", type=PositiveInt | None, help="Windows drawn at once on each device."
    )
    add_output(parser)
    _add_checkpoint(parser, stored, changes_model)
    _add_trainer(parser)


def _add_checkpoint(parser: Parser, stored: Stored | None, changes_model: bool) -> None:
    parser.add_argument("--ckpt_path", type=str | None, help="The model.ckpt that fit wrote.")
    parser.add_argument("--run", type=str | None, help="Short for --ckpt_path RUN/model.ckpt.")
    _add_imports(parser)
    if stored is None or changes_model:
        _add_model(parser, stored.model_options() if stored else None)


def _add_imports(parser: Parser) -> None:
    parser.add_argument(
        "--imports", type=str | None, help="Modules with your own classes, separated by commas."
    )


def _add_seed(parser: Parser, default: int) -> None:
    parser.add_argument(
        "--seed_everything", type=int, default=default, help="Seeds weights, batches and noise."
    )


def _add_model(parser: Parser, default: Options | None) -> None:
    parser.add_subclass_arguments(
        SeriesModel,
        "model",
        as_group=False,
        skip={"spec", "seed"},
        instantiate=False,
        default=default,
        help="Diffusion (the default) or TimeGAN. `--model.help NAME` lists its --model.* options.",
    )


def _add_data(parser: Parser, stored: Stored | None) -> None:
    from tsgen_lightning import datamodules  # noqa: F401  (short names need the presets imported)
    from tsgen_lightning.datamodules.table import Table

    trained_on = stored.data_options(Table) if stored else None
    if trained_on is None:
        parser.assumed += ("--data=Table",)
    parser.accept_bare_lists(Table, "--data.")
    flags = ", ".join(f"--data.{name}" for name in inspect.signature(Table).parameters)
    parser.add_subclass_arguments(
        Table,
        "data",
        as_group=False,
        default=trained_on,
        help=f"Table (the default) or a preset. `--data.help Table` explains {flags}.",
    )


def _add_evaluation(parser: Parser, defaults: Options) -> None:
    from tsgen_lightning.callbacks.evaluation import Evaluation

    parser.add_class_arguments(Evaluation, "evaluation")
    parser.accept_bare_lists(Evaluation, "--evaluation.")
    known = inspect.signature(Evaluation).parameters
    parser.set_defaults({f"evaluation.{k}": v for k, v in defaults.items() if k in known})


def _add_trainer(parser: Parser) -> None:
    parser.add_lightning_class_args(L.Trainer, "trainer")
    parser.set_defaults({f"trainer.{name}": value for name, value in trainers.defaults().items()})
