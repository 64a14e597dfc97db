"""`tsgen fit`: train in a run folder, or carry on where the same command stopped."""

import copy
import time
import warnings
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path

import lightning as L
import rich

from tsgen_lightning.callbacks.monitor import Monitor
from tsgen_lightning.checkpoint import load
from tsgen_lightning.datamodules.dataset import fingerprint
from tsgen_lightning.datamodules.table import Table
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.internals.lightning_hooks import supervising
from tsgen_lightning.models.base import SeriesModel
from tsgen_lightning.parts import rebuild
from tsgen_lightning.run import record
from tsgen_lightning.run import trainer as trainers
from tsgen_lightning.run.console import command, say
from tsgen_lightning.run.folder import Run, earlier_fit
from tsgen_lightning.run.saving import CheckpointFiles, Saver


def fit(
    config: record.Options, data: Table, trainer_options: record.Options
) -> tuple[L.Trainer, Run]:
    """Train as `config` says. `data` and `trainer_options` are its sections, instantiated."""
    run = Run(config["run"])
    trainer = trainers.build(trainer_options, run.folder, [Monitor()])
    _check_budget(trainer)
    model = _model(run, config, data)
    digest = fingerprint(data.roles)
    saver = Saver(run.last, config["save_every"], digest, resumable=bool(config["run"]))
    trainer.callbacks.append(saver)  # type: ignore[attr-defined]
    trainers.prepare_fit(trainer, model, trainer_options, saver.between_steps)
    config = {**config, "data": record.anchored(config["data"])}
    if config["init"]:
        config["init"] = str(Path(config["init"]).expanduser().absolute())
        config["data"]["init_args"]["window"] = data.window
    now = record.make({**config, "model": model.describe()}, digest, trainer.world_size)
    trainer.strategy.checkpoint_io = CheckpointFiles(now)

    with run.locked() if trainer.is_global_zero else nullcontext():
        if run.model.exists():
            earlier_fit(run.model, now)
            say(f"{run.folder} is finished already. To train again, use another --run.")
        else:
            resume = run.last if run.last.exists() else config["ckpt_path"]
            notice = _resuming(Path(resume), now) if resume else ""
            if trainer.is_global_zero:
                run.write_config({**config, "ckpt_path": None})
                if not resume:
                    rich.print(data.summary())
            say(notice or f"Training {type(model).__name__} in {run.folder}.")
            with supervising(trainer), saver:
                _train(trainer, model, data, run, resume, now)
    return trainer, run


def _model(run: Run, config: record.Options, data: Table) -> SeriesModel:
    """A run keeps the spec that it began with, and the sizes that its parts chose for themselves.
    Another release may have made both."""
    options, seed = copy.deepcopy(config["model"]), config["seed_everything"]
    begun = next((path for path in (run.model, run.last) if path.exists()), config["ckpt_path"])
    first = load(Path(config["init"]).expanduser()) if config["init"] else None
    if first is not None:
        data.window = data.window or first.spec.window
    if not begun:
        model = rebuild(options, {"spec": data.spec, "seed": seed})
        if first is not None:
            model.start_from(first)
        return model
    stored = load(begun)
    usual = rebuild(options, {"spec": stored.spec, "seed": seed}).describe()["init_args"]
    for name, part in stored.describe()["init_args"].items():
        if isinstance(part, dict) and isinstance(usual.get(name), dict):
            given = options["init_args"].get(name) or usual[name] | {"init_args": {}}
            if given["class_path"] == part["class_path"]:
                chosen = {k: v for k, v in given["init_args"].items() if v is not None}
                options["init_args"][name] = part | {"init_args": part["init_args"] | chosen}
    return rebuild(options, {"spec": stored.spec, "seed": seed})


def _check_budget(trainer: L.Trainer) -> None:
    if 0 in (trainer.max_steps, trainer.max_epochs, trainer.limit_train_batches):
        raise InputError("A budget of 0 would leave the model untrained.")


def _resuming(path: Path, now: record.Options) -> str:
    saved = earlier_fit(path, now)
    if "optimizer_states" not in saved:
        raise InputError(f"{path} holds only weights. To resume a run, use its last.ckpt.")
    if saved["run"]["processes"] != now["processes"]:
        warnings.warn(
            f"The number of processes was {saved['run']['processes']} and is now "
            f"{now['processes']}, so the result will differ from an uninterrupted run's.",
            InputWarning,
            stacklevel=1,
        )
    how = ", as a warm start: an earlier release trained it" * ("migrated" in saved["tsgen"])
    return f"Resuming {path} from step {saved['global_step']:,}{how}."


def _train(
    trainer: L.Trainer,
    model: SeriesModel,
    data: Table,
    run: Run,
    resume: str | Path | None,
    now: record.Options,
) -> None:
    started = time.monotonic()
    trainer.fit(model, datamodule=data, ckpt_path=resume)
    if trainer.fast_dev_run:  # type: ignore[attr-defined]
        return
    if trainer.global_step == 0:
        raise InputError("The budget ended before the first step. Raise --trainer.max_time.")
    now["finished"] = True
    # model.ckpt marks the run as finished, so it goes first: the final state is never resumed.
    trainer.save_checkpoint(run.model, weights_only=True)
    trainer.save_checkpoint(run.last, weights_only=False)
    took = timedelta(seconds=round(time.monotonic() - started))
    say(f"Finished at step {trainer.global_step:,} after {took}. The model is {run.model}.")


def suggest(run: Run) -> None:
    """Say what a finished run can do next."""
    if not run.model.exists():
        return
    spec = load(run.model).spec
    wanted = ["--conditions", "conditions.csv"] if spec.conditional else []
    wanted += ["--series", "100"] if spec.protected else []
    output = ["--output", run.folder / "generated.csv"]
    say("Next:")
    say("  " + command("test", "--ckpt_path", run.model))
    say("  " + command("generate", "--ckpt_path", run.model, *wanted, *output))
