"""The flags of each command."""

import inspect
import pkgutil
import re
from typing import Any, NoReturn

import lightning as L
import pandas as pd
import yaml
from jsonargparse import Namespace
from jsonargparse.typing import PositiveFloat, PositiveInt, register_type
from lightning.pytorch.cli import LightningArgumentParser

from tsgen_lightning.cli import trainer as trainers
from tsgen_lightning.cli.record import Options
from tsgen_lightning.cli.stored import Stored
from tsgen_lightning.errors import InputError
from tsgen_lightning.models.base import SeriesModel

DEFAULT_MODEL = {"class_path": "tsgen_lightning.models.diffusion.Diffusion"}
DEFAULT_DATA = {"class_path": "tsgen_lightning.datamodules.table.Table"}


def _no_frame(value: object) -> NoReturn:
    raise ValueError("a DataFrame can be passed only from Python")


# Otherwise the parser takes DataFrame for a configurable class, and reads tables as YAML.
register_type(pd.DataFrame, deserializer=_no_frame)


class Parser(LightningArgumentParser):
    """Reports a bad option in one line, without the pages of usage."""

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        if self.exit_on_error:
            raise InputError(
                f"{_condense(message)}\nSee `{self.prog.replace(' [options]', '')} --help`."
            )
        super().error(message, ex)  # an inner parser's error, on its way to the outer one


def add_fit(parser: Parser) -> None:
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
    _add_imports(parser)
    _add_data(parser, None)
    _add_model(parser, DEFAULT_MODEL)
    _add_evaluation(parser, {})
    _add_trainer(parser)


def add_test(parser: Parser, stored: Stored | None, changes_model: bool) -> None:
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


def add_score(parser: Parser) -> None:
    from tsgen_lightning.report.score import score

    parser.add_function_arguments(score, as_group=False)


def plain(parser: LightningArgumentParser, config: Namespace) -> Options:
    """Parsed options as plain values, with each class named by the module that defines it."""
    options = yaml.safe_load(parser.dump(config, skip_none=False))
    return {
        name: _full_paths(value) if name in ("data", "model") else value
        for name, value in options.items()
    }


def _add_sampling(parser: Parser, stored: Stored | None, changes_model: bool) -> None:
    parser.add_argument("--samples", type=int, default=1, help="Draws per series.")
    parser.add_argument("--seed", type=int, default=0, help="The same seed gives the same table.")
    parser.add_argument(
        "--batch_size", type=PositiveInt | None, help="Windows drawn at once on each device."
    )
    parser.add_argument(
        "--output", type=str, required=True, help="A .csv, .csv.gz or .parquet file."
    )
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
        skip={"spec", "seed"},
        instantiate=False,
        default=default,
        help="Diffusion or TimeGAN. `--model.help NAME` lists its --model.* options.",
    )


def _add_data(parser: Parser, stored: Stored | None) -> None:
    from tsgen_lightning import datamodules  # noqa: F401  (short names need the presets imported)
    from tsgen_lightning.datamodules.table import Table

    flags = ", ".join(f"--data.{name}" for name in inspect.signature(Table).parameters)
    parser.add_subclass_arguments(
        Table,
        "data",
        default=(stored and stored.data_options(Table)) or DEFAULT_DATA,
        help=f"Table or a preset. `--data.help Table` explains {flags}.",
    )


def _add_evaluation(parser: Parser, defaults: Options) -> None:
    from tsgen_lightning.callbacks.evaluation import Evaluation

    parser.add_class_arguments(Evaluation, "evaluation")
    known = inspect.signature(Evaluation).parameters
    parser.set_defaults({f"evaluation.{k}": v for k, v in defaults.items() if k in known})


def _add_trainer(parser: Parser) -> None:
    parser.add_lightning_class_args(L.Trainer, "trainer")
    parser.set_defaults({f"trainer.{name}": value for name, value in trainers.defaults().items()})


def _full_paths(options: Any) -> Any:
    if not (isinstance(options, dict) and "class_path" in options):
        return options
    part = pkgutil.resolve_name(options["class_path"])
    return {
        "class_path": f"{part.__module__}.{part.__qualname__}",
        "init_args": {k: _full_paths(v) for k, v in options.get("init_args", {}).items()},
    }


def _condense(message: str) -> str:
    text = " ".join(message.split())
    return re.sub(r"<class '(?:[\w.]+\.)?(\w+)'>", r"\1", text)
