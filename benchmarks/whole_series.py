"""Times whole series on made-up networks: `python benchmarks/whole_series.py`.

It compares one long series with many short ones, coupled sites with independent ones, 1,000 sites
with 100, and a year with targets with one without. Each case is a process of its own, so that its
peak memory is its own too. The model trains for 200 steps, which does not change how fast it draws.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from speed import measure

SITES, HOURS = 30, 8760


def sites(count: int, seed: int) -> pd.DataFrame:
    longitude, latitude = np.random.default_rng(seed).uniform([5, 45], [15, 55], (count, 2)).T
    names = [f"{seed}-{number}" for number in range(count)]
    return pd.DataFrame({"site": names, "longitude": longitude, "latitude": latitude})


def weather(known: pd.DataFrame) -> pd.DataFrame:
    points, random = known[["longitude", "latitude"]], np.random.default_rng(0)
    root = np.linalg.cholesky(np.exp(-cdist(points, points) / 8))
    noise = lfilter([0.25], [1, -0.97], root @ random.normal(size=(3, SITES, HOURS))).reshape(3, -1)
    hours = pd.date_range("2020", periods=HOURS, freq="h")
    table = pd.MultiIndex.from_product([known["site"], hours], names=["site", "time"]).to_frame()
    warmth = 10 + 4 * noise[0] - 4 * np.cos(table["time"].dt.hour / 24 * 2 * np.pi)
    return table.assign(warmth=warmth, pressure=1000 + 8 * noise[1], rain=(noise[2] - 1).clip(0))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, known = Path(name), sites(SITES, 0)

        def saved(label: str, table: pd.DataFrame) -> Path:
            table.to_parquet(path := folder / f"{label}.parquet", index=False)
            return path

        def timed(*arguments: object) -> tuple[float, float]:
            return measure(["-m", "tsgen_lightning", *map(str, arguments)], folder)[:2]

        table = saved("table", weather(known).round({"warmth": 1, "pressure": 1, "rain": 1}))
        data = ["--data.path", table, "--data.time", "time", "--data.id", "site"]
        data += ["--data.metadata", all_known := saved("known", known)]
        timed("fit", *data, "--trainer.max_steps", 200, "--run", folder / "run")
        one, year = saved("one", known.head(1)), ["--start", "2030", "--end", "2030"]
        days = pd.date_range("2030", periods=365)
        targets = saved("targets", pd.DataFrame({"start": days, "end": days, "warmth_mean": 12}))
        cases: dict[str, list[object]] = {
            "One window": [one],
            "One site, 100 years": [one, "--length", 100 * HOURS],
            "One site, 300 years": [one, "--length", 300 * HOURS],
            "One site, 18,250 windows (100 years' rows)": [one, "--samples", 18_250],
            "30 known sites, 3 samples of a year": [all_known, *year, "--samples", 3],
            "The same, independent": [all_known, *year, "--samples", 3, "--independent", "true"],
            "30 known sites, a year with daily targets": [all_known, *year, "--targets", targets],
            "100 new sites, a year": [hundred := saved("100", sites(100, 1)), *year],
            "Those, independent": [hundred, *year, "--independent", "true"],
            "1,000 new sites, a year": [saved("1000", sites(1000, 1)), *year],
        }
        print("| `tsgen generate` | Seconds | Peak GB |\n|---|---|---|")
        for label, options in cases.items():
            output = ["--run", folder / "run", "--output", folder / "drawn.parquet"]
            seconds, memory = timed("generate", *output, "--conditions", *options)
            print(f"| {label} | {seconds:.1f} | {memory:.2f} |", flush=True)


if __name__ == "__main__":
    main()
