"""The LightningCLI: parses one command's options, and hands them to the code that does the work."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightning as L
from lightning.pytorch.cli import LightningArgumentParser

from tsgen_lightning.cli import options
from tsgen_lightning.cli.overview import COMMANDS
from tsgen_lightning.cli.parser import Parser
from tsgen_lightning.cli.preview import Preview
from tsgen_lightning.errors import InputError
from tsgen_lightning.generation.plan import Plan, Sampling
from tsgen_lightning.generation.tasks import plan_fill, plan_generate
from tsgen_lightning.internals.lightning_hooks import BareCLI, supervising
from tsgen_lightning.run import output
from tsgen_lightning.run import trainer as trainers
from tsgen_lightning.run.stored import SameData, Stored


class CommandLine(BareCLI):
    """Constructing it runs the command in `arguments`."""

    stored: Stored

    def __init__(self, arguments: list[str]) -> None:
        self.command, *self.arguments = arguments
        self.preview = Preview(self.arguments)
        self.preview.import_modules()
        super().__init__(
            args=arguments,
            parser_class=Parser,
            save_config_callback=None,
            auto_configure_optimizers=False,
            load_from_checkpoint_support=False,
        )

    def fit(self) -> None:
        from tsgen_lightning.run.fit import fit, suggest

        suggest(fit(self.options, self.built["data"], self.built["trainer"].as_dict())[1])

    def synthesize(self) -> None:
        from tsgen_lightning.run.synthesis import write_stand_in

        write_stand_in(self.options, self.built)

    def validate(self) -> None:
        from tsgen_lightning.callbacks.monitor import Monitor

        # No logger: points at step 0 would spoil the curves of the fit.
        self._evaluate(Monitor(), None)

    def test(self) -> None:
        self._evaluate(self.built["evaluation"], self.stored.path.parent)

    def generate(self) -> None:
        self._write(
            plan_generate, "conditions", "start", "length", "end", "targets", "series", "blanks"
        )

    def fill(self) -> None:
        self._write(plan_fill, "input", "conditions", "horizon", "targets")

    def score(self) -> None:
        from tsgen_lightning.report.score import score

        score(**self.options | {"own_metrics": self.built["own_metrics"]})

    def setup_parser(self, *_: Any) -> None:
        """Only the chosen command gets its flags: the others' would slow every start."""
        self.parser = Parser(prog="tsgen", allow_abbrev=False)
        self.flags: Any = self.init_parser(
            description=COMMANDS[self.command], usage=f"tsgen {self.command} [options]"
        )
        self._add_arguments(self.flags)
        self.parser.add_subcommands().add_subcommand(self.command, self.flags)

    def _add_arguments(self, parser: Any) -> None:
        if self.command == "synthesize":
            options.add_output(parser)
        if self.command in ("fit", "synthesize"):
            first = Stored(str(self.preview.init)) if self.preview.init else None
            options.add_fit(parser, self.arguments, first)
        elif self.command == "score":
            options.add_score(parser)
        else:
            self._add_over_checkpoint(parser)

    def _add_over_checkpoint(self, parser: Parser) -> None:
        stored = None
        if self.preview.ckpt_path:
            stored = self.stored = Stored(str(self.preview.ckpt_path))
        elif not self.preview.asks_help:
            raise InputError(f"`tsgen {self.command}` needs --ckpt_path: a model.ckpt from `fit`.")
        add = {"generate": options.add_generate, "fill": options.add_fill}
        add.get(self.command, options.add_test)(parser, stored, self.preview.changes_model)

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        self.config = parser.parse_args([self.command, *self.flags.completed(self.arguments)])

    def instantiate_classes(self) -> None:
        """The model waits for the data's spec, and the Trainer for the run folder."""
        self.options = self.flags.plain(self.config[self.command])
        if not 0 <= (seed := self.options.get("seed_everything", 0)) < 2**32:
            raise InputError(f"--seed_everything is {seed}, and must be from 0 to {2**32 - 1}.")
        L.seed_everything(seed, verbose=False)
        self.built = self.flags.instantiate(self.config[self.command])

    def _model(self) -> Any:
        seed = self.options.get("seed_everything", self.stored.model.seed)
        return self.stored.model_with(self.options.get("model"), seed)

    def _evaluate(self, scorer: L.Callback, folder: Path | None) -> None:
        callbacks = [scorer, SameData(self.stored)]
        trainer = trainers.build(self.built["trainer"].as_dict(), folder, callbacks)
        with supervising(trainer):
            run = getattr(trainer, self.command)
            run(self._model(), datamodule=self.built["data"], verbose=self.command == "validate")
            # Python can abort if it exits while gloo's threads still hold the last tensors.
            trainer.strategy.barrier()

    def _write(self, planned: Callable[..., Plan], *names: str) -> None:
        given = self.options
        trained_on = self.stored.options.get("data", {}).get("init_args", {})
        output.check_target(
            given["output"],
            [
                ("the checkpoint", self.stored.path),
                ("--conditions", given["conditions"]),
                ("--targets", given["targets"]),
                ("--input", given.get("input")),
                ("the training data", trained_on.get("path")),
                ("the training metadata", trained_on.get("metadata")),
            ],
        )
        model = self._model()
        sampling = Sampling(
            given["samples"], given["seed"], given["batch_size"], given["independent"]
        )
        plan = planned(model, sampling, *(given[name] for name in names))
        trainer = trainers.build(self.built["trainer"].as_dict(), None, [])
        output.write_plan(trainer, model, plan, given["output"])
