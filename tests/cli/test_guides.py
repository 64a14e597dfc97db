"""The guides run as they are written, with a tiny model, and their pictures can be drawn."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

DOCS = Path(__file__).parents[2] / "docs"
SCRIPT = runpy.run_path(str(DOCS / "guides/redraw.py"))
TINY = (
    "--trainer.max_steps 2 --trainer.limit_val_batches 0 --trainer.logger false "
    "--model.network.width 8 --model.network.depth 1"
)
QUICK = {
    "fit": TINY,
    "synthesize": f"{TINY} --evaluation.metrics lengths --evaluation.report false",
}
RESULTS = {
    "people": ("stand_in.csv", {"patient": 600, "ward": 2}),
    "network": ("future.csv", {"gauge": 13, "date": 10_958}),
    "meters": ("district.parquet", {"home": 500, "time": 672}),
    "prices": ("paths.csv", {"sample": 200, "date": 500}),
    "gaps": ("filled.csv", {"sample": 30, "time": 8760}),
    "climate": ("2050.csv", {"sample": 10, "time": 8760}),
}


@pytest.mark.parametrize("guide", SCRIPT["GUIDES"])
def test_a_guide_gives_what_it_promises(tsgen, guide):
    SCRIPT["follow"](guide, lambda words: tsgen(words, QUICK.get(words[0], "")))
    name, counts = RESULTS[guide]
    table = pd.read_csv(name) if name.endswith(".csv") else pd.read_parquet(name)
    assert table[list(counts)].nunique().to_dict() == counts
    assert table.drop(columns="pulse", errors="ignore").notna().all(axis=None)
    SCRIPT["draw"](guide, Path("picture.png"))
    assert 10_000 < Path("picture.png").stat().st_size < 100_000


@pytest.mark.parametrize("index", [DOCS / "README.md", DOCS.parent / "README.md"])
def test_every_guide_is_linked(index):
    pages = sorted(page.stem for page in DOCS.glob("guides/*.md"))
    assert pages == sorted(SCRIPT["GUIDES"])
    assert [page for page in pages if f"guides/{page}.md" not in index.read_text("utf-8")] == []
