"""How often one random half of a real table is called `good` against the other.

python benchmarks/verdicts.py hourly.parquet --time time --id household
python benchmarks/verdicts.py closes.parquet --time time --by time
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd

from tsgen_lightning.evaluation.catalogue import WHOLE_SCORES
from tsgen_lightning.report.score import score

STRETCHES = 32
"""A record of fewer than 8 years is dealt in so many, and a longer one by years."""


def halvings(
    table: pd.DataFrame, time: str, id: str | None, by: str, seeds: range
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    if by == "series":
        unit = pd.factorize(table[id])[0]
    else:
        moments = table[time].rank(method="dense").to_numpy() - 1
        unit = (moments * STRETCHES // (moments.max() + 1)).astype(int)
        if not pd.api.types.is_numeric_dtype(table[time]):
            years = pd.factorize(pd.to_datetime(table[time]).dt.year)[0]
            unit = years if years.max() >= 7 else unit
    for seed in seeds:
        first = np.random.default_rng(seed).permutation(unit.max() + 1)[unit] % 2 == 0
        yield table[first], table[~first]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="a CSV or Parquet file")
    parser.add_argument("--time", help="default: the rows are steps")
    parser.add_argument("--id")
    parser.add_argument("--by", choices=["series", "time"], default="series")
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--first_seed", type=int, default=0)
    parser.add_argument("--whole", action="store_true", help="leave out the scores of windows")
    parser.add_argument("--options", type=json.loads, default={}, help="for `score`, as JSON")
    args = parser.parse_args()
    table = (pd.read_parquet if args.path.suffix == ".parquet" else pd.read_csv)(args.path)
    time = args.time or "step"
    table = table if args.time else table.assign(step=np.arange(len(table)))
    options = {"metrics": list(WHOLE_SCORES) if args.whole else None} | args.options
    seeds, passed = range(args.first_seed, args.first_seed + args.count), 0
    for seed, halves in zip(seeds, halvings(table, time, args.id, args.by, seeds), strict=True):
        begun = process_time()
        verdict = score(*halves, time, args.id, report=False, quiet=True, **options)["verdict"]
        passed += verdict["grade"] in ("good", "partial" if args.whole else "good")
        print(f"{seed}: {verdict['grade']} in {process_time() - begun:.0f} s", flush=True)
        for finding in verdict["findings"]:
            print(f"    {finding['text']}")
    print(f"{args.path.name} by {args.by}: {passed} of {args.count} pass")


if __name__ == "__main__":
    main()
