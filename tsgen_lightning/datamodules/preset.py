"""A `Table` whose layout is known, so that only the choices of an experiment are left."""

from pathlib import Path
from typing import Any, ClassVar

from tsgen_lightning.datamodules.splits import Split
from tsgen_lightning.datamodules.table import Table


class Preset(Table):
    """A known dataset.

    Args:
        path: A local copy to read instead.
        values: Columns to generate. Default: all.
        window: Steps that the model sees at once.
        calendar: Calendar conditions; [] for none. Default: those that suit the dataset.
        trend: Make the year a condition.
        statistics: Per-window statistics as conditions: mean, std, min, max, median.
        bounds: Limits of columns, such as {humidity: [0, 100]}. Default: the dataset's own.
        order: Lists of columns, each non-decreasing in every row.
        split: What is held out: blocks, days, series, tail or none.
        batch_size: Windows per training step and device. Default: 128, or fewer long ones.
        test_windows: The most windows that a test scores.
        ignore_rules: Rules not to keep, as `fit` names them; or their kinds, columns, or all.
    """

    known: ClassVar[dict[str, Any]] = {}
    """The dataset's own options of `Table`. An argument that is given replaces its entry."""

    def __init__(
        self,
        path: str | Path | None = None,
        values: list[str] | None = None,
        window: int = 24,
        calendar: list[str] | None = None,
        trend: bool = False,
        statistics: list[str] | None = None,
        bounds: dict[str, list[float | None]] | None = None,
        order: list[list[str]] | None = None,
        split: Split = "blocks",
        batch_size: int | None = None,
        test_windows: int = 2000,
        ignore_rules: list[str] | None = None,
    ) -> None:
        given: dict[str, Any] = {"calendar": calendar, "bounds": bounds}
        own = self.known | {name: value for name, value in given.items() if value is not None}
        super().__init__(path, values=values, window=window, trend=trend, order=order, **own)
        self.statistics, self.split = statistics, split
        self.batch_size, self.test_windows = batch_size, test_windows
        self.ignore_rules = ignore_rules
        if values:
            self.keep_known_for(values)

    def keep_known_for(self, columns: list[str]) -> None:
        """Forget the dataset's own angles and bounds of columns that are not generated."""
        names = {column.strip().casefold() for column in columns}
        for option in ("circular", "bounds"):
            own = self.known.get(option)
            if own and getattr(self, option) == own:
                setattr(self, option, {name: own[name] for name in own if name in names})
