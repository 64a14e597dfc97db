"""The record of a fit that its checkpoints carry: its options and a digest of its data."""

import glob
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tsgen_lightning.checkpoint import Checkpoint

Options = dict[str, Any]

FILES = ("path", "metadata")
"""Data options that name files. The digest speaks for them, so the files may move."""
BUDGET = (
    "max_steps",
    "max_time",
    "max_epochs",
    "limit_train_batches",
    "accumulate_grad_batches",
    "gradient_clip_val",
    "gradient_clip_algorithm",
)
"""Trainer options that decide what is learned. The others may change when a run resumes."""


def anchored(data: Options) -> Options:
    """Data options whose files are found from any working directory."""
    arguments = dict(data.get("init_args", {}))
    for name in FILES:
        if isinstance(arguments.get(name), str):
            path, here = Path(arguments[name]).expanduser(), str(Path.cwd())
            arguments[name] = str(Path(here if path.exists() else glob.escape(here), path))
    return {**data, "init_args": arguments}


def make(config: Options, fingerprint: str, processes: int) -> Options:
    options = {name: config[name] for name in ("seed_everything", "data", "model", "evaluation")}
    options["init"] = config["init"] and Path(config["init"]).name
    options["trainer"] = {name: config["trainer"][name] for name in BUDGET}
    return {
        "options": options,
        "fingerprint": fingerprint,
        "processes": processes,
        "finished": False,
    }


def of(checkpoint: Checkpoint) -> Options | None:
    """None for a checkpoint that a plain Trainer wrote."""
    return checkpoint.get("run")


def changes(before: Options, now: Options) -> list[str]:
    """What differs between two records, in words."""
    found = [
        difference
        for name, difference in differences(before["options"], now["options"]).items()
        if name.split(".")[0] != "evaluation" and name not in [f"data.{file}" for file in FILES]
    ]
    if before["fingerprint"] != now["fingerprint"] and not found:
        path = now["options"].get("data", {}).get("init_args", {}).get("path")
        found.append(f"the data{f' in {path}' if path else ''} has changed")
    return found


def differences(before: Options, now: Options) -> dict[str, str]:
    """For each flag that both have with different values, a phrase that says so."""
    old, new = dict(_flags(before)), dict(_flags(now))
    return {
        name: f"{name} was {_show(old[name])} and is now {_show(value)}"
        for name, value in new.items()
        if name in old and _show(old[name]) != _show(value)
    }


def _flags(options: Options, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in options.items():
        if isinstance(value, dict) and "class_path" in value:
            yield prefix + name, value["class_path"].rpartition(".")[2]
            yield from _flags(value.get("init_args", {}), f"{prefix}{name}.")
        elif isinstance(value, dict) and not prefix:
            yield from _flags(value, f"{name}.")
        else:
            yield prefix + name, value


def _show(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)
