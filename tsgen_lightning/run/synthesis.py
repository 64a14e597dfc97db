"""From a table to its stand-in and the report on it, in one call."""

import inspect
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import lightning as L
import pandas as pd
import torch

from tsgen_lightning import checkpoint
from tsgen_lightning.datamodules.dataset import fingerprint
from tsgen_lightning.datamodules.table import Table
from tsgen_lightning.encoding.shared import same_in_all
from tsgen_lightning.encoding.training_table import Roles
from tsgen_lightning.errors import InputError
from tsgen_lightning.evaluation.catalogue import choose
from tsgen_lightning.generation.plan import Plan, Sampling
from tsgen_lightning.generation.stand_in import plan_stand_in
from tsgen_lightning.io.raw import counted, find_column
from tsgen_lightning.io.sources import Source
from tsgen_lightning.io.writing import is_netcdf, write_table
from tsgen_lightning.models.base import SeriesModel
from tsgen_lightning.models.diffusion import Diffusion
from tsgen_lightning.report.evaluate import check_folder
from tsgen_lightning.report.score import score_stand_in
from tsgen_lightning.run import output as outputs
from tsgen_lightning.run import record
from tsgen_lightning.run import trainer as trainers
from tsgen_lightning.run.console import say
from tsgen_lightning.run.fit import fit
from tsgen_lightning.run.folder import Run, earlier_fit
from tsgen_lightning.run.saving import CheckpointFiles


def synthesize(
    table: Source | Table,
    *,
    run: str | Path | None = None,
    max_steps: int = -1,
    seed: int = 0,
    label: str | None = None,
    metrics: list[str] | None = None,
    quiet: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """A table with the real one's columns, layout, period and number of series. Its scores and
    verdict are printed, and kept in its `attrs["metrics"]`.

    Args:
        table: A DataFrame, a file or a `Table`.
        run: A folder for the model and the report. The same fit in it is not trained again.
        max_steps: The training budget. Default: by the size of the table.
        seed: Decides the training and the draw.
        label: An attribute to predict, as a test of usefulness.
        metrics: The scores to compute, by name. Default: all.
        quiet: Print nothing.
        options: Those of `Table`, such as `time`, `id` and `events`.
    """
    if isinstance(table, Table) and options:
        raise InputError(f"Give {', '.join(options)} to the Table, which reads the data.")
    data = (table if isinstance(table, Table) else Table(table, **options)).for_stand_in()
    choose(metrics, label=label)
    _check(data, label)
    folder = None if run is None else check_folder(run)
    now = _record(data, max_steps, seed)
    with tempfile.TemporaryDirectory() as scratch, _without_notes() if quiet else nullcontext():
        own = Run(str(folder or scratch))
        with own.locked():
            if own.model.exists():
                earlier_fit(own.model, now)
            else:
                trainer = trainers.without_validation(max_steps, quiet)
                trainer.strategy.checkpoint_io = CheckpointFiles(now)
                trainer.fit(Diffusion(data.spec, seed=seed), datamodule=data)
                trainer.save_checkpoint(own.model, weights_only=True)
        model = checkpoint.load(own.model)
    given = data.dataset_for(model.spec).given
    frame = _plan(model, given, seed).table()
    summary = score_stand_in(
        data, model.spec, frame, folder, metrics, seed=seed, quiet=quiet, label=label
    )
    frame = _by_date(frame, given)
    frame.attrs["metrics"] = dict(summary)
    return frame


@contextmanager
def _without_notes() -> Iterator[None]:
    """Lightning's, on the hardware and on why it stopped. Warnings still show."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.INFO))
    try:
        yield
    finally:
        logging.disable(before)


def _record(data: Table, max_steps: int, seed: int) -> record.Options:
    names = set(inspect.signature(Table).parameters) - set(record.FILES)
    call = {name: repr(value) for name, value in vars(data).items() if name in names}
    options = call | {"max_steps": max_steps, "seed": seed}
    return {"options": options, "fingerprint": fingerprint(data.roles), "finished": True}


def write_stand_in(config: record.Options, built: Any) -> None:
    """`tsgen synthesize`. `built` are the sections of `config`, instantiated."""
    config, data = dict(config), built["data"].for_stand_in()
    target, scoring = config.pop("output"), dict(config["evaluation"])
    sources = [("the table", data.path), ("its metadata", data.metadata)]
    outputs.check_target(target, sources)
    _check(data, scoring["label"])
    trainer, run = fit(config, data, built["trainer"].as_dict())
    if not _carries_on(trainer) or not run.model.exists():
        return
    model = checkpoint.load(run.model).to(trainer.strategy.root_device)
    given, drawn = data.dataset_for(model.spec).given, target
    plan = _plan(model, given, config["seed_everything"])
    if given.panel.wide and not is_netcdf(Path(target)):
        drawn = plan.table()
        rows = write_table([_by_date(drawn, given)], target)
        say(f"Wrote {counted(rows, 'row')} to {target}.")
    else:
        outputs.write_alone(trainer, plan, target)
    del scoring["draws"]
    scoring |= {"output": scoring["output"] or run.folder}
    score_stand_in(
        data, model.spec, drawn, **scoring | {"own_metrics": built["evaluation"].scoring.own}
    )


def _plan(model: SeriesModel, given: Roles, seed: int) -> Plan:
    """New series whose id has parts are grouped as the real ones: so many stores, so many items."""
    plan, census = plan_stand_in(model, given, Sampling(seed=seed)), model.spec.census
    parts, as_given = given.panel.layout.id_columns, plan.arranged
    if given.named or len(parts) < 2 or given.static.columns.isin(parts).any():
        return plan
    if census and as_given:
        real = given.panel.keys[parts]
        plan.arranged = lambda frame: as_given(frame).assign(
            **census.ids.grouped(frame[parts[0]], real)
        )
    return plan


def _by_date(frame: pd.DataFrame, given: Roles) -> pd.DataFrame:
    """With one column per date, if the real table has."""
    panel = given.panel
    return panel.wide.restore(frame, panel.layout.id_columns) if panel.wide else frame


def _check(data: Table, label: str | None) -> None:
    """Refuse now what could not be done after the training."""
    roles = data.roles
    if data.statistics:
        raise InputError("A model with statistics draws only windows. Leave out statistics.")
    shared = same_in_all(roles.panel, roles.covariates)
    own = [name for name in roles.covariates if name not in shared]
    if own and not roles.named:
        raise InputError(
            f"The covariate {own[0]!r} differs between series, so the stand-in would hold real "
            "ones. Leave it out of covariates, and it is generated too."
        )
    if label is not None:
        find_column(label, [*roles.static], f"The attributes of {roles.panel.source}")


def _carries_on(trainer: L.Trainer) -> bool:
    """The first process does, alone."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        trainer.strategy.barrier()
        torch.distributed.destroy_process_group()
    return trainer.is_global_zero
