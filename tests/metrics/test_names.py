import subprocess
import sys

import pytest
from torchmetrics import Metric

from tsgen_lightning import metrics


def test_every_public_name_is_a_metric():
    assert {"CRPS", "TreeScore", "Membership"} <= set(dir(metrics))
    assert all(issubclass(getattr(metrics, name), Metric) for name in metrics.__all__)
    with pytest.raises(AttributeError, match="TreeScores"):
        _ = metrics.TreeScores


def test_one_score_is_imported_without_the_others():
    code = "import sys, tsgen_lightning.metrics.places; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    within = [name for name in loaded if name.startswith("tsgen_lightning.metrics.")]
    assert within == ["tsgen_lightning.metrics.places"]
