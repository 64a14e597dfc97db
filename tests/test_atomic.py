import signal
from pathlib import Path

from tsgen_lightning.atomic import draft_folder, replacing

KILLED = """
import os, signal
from tsgen_lightning.atomic import replacing
with replacing("out[1].csv") as draft:
    draft.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_rerun_removes_what_a_kill_left(python, tmp_path):
    assert python(["-c", KILLED]).status == -signal.SIGKILL
    assert [draft.read_text() for draft in tmp_path.glob(".*.part")] == ["half"]
    with replacing("out[1].csv") as draft:
        draft.write_text("whole")
    assert [path.name for path in tmp_path.iterdir()] == ["out[1].csv"]


def test_a_draft_that_is_being_written_is_left_alone(python):
    with replacing("out[1].csv") as draft:
        draft.write_text("slow")
        assert python(["-c", KILLED]).status == -signal.SIGKILL
        with replacing("out[1].csv") as other:
            other.write_text("quick")
    assert Path("out[1].csv").read_text() == "slow"


def test_the_pieces_that_a_killed_job_left_are_removed(tmp_path):
    left = tmp_path / ".out.csv.0123abcd.part"
    left.mkdir()
    (left / "0").touch()
    with draft_folder(tmp_path / "out.csv") as folder, replacing(tmp_path / "out.csv"):
        assert folder.is_dir()
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]
