import pytest

from tsgen_lightning.callbacks import progress


@pytest.fixture
def follow(monkeypatch, capsys):
    """What a meter prints for a task of 1,000 equal steps."""

    def run(seconds, terminal=False):
        now = 0.0
        monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setattr(progress, "monotonic", lambda: now)
        with progress.Meter("Training") as meter:
            for step in range(1, 1001):
                now = seconds * step / 1000
                meter.show(step / 1000, f"step {step}")
                if terminal and step % 25 == 0:
                    meter.refresh()
        return capsys.readouterr().out

    return run


def test_a_log_gets_a_plain_line_for_each_tenth(follow):
    lines = follow(100).splitlines()
    assert len(lines) == 10
    assert lines[3] == "Training  40%  step 400  0:01:00 left"


def test_a_short_task_prints_nothing_and_a_long_one_every_five_minutes(follow):
    assert follow(2) == ""
    assert len(follow(30_000).splitlines()) == 100


def test_a_terminal_gets_one_bar_that_is_redrawn_in_place(follow):
    output = follow(10, terminal=True)
    assert output.count("\r") >= 40
    assert output.count("\n") <= 1
