"""The run folders behind docs/paper.md, named MODEL_EXPERIMENT."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from tsgen_lightning import checkpoint, datamodules

MODELS = {"timegan": "TimeGAN", "tsdiff": "TSDiff", "default": "Default"}
DIFFUSIONS = ("tsdiff", "default")
DATASETS = {"stocks": "Stocks", "energy": "Energy", "sine": "Sine", "weather": "MeteoSwiss"}
NOT_RUN = "not run"


@dataclass
class Run:
    root: Path
    model: str
    experiment: str

    @property
    def folder(self) -> Path:
        return self.root / f"{self.model}_{self.experiment}"

    @property
    def ckpt(self) -> Path:
        return self.folder / "model.ckpt"

    @cached_property
    def steps(self) -> str:
        """The batches that were really trained, whatever the budget was given in."""
        return f"{checkpoint.read(self.ckpt)['global_step']:,}" if self.ckpt.exists() else NOT_RUN

    @cached_property
    def scores(self) -> dict[str, Any]:
        path = self.folder / "metrics.json"
        return json.loads(path.read_text(encoding="utf-8"))["details"] if path.exists() else {}

    def score(self, name: str, part: str | None = None) -> dict[str, Any]:
        """A score's entry in metrics.json, or one of its parts; empty if there is none."""
        score = self.scores.get(name, {})
        return score if part is None else score.get("parts", {}).get(part, {})

    def cell(self, name: str, part: str | None = None, key: str = "value", plus: str = "") -> str:
        """One of a score's numbers, with the one called `plus` after a ±."""
        score = self.score(name, part)
        if score.get(key) is None:
            return NOT_RUN
        return " ± ".join(shown(score[k]) for k in (key, plus) if score.get(k) is not None)

    def data(self) -> datamodules.Table:
        """The data as the run's config gives it."""
        config = yaml.safe_load((self.folder / "config.yaml").read_text(encoding="utf-8"))["data"]
        return getattr(datamodules, config["class_path"].rpartition(".")[2])(**config["init_args"])


def shown(number: float) -> str:
    return f"{number:.{3 if abs(number) < 1 else 2 if abs(number) < 100 else 0}f}"


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
