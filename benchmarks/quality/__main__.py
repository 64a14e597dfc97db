"""The quality figures of docs/benchmarks.md, for a finished run of `tsgen fit` on a clean table.

python benchmarks/quality network runs/mine
"""

import warnings
from typing import Any

import pandas as pd
from ensembles import gaps, targets, unseen
from fleets import fleet, population
from jsonargparse import auto_cli
from networks import network
from prices import prices
from sites import sites
from trial import hold_out, windows

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs: list[Any] = [hold_out, windows, unseen, sites, gaps, targets]
    jobs += [network, fleet, prices, population]
    print(pd.DataFrame(auto_cli(jobs)).round(3).to_string(na_rep=""))
