"""What each part for sites is worth: the scores of short runs without it."""

import io
from contextlib import redirect_stdout
from tempfile import TemporaryDirectory
from typing import Any, Literal
from unittest.mock import patch

import pandas as pd
from ensembles import unseen
from trial import Figures, Trial

from tsgen_lightning import cli
from tsgen_lightning.encoding import fitting, level_fitting

Part = Literal["nothing", "augmentation", "effects", "indicator"]


def sites(run: str, truth: str, without: list[Part], steps: int = 600, seeds: int = 3) -> Figures:
    """The mean CRPS over the seeds, in the first year of held-out days or sites, and its range.

    Args:
        run: The folder of a fit, whose config is trained again.
        truth: The held-out rows.
        without: The parts to switch off, one at a time.
        steps: Of each training.
        seeds: Trainings for each part.
    """
    trial, figures = Trial(run), {}
    held = trial.read(truth)
    held = held[held[trial.time] < held[trial.time].min() + pd.DateOffset(years=1)]
    for part in without:
        runs = []
        for seed in range(seeds):
            with TemporaryDirectory() as folder:
                held.to_parquet(year := f"{folder}/year.parquet")
                flags = {"config": f"{run}/config.yaml", "run": (again := f"{folder}/run")}
                _fit_without(part, flags | {"seed_everything": seed, "trainer.max_steps": steps})
                runs.append({name: own["CRPS"] for name, own in unseen(again, year).items()})
        scores = pd.DataFrame(runs)
        figures[f"without {part}"] = scores.mean().to_dict()
        figures[f"range, without {part}"] = (scores.max() - scores.min()).to_dict()
    return figures


def _fit_without(part: Part, flags: dict[str, Any]) -> None:
    effects = (lambda *_: None) if part == "effects" else level_fitting.fit_site_effects
    enough = float("inf") if part == "indicator" else fitting.WINDOWS_PER_SITE
    flags |= {"model.blur": part != "augmentation"}
    with (
        patch.object(level_fitting, "fit_site_effects", effects),
        patch.object(fitting, "WINDOWS_PER_SITE", enough),
        redirect_stdout(io.StringIO()),
    ):
        cli.main(["fit", *(f"--{name}={value}" for name, value in flags.items())])
