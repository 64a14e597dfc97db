import threading

import pytest
import torch

from tsgen_lightning.evaluation.threads import side_by_side


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_both_run_at_once_on_half_of_the_threads(two_threads):
    meeting = threading.Barrier(2, timeout=20)

    def work(name):
        meeting.wait()
        return name, torch.get_num_threads()

    assert side_by_side(lambda: work("a"), lambda: work("b")) == (("a", 1), ("b", 1))
    assert torch.get_num_threads() == 2


def test_an_error_reaches_the_caller_who_gets_the_threads_back(two_threads):
    with pytest.raises(ZeroDivisionError):
        side_by_side(lambda: 1, lambda: 1 / 0)
    assert torch.get_num_threads() == 2
