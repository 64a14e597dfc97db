"""Ctrl-C, SIGTERM and SLURM's warning: stop at once, or note them until it is safe to stop."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType

from tsgen_lightning.run.console import complain

REQUEUE = getattr(signal, "SIGUSR1", None)
HANDLED = [signal.SIGINT, signal.SIGTERM, *([REQUEUE] if REQUEUE else [])]


def exit_status(number: int) -> int:
    """What a shell reports for a process that this signal ended."""
    return 128 + number


def stopping() -> AbstractContextManager[None]:
    """Exit on a signal by an exception, so that unfinished files are removed on the way out."""
    return _handling(_stop)


class Deferred:
    """The first signal that arrived while `noting`, or 0. A second Ctrl-C does not wait."""

    def __init__(self) -> None:
        self.number = 0

    def noting(self) -> AbstractContextManager[None]:
        return _handling(self._note)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if number == self.number == signal.SIGINT:
            _stop(number, frame)
        self.number = self.number or number


def requeue() -> None:
    """Put this SLURM job back in the queue, if there is one."""
    job = os.environ.get("SLURM_JOB_ID")
    if job is None:
        return
    if "SLURM_ARRAY_JOB_ID" in os.environ:  # the bare number may stand for the whole array
        job = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    try:
        subprocess.run(["scontrol", "requeue", job], check=True)
    except (OSError, subprocess.CalledProcessError):
        complain(f"`scontrol requeue {job}` failed. Submit the job again.")


def _stop(number: int, frame: FrameType | None) -> None:
    complain(f"stopped by {signal.Signals(number).name}.")
    raise SystemExit(exit_status(number))


@contextmanager
def _handling(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    numbers = HANDLED if threading.current_thread() is threading.main_thread() else []
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
