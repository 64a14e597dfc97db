"""A finished run beside its real table, as plain pandas."""

from pathlib import Path
from typing import Any, Literal

import pandas as pd

from tsgen_lightning import score
from tsgen_lightning.run.stored import Stored

Figures = dict[str, dict[str, float]]
"""By column and row of the table that is printed."""


def read(path: str | Path, time: str | None = None) -> pd.DataFrame:
    table = pd.read_parquet(path) if Path(path).suffix == ".parquet" else pd.read_csv(path)
    if time in table and not pd.api.types.is_numeric_dtype(table[time]):
        table[time] = pd.to_datetime(table[time], utc=True).dt.tz_localize(None)
    return table


class Trial:
    def __init__(self, run: str) -> None:
        stored = Stored(Path(run) / "model.ckpt")
        self.model, self.data = stored.model, stored.options["data"]["init_args"]
        self.time, self.id = self.data["time"], self.data["id"]
        self.real = self.read(self.data["path"])
        self.sites = read(self.data["metadata"]) if self.data["metadata"] else None
        angles = self.data["circular"] or {}
        self.columns = [name for name in self.model.spec.names if name not in angles]

    def read(self, path: str) -> pd.DataFrame:
        return read(path, self.time)

    def draw_like(self, table: pd.DataFrame, **options: Any) -> pd.DataFrame:
        """For the same series and times."""
        return self.model.generate(
            self.placed(table.drop(columns=self.model.spec.names)), **options
        )

    def placed(self, table: pd.DataFrame) -> pd.DataFrame:
        return table if self.sites is None else table.merge(self.sites)

    def wide(self, table: pd.DataFrame, column: str) -> list[pd.DataFrame]:
        """(time, series) for each sample."""
        samples = [one for _, one in table.groupby("sample")] if "sample" in table else [table]
        if self.id is None:
            return [one.set_index(self.time)[[column]] for one in samples]
        return [one.pivot(index=self.time, columns=self.id, values=column) for one in samples]


def hold_out(
    table: str, folder: str, by: Literal["days", "sites"], sites: str | None = None
) -> Figures:
    """Write train.csv and test.csv, which has every fifth day, or every fifth site by altitude.

    Args:
        table: With a column `time`.
        folder: Where they go.
        by: What is held out.
        sites: A table of the id and then, among others, `altitude`.
    """
    rows = read(table, "time")
    held = (rows["time"] - pd.Timestamp(0)).dt.days % 5 == 0
    if by == "sites":
        places = read(str(sites))
        name = places.columns[0]
        held = rows[name].isin(places.sort_values(["altitude", name])[name][2::5])
    Path(folder).mkdir(parents=True, exist_ok=True)
    parts = {"train": rows[~held], "test": rows[held]}
    for part, kept in parts.items():
        kept.to_csv(Path(folder) / f"{part}.csv", index=False)
    return {"rows": {part: len(kept) for part, kept in parts.items()}}


def windows(run: str, truth: str | None = None) -> Figures:
    """What `tsgen score` finds for windows of 24 steps.

    Args:
        run: The folder of a fit.
        truth: Held-out rows to draw for. Default: as many free windows as the table has rows.
    """
    trial = Trial(run)
    real = trial.read(truth) if truth else trial.real
    drawn = trial.draw_like(real) if truth else trial.model.generate(samples=len(real))
    names = ["discriminative_literature", "tree", "copies"]
    found = score(
        real,
        drawn,
        trial.time,
        trial.id,
        24,
        values=trial.model.spec.names,
        circular=trial.data["circular"],
        metrics=names,
        windows=len(real),
        report=False,
        quiet=True,
    )
    return {
        "generated": {name: found[name] for name in names},
        "real": {name: found["reference"][name] for name in names},
    }
