"""`tsgen generate` and `tsgen fill`: each process draws its share, and one writes the table."""

import glob
import pickle
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import lightning as L
import pandas as pd

from tsgen_lightning import limits
from tsgen_lightning.atomic import draft_folder
from tsgen_lightning.callbacks.progress import Meter
from tsgen_lightning.errors import InputError
from tsgen_lightning.generation.plan import Plan
from tsgen_lightning.internals.lightning_hooks import launch, supervising
from tsgen_lightning.io.keys import with_own_ids
from tsgen_lightning.io.netcdf_writing import check_names, write_netcdf
from tsgen_lightning.io.writing import check_output, is_netcdf, write_table
from tsgen_lightning.models.base import SeriesModel
from tsgen_lightning.ranks import waiting_for_all
from tsgen_lightning.run.console import say

Frames = Generator[pd.DataFrame, None, None]


def check_target(output: str, inputs: Iterable[tuple[str, object]]) -> None:
    """Refuse an output that cannot be written, or that is among the (role, source) `inputs`."""
    target = Path(output).expanduser()
    for role, source in inputs:
        if source and target.exists() and any(map(target.samefile, _files(str(source)))):
            raise InputError(f"--output {output} would overwrite {role}. Choose another name.")
    check_output(target)


def write_plan(trainer: L.Trainer, model: SeriesModel, plan: Plan, output: str) -> None:
    target = _checked(plan, output)
    with ExitStack() as stack:
        shares = Path()
        if trainer.is_global_zero and trainer.world_size > 1:
            shares = stack.enter_context(draft_folder(target)).absolute()
        stack.enter_context(supervising(trainer))
        launch(trainer, model)

        frames = stack.enter_context(closing(_share(trainer, plan, trainer.world_size)))
        if trainer.world_size > 1:
            frames = _gathered(trainer, frames, trainer.strategy.broadcast(shares))
        if trainer.is_global_zero:
            say(f"Wrote {_write(frames, plan, target):,} rows to {output}.")


def write_alone(trainer: L.Trainer, plan: Plan, output: str) -> None:
    """In this process only, whatever others the Trainer has."""
    target = _checked(plan, output)
    with closing(_share(trainer, plan, 1)) as frames:
        say(f"Wrote {_write(frames, plan, target):,} rows to {output}.")


def _checked(plan: Plan, output: str) -> Path:
    target, spec = Path(output).expanduser(), plan.spec
    if is_netcdf(target):
        if spec.layout.events:
            raise InputError("NetCDF needs regular times. Write events as CSV or Parquet.")
        check_names([*spec.names, *(c.name for c in spec.static + spec.covariates)], target)
        limits.check("The output, in cells,", plan.cells, limits.FRAME_CELLS, "Write Parquet.")
    return target


def _write(frames: Frames, plan: Plan, target: Path) -> int:
    layout = plan.spec.layout
    if not is_netcdf(target):
        return write_table(map(plan.laid_out, frames), target, plan.times())
    table = with_own_ids(pd.concat(frames, ignore_index=True), layout)
    time = plan.spec.axis.name
    ids = list(table.columns[1 : table.columns.get_loc(time)])
    static = [name for name in plan.request.series if name in table and name not in ids]
    write_netcdf(table, target, ids, time, static)
    return len(table)


def _share(trainer: L.Trainer, plan: Plan, parts: int) -> Frames:
    if not (trainer.is_global_zero and trainer.progress_bar_callback):
        yield from plan.frames(trainer.global_rank, parts)
        return
    with Meter("Generating") as meter:
        done = 0.0

        def advance(steps: int) -> None:
            nonlocal done
            done = min(1.0, done + steps * parts / plan.steps)
            meter.show(done)

        yield from plan.frames(0, parts, advance)


def _gathered(trainer: L.Trainer, frames: Frames, folder: Path) -> Frames:
    """Every process's frames in order. They wait on disk, so memory holds one at a time."""
    if not folder.is_dir():
        raise InputError(f"This node cannot see {folder.parent}. Write to a shared file system.")
    with waiting_for_all(), (folder / str(trainer.global_rank)).open("wb") as file:
        for frame in frames:
            pickle.dump(frame, file, pickle.HIGHEST_PROTOCOL)
        pickle.dump(None, file)
    return _read_shares([folder / str(rank) for rank in range(trainer.world_size)])


def _read_shares(shares: list[Path]) -> Frames:
    for share in shares:
        with share.open("rb") as file:  # this command wrote it, in a folder closed to other users
            while (frame := pickle.load(file)) is not None:
                yield frame
        share.unlink()


def _files(source: str) -> Iterator[Path]:
    """Everything that a file name, a pattern or a folder may stand for."""
    path = Path(source).expanduser()
    matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    for match in matches:
        yield from filter(Path.exists, match.iterdir() if match.is_dir() else [match])
