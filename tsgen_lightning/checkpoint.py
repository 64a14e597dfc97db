"""Checkpoints: written whole, and read without running anything that they hold."""

import io
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.errors import InputError
from tsgen_lightning.formats import FORMAT, migrate
from tsgen_lightning.io.writing import writing
from tsgen_lightning.models import diffusion, timegan  # noqa: F401  (rebuild finds imported parts)
from tsgen_lightning.models.base import SeriesModel
from tsgen_lightning.parts import rebuild

Checkpoint = dict[str, Any]


_FINE_TUNING_RATE = 0.2
"""Of the first model's learning rate. The whole of it soon undoes what that model has learned."""


def load(path: str | Path, spec: SeriesSpec | None = None) -> SeriesModel:
    """The model in a checkpoint, on the CPU and ready to generate. With the `spec` of another
    table, a model of that table which starts from these weights, ready to be fine-tuned."""
    stored = restore(read(path), path)
    if spec is None:
        return stored
    model = rebuild(fine_tuning_options(stored), {"spec": spec, "seed": stored.seed})
    model.start_from(stored)
    return model


def fine_tuning_options(stored: SeriesModel) -> dict[str, Any]:
    options = stored.describe()
    del options["init_args"]["seed"]
    if "learning_rate" in options["init_args"]:
        options["init_args"]["learning_rate"] *= _FINE_TUNING_RATE
    return options


def read(path: str | Path) -> Checkpoint:
    """The contents of a local checkpoint, which may be tensors and plain values only, in the
    present format."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Name a checkpoint: {Path(path, 'model.ckpt')}")
    if not Path(path).exists():
        raise InputError(f"The checkpoint {path} does not exist.")
    with Path(path).open("rb") as file:
        try:
            # torch.load skips the archive's checksums, and would accept altered weights.
            if zipfile.ZipFile(file).testzip() is not None:
                raise zipfile.BadZipFile
            file.seek(0)
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            raise InputError(
                f"{path} holds Python objects that could run code, so it was not loaded. "
                "A tsgen checkpoint holds only tensors and plain values."
            ) from error
        except Exception as error:  # a broken archive can fail with almost any type
            raise InputError(f"{path} is damaged, or is not a checkpoint.") from error

    header = checkpoint.get("tsgen") if isinstance(checkpoint, dict) else None
    if not isinstance(header, dict) or not isinstance(header.get("format"), int):
        raise InputError(f"{path} is a PyTorch file, but not a tsgen checkpoint.")
    if header["format"] > FORMAT:
        raise InputError(
            f"{path} has checkpoint format {header['format']}, and this version reads up to "
            f"{FORMAT}. Upgrade tsgen-lightning."
        )
    with _described(path):
        migrate(checkpoint)
    return checkpoint


def restore(checkpoint: Checkpoint, source: str | Path) -> SeriesModel:
    """The model that `read` found in `source`."""
    header = checkpoint["tsgen"]
    with _described(source), torch.random.fork_rng(devices=[]):  # keeps the caller's seed
        model = rebuild(header["model"], {"spec": SeriesSpec.from_dict(header["spec"])})
        model.load_state_dict(checkpoint["state_dict"])
    return model.eval()


@contextmanager
def _described(source: str | Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"{source} is damaged: its weights and its description of the model do not match."
        ) from error


def write(checkpoint: Checkpoint, path: str | Path) -> None:
    """Replace `path` in one step, so that a crash or a full disk leaves the previous file."""
    buffer = io.BytesIO()  # writing to a file, torch.save hides a full disk in a RuntimeError
    torch.save(checkpoint, buffer)
    with writing(path) as draft:
        draft.write_bytes(buffer.getbuffer())
