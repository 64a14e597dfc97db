"""The sine benchmark of the TimeGAN paper."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from tsgen_lightning import limits
from tsgen_lightning.datamodules.preset import Preset
from tsgen_lightning.datamodules.splits import Split
from tsgen_lightning.errors import InputError
from tsgen_lightning.io.sources import Source
from tsgen_lightning.seeding import seed_of


class Sine(Preset):
    """Windows of independent features (sin(frequency * step + phase) + 1) / 2.

    The default ranges are the benchmark's, and give less than half a period per window.

    Args:
        path: A .npy file of windows to read instead.
        windows: How many windows to draw.
        features: Columns of each window.
        frequency: Range of the uniform frequency, in radians per step.
        phase: Range of the uniform phase, in radians.
        seed: Fixes the windows.
    """

    def __init__(
        self,
        path: str | Path | None = None,
        windows: int = 10_000,
        features: int = 5,
        frequency: tuple[float, float] = (0.0, 0.1),
        phase: tuple[float, float] = (0.0, 0.1),
        seed: int = 0,
        window: int = 24,
        calendar: list[str] | None = None,
        statistics: list[str] | None = None,
        bounds: dict[str, list[float | None]] | None = None,
        split: Split = "series",
        batch_size: int | None = None,
        test_windows: int = 2000,
        ignore_rules: list[str] | None = None,
    ) -> None:
        super().__init__(path, None, window, calendar, False, statistics, bounds, None, split)
        self.batch_size, self.test_windows = batch_size, test_windows
        self.ignore_rules = ignore_rules
        if min(windows, features, window) < 1:
            raise InputError(
                f"Sine needs at least 1 window, feature and step, "
                f"not {windows}, {features} and {window}."
            )
        for name, (low, high) in {"frequency": frequency, "phase": phase}.items():
            if not -math.inf < low <= high < math.inf:
                raise InputError(f"Sine's {name} must be [low, high], not [{low}, {high}].")
        self.cells = (windows, window, features)
        limits.check(
            "Sine's size", math.prod(self.cells), limits.FRAME_CELLS, "Draw fewer windows."
        )
        self.frequency, self.phase, self.seed = frequency, phase, seed
        if path is None:
            self.id, self.protect = "window", False

    def sources(self) -> tuple[Source, Source | None]:
        if self.path is not None:
            return self.path, None
        windows, length, features = self.cells
        random = np.random.default_rng(seed_of(self.seed, "sine"))
        frequency = random.uniform(*self.frequency, (windows, 1, features))
        phase = random.uniform(*self.phase, (windows, 1, features))
        waves = (np.sin(frequency * np.arange(length)[:, None] + phase) + 1) / 2
        names = [f"sine_{number + 1}" for number in range(features)]
        frame = pd.DataFrame(waves.reshape(-1, features), columns=names)
        return frame.assign(window=np.arange(windows).repeat(length)), None
