"""The run folder: who may write to it, and what a second `fit` does with it."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import yaml

from tsgen_lightning import checkpoint
from tsgen_lightning.atomic import remove_drafts, replacing
from tsgen_lightning.errors import InputError
from tsgen_lightning.run import record

HEADER = "# Written by `tsgen fit`.\n"


class Run:
    """The files of one fit. Without a folder, a new one under runs/."""

    def __init__(self, folder: str | None) -> None:
        fresh = f"runs/{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(2)}"
        self.folder = Path(folder or fresh).expanduser()
        self.model = self.folder / "model.ckpt"
        self.last = self.folder / "last.ckpt"
        self.config = self.folder / "config.yaml"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other fits out. The system releases the lock however the process ends."""
        if self.folder.is_file():
            raise InputError(f"--run {self.folder} is a file. Name a folder.")
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.folder / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(
                f"Another process is training in {self.folder}. Stop it, or use another --run."
            ) from None
        with held:
            for file in (self.model, self.last, self.config):
                remove_drafts(file)
            yield

    def write_config(self, config: record.Options) -> None:
        if self.config.exists() and not self.config.read_bytes().startswith(HEADER.encode()):
            raise InputError(f"{self.config} would be overwritten. Use another --run.")
        text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        with replacing(self.config) as draft:
            draft.write_text(HEADER + text, encoding="utf-8")


def earlier_fit(path: Path, now: record.Options) -> checkpoint.Checkpoint:
    """The checkpoint at `path`, provided that the fit recorded in `now` wrote it."""
    saved = checkpoint.read(path)
    before = record.of(saved)
    found = record.changes(before, now) if before else ["`tsgen fit` did not write it"]
    if found:
        more = f", and {len(found) - 3} more" if len(found) > 3 else ""
        raise InputError(
            f"{path} is from a different fit: {'; '.join(found[:3])}{more}.\n"
            "Undo the change, or use another --run."
        )
    return saved
