"""Faults of the machine end in one line."""

import errno
import io
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.summary.writer.record_writer import RecordWriter

from tsgen_lightning.cli import main, messages

FIT = "fit --data.path real.csv --data.time time --trainer.max_steps 1 --run run"
QUICK = ["--model.network.width=8", "--trainer.logger=false", "--trainer.limit_val_batches=0"]


def fail(error):
    raise error


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: torch.empty(2**60, dtype=torch.uint8),
        lambda: torch.empty(2**40, 2**40),
        lambda: np.empty((2**40, 2**40)),
        lambda: fail(torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 9 GiB")),
    ],
)
def test_too_much_for_the_memory_is_one_line(allocate, capsys):
    with pytest.raises(SystemExit), messages.brief():
        allocate()
    assert capsys.readouterr().err.startswith("tsgen: error: Out of memory. Use a smaller batch")


def test_a_bug_keeps_its_traceback():
    with pytest.raises(RuntimeError, match="size"), messages.brief():
        torch.ones(2) + torch.ones(3)


def test_a_batch_that_is_too_large_is_refused(tsgen, fit):
    result = tsgen(fit, "--trainer.max_steps 1 --data.batch_size", 2**50, ok=False)
    assert result.refuses("batch")


def test_a_disk_that_fills_under_tensorboard_is_one_line(tsgen, fit, monkeypatch):
    full, escaped = OSError(errno.ENOSPC, "No space left on device"), []
    monkeypatch.setattr(RecordWriter, "write", lambda *_: fail(full))
    monkeypatch.setattr(threading, "excepthook", escaped.append)
    logged = [word for word in fit if word not in ("--trainer.logger", "false")]
    assert tsgen(logged, "--trainer.max_steps 2", ok=False).refuses("No space left")
    assert escaped == []


def test_names_that_stdout_cannot_encode_do_not_stop_a_command(weather, monkeypatch):
    table = weather[["time", "temperature"]][:300].rename(columns={"temperature": "t (°C)"})
    table.to_csv("real.csv", index=False)
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "ascii"))
    main([*FIT.split(), *QUICK])
    stdout.flush()
    assert b"t (?C)" in stdout.buffer.getvalue()
    assert Path("run/model.ckpt").exists()
