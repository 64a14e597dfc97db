"""Rewrite the tables and figures of docs/paper.md from the run folders that exist."""

import argparse
import re
from pathlib import Path

import paper_figures as figures
import paper_tables as tables

from tsgen_lightning.atomic import replacing
from tsgen_lightning.errors import InputError
from tsgen_lightning.report.drawing import style

ROOT = Path(__file__).resolve().parents[1]
REGION = re.compile(r"(<!-- begin (\w+) -->\n).*?(<!-- end \2 -->)", re.DOTALL)
TABLES = {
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


def rewrite(page: Path, runs: Path, only: list[str] | None = None) -> None:
    def region(found: re.Match[str]) -> str:
        begin, name, end = found.groups()
        if only and name not in only:
            return found[0]
        text = TABLES[name](runs) if name in TABLES else FIGURES[name](runs, page.parent)
        return f"{begin}\n{text}\n\n{end}"

    if not runs.is_dir():
        raise InputError(f"{runs} does not exist, so {page} is left as it is.")
    with style():
        text = REGION.sub(region, page.read_text(encoding="utf-8"))
    with replacing(page) as draft:
        draft.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=ROOT / "runs" / "paper")
    parser.add_argument("--page", type=Path, default=ROOT / "docs" / "paper.md")
    parser.add_argument("--only", nargs="+", choices=[*TABLES, *FIGURES], help="Leave the rest.")
    options = parser.parse_args()
    try:
        rewrite(options.page, options.runs, options.only)
    except InputError as error:
        raise SystemExit(str(error)) from None
