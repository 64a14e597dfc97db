"""`tsgen generate` and `tsgen fill`: each process draws its share, and one writes the table."""

import glob
import pickle
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import lightning as L
import pandas as pd

from tsgen_lightning.callbacks.progress import Meter
from tsgen_lightning.cli import trainer as trainers
from tsgen_lightning.cli.messages import say
from tsgen_lightning.errors import InputError
from tsgen_lightning.generation.plan import Plan
from tsgen_lightning.models.base import SeriesModel
from tsgen_lightning.tables.writing import check_output, write_table


def check(output: str, inputs: Iterable[tuple[str, object]]) -> None:
    """Refuse an output that cannot be written, or that is among the (role, source) `inputs`."""
    target = Path(output).expanduser()
    for role, source in inputs:
        if source and target.exists() and any(map(target.samefile, _files(str(source)))):
            raise InputError(f"--output {output} would overwrite {role}. Choose another name.")
    check_output(target)


def write(trainer: L.Trainer, model: SeriesModel, plan: Plan, output: str) -> None:
    target = Path(output).expanduser()
    with ExitStack() as stack:
        shares = Path()
        if trainer.is_global_zero and trainer.world_size > 1:
            target.parent.mkdir(parents=True, exist_ok=True)
            folder = tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent)
            shares = Path(stack.enter_context(folder)).absolute()
        stack.enter_context(trainers.supervising(trainer))

        def work() -> None:
            folder = trainer.strategy.broadcast(shares)
            if trainer.is_global_zero:
                with closing(_all_frames(trainer, plan, folder)) as frames:
                    say(f"Wrote {write_table(frames, target):,} rows to {output}.")
            else:
                _set_aside(trainer, plan, folder)

        trainers.on_every_device(trainer, model, work)


def _all_frames(
    trainer: L.Trainer, plan: Plan, shares: Path
) -> Generator[pd.DataFrame, None, None]:
    with closing(Meter("Generating")) as meter:
        done = 0.0

        def advance(steps: int) -> None:
            nonlocal done
            done = min(1.0, done + steps * trainer.world_size / plan.steps)
            if trainer.progress_bar_callback and meter.due(done):
                meter.show(done)

        yield from plan.frames(0, trainer.world_size, advance)
    trainer.strategy.barrier()
    for rank in range(1, trainer.world_size):
        # The folder is this command's own, and only its user can write to it.
        with (shares / str(rank)).open("rb") as file:
            while (frame := pickle.load(file)) is not None:
                yield frame
        (shares / str(rank)).unlink()


def _set_aside(trainer: L.Trainer, plan: Plan, shares: Path) -> None:
    """Leave this process's share on disk, one frame at a time, for the first process to copy."""
    if not shares.is_dir():
        raise InputError(f"This node cannot see {shares.parent}. Write to a shared file system.")
    with (shares / str(trainer.global_rank)).open("wb") as file:
        for frame in plan.frames(trainer.global_rank, trainer.world_size):
            pickle.dump(frame, file, pickle.HIGHEST_PROTOCOL)
        pickle.dump(None, file)
    trainer.strategy.barrier()


def _files(source: str) -> Iterator[Path]:
    """Everything that a file name, a pattern or a folder may stand for."""
    path = Path(source).expanduser()
    matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    for match in matches:
        yield from filter(Path.exists, match.iterdir() if match.is_dir() else [match])
