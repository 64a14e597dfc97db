"""The runs behind docs/paper.md, named MODEL_EXPERIMENT: their folders, or their kept figures."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml

from tsgen_lightning import checkpoint, datamodules
from tsgen_lightning.atomic import replacing
from tsgen_lightning.encoding.summaries import STATISTICS

MODELS = {"timegan": "TimeGAN", "tsdiff": "TSDiff", "default": "Default"}
DIFFUSIONS = ("tsdiff", "default")
DATASETS = {"stocks": "Stocks", "energy": "Energy", "sine": "Sine", "weather": "MeteoSwiss"}
NOT_RUN = "not run"


@dataclass
class Run:
    """Its figures are all from its folder if it has one, and otherwise all from `kept`."""

    model: str
    experiment: str
    folder: Path
    kept: Path
    used: dict[str, Any] = field(default_factory=dict)
    """The figures that the page has asked for."""

    @property
    def ckpt(self) -> Path:
        return self.folder / "model.ckpt"

    @property
    def has_folder(self) -> bool:
        return self.ckpt.exists() or (self.folder / "metrics.json").exists()

    @cached_property
    def record(self) -> dict[str, Any]:
        """`source` says where the `figures` are from. They have names like `mae/pressure/value`."""
        if not self.has_folder:
            return _read(self.kept) or {"source": None, "figures": {}}
        details = _read(self.folder / "metrics.json").get("details", {})
        figures = _flat(details) | _misses(details.get("statistics", {}).get("parts", {}))
        if self.ckpt.exists():
            figures["steps"] = checkpoint.read(self.ckpt)["global_step"]
        source = f"Read from the run folder by version {version('tsgen-lightning')}"
        return {"source": source, "figures": figures}

    def figure(self, *path: str) -> Any:
        """None if the run has no such figure."""
        name = "/".join(path)
        if (found := self.record["figures"].get(name)) is not None:
            self.used[name] = found
        return found

    @property
    def steps(self) -> str:
        """The batches that were really trained, whatever the budget was given in."""
        return NOT_RUN if (steps := self.figure("steps")) is None else f"{steps:,}"

    def cell(self, *score: str, key: str = "value", plus: str = "") -> str:
        """A number of a score or of its part, with the one called `plus` after a ±."""
        first, second = (self.figure(*score, name) for name in (key, plus))
        if first is None:
            return NOT_RUN
        return shown(first) if second is None else f"{shown(first)} ± {shown(second)}"

    def data(self) -> datamodules.Table:
        """The data as the run's config gives it."""
        config = yaml.safe_load((self.folder / "config.yaml").read_text(encoding="utf-8"))["data"]
        return getattr(datamodules, config["class_path"].rpartition(".")[2])(**config["init_args"])

    def keep(self) -> None:
        record = self.record | {"figures": dict(sorted(self.used.items()))}
        with replacing(self.kept) as draft:
            draft.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


class Runs(dict[tuple[str, str], Run]):
    """By model and experiment. It holds those that have been asked for."""

    def __init__(self, folders: Path, results: Path) -> None:
        self.folders, self.results = folders, results

    def __missing__(self, key: tuple[str, str]) -> Run:
        name = "_".join(key)
        self[key] = Run(*key, self.folders / name, self.results / f"{name}.json")
        return self[key]


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def _flat(scores: dict[str, Any], within: str = "") -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for name, score in scores.items():
        figures |= {f"{within}{name}/{key}": score[key] for key in score if key != "parts"}
        figures |= _flat(score.get("parts", {}), f"{within}{name}/")
    return figures


def _misses(parts: dict[str, Any]) -> dict[str, float]:
    """Each conditioned statistic's relative error: the mean over columns, and the worst."""
    figures = {}
    for statistic in STATISTICS:
        errors = [
            part["relative"]
            for name, part in parts.items()
            if name.endswith(f"_{statistic}") and part["relative"] is not None
        ]
        if errors:
            figures[f"misses/{statistic}/mean"] = fmean(errors)
            figures[f"misses/{statistic}/worst"] = max(errors)
    return figures


def shown(number: float) -> str:
    return f"{number:.{3 if abs(number) < 1 else 2 if abs(number) < 100 else 0}f}"


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
