"""Rewrite the tables and figures of docs/paper.md.

A run that has no folder takes its figures from benchmarks/paper_results/.
"""

import argparse
import re
from pathlib import Path

import paper_figures as figures
import paper_tables as tables
from paper_runs import Runs

from tsgen_lightning.atomic import replacing
from tsgen_lightning.report.drawing import style

ROOT = Path(__file__).resolve().parents[1]
REGION = re.compile(r"(<!-- begin (\w+) -->\n).*?(<!-- end \2 -->)", re.DOTALL)
RESULTS = ROOT / "benchmarks" / "paper_results"
TABLES = {
    "sources": tables.sources,
    "unconditional": tables.unconditional,
    "ranking": tables.ranking,
    "literature": tables.literature,
    "statistics": tables.statistics,
    "cps": tables.cps,
    "days": tables.days,
    "stations_swiss": tables.stations_swiss,
    "stations_brazil": tables.stations_brazil,
    "conditioning": tables.conditioning,
}
FIGURES = {"tsne": figures.tsne, "examples": figures.statistics, "future": figures.future}


def rewrite(page: Path, runs: Runs, only: list[str] | None = None) -> None:
    def region(found: re.Match[str]) -> str:
        begin, name, end = found.groups()
        if only and name not in only:
            return found[0]
        text = TABLES[name](runs) if name in TABLES else FIGURES[name](runs, page.parent)
        return f"{begin}\n{text}\n\n{end}"

    with style():
        text = REGION.sub(region, page.read_text(encoding="utf-8"))
    with replacing(page) as draft:
        draft.write_text(text, encoding="utf-8")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, help="Default: runs/paper, if it exists.")
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--page", type=Path, default=ROOT / "docs" / "paper.md")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--only", nargs="+", choices=[*TABLES, *FIGURES], help="Leave the rest.")
    either.add_argument("--keep", action="store_true", help="Save the folders' figures as results.")
    options = parser.parse_args(arguments)
    for folder in (options.runs, options.results):
        if folder and not folder.is_dir():
            raise SystemExit(f"{folder} does not exist, so {options.page} is left as it is.")
    runs = Runs(options.runs or ROOT / "runs" / "paper", options.results)
    rewrite(options.page, runs, options.only)
    for run in runs.values():
        if options.keep and run.has_folder and run.used:
            run.keep()


if __name__ == "__main__":
    main()
