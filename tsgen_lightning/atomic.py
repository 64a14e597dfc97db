"""Files that appear whole or not at all."""

import glob
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_TAG = 8
"""The hexadecimal digits that tell one process's draft from another's."""


@contextmanager
def replacing(target: str | Path) -> Iterator[Path]:
    """Yield a path beside `target` that replaces it if the block ends without an error."""
    with _draft(Path(target)) as draft:
        draft.touch()
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)


@contextmanager
def draft_folder(target: Path) -> Iterator[Path]:
    """A folder beside `target` for its pieces, closed to other users and removed like a draft."""
    with _draft(target) as folder:
        folder.mkdir(mode=0o700)
        yield folder


@contextmanager
def _draft(target: Path) -> Iterator[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    remove_drafts(target)
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex[:_TAG]}.part")
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # some cluster file systems have no locks
            stack.enter_context(_owning(draft))
        stack.callback(_remove, draft)
        yield draft


def _remove(draft: Path) -> None:
    if draft.is_dir() and not draft.is_symlink():
        shutil.rmtree(draft)
    else:
        draft.unlink(missing_ok=True)


def remove_drafts(target: Path) -> None:
    """Remove the drafts that a kill left. One that a process is still writing is locked."""
    for draft in target.parent.glob(f".{glob.escape(target.name)}.{'[0-9a-f]' * _TAG}.part"):
        with suppress(OSError, NotImplementedError), _owning(draft):
            _remove(draft)


@contextmanager
def _owning(draft: Path) -> Iterator[None]:
    """Raises `TimeoutError` if the draft has an owner. The system ends that with the process."""
    path = draft.with_suffix(".lock")
    lock = FileLock(path, blocking=False)
    lock.acquire()
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            path.unlink()
