"""Checkpoint formats. An older file is migrated once, as data, so that one code path reads all."""

from typing import Any

import torch

FORMAT = 2
_GUARD = ("chance", "best_loss", "kept_step", "checked_step", "failures", "reason")


def migrate(checkpoint: dict[str, Any]) -> None:
    """Bring a checkpoint's contents to the present format, in place."""
    if checkpoint["tsgen"]["format"] == 1:
        _from_format_1(checkpoint)
    checkpoint["tsgen"]["format"] = FORMAT


def _from_format_1(checkpoint: dict[str, Any]) -> None:
    header, weights = checkpoint["tsgen"], checkpoint["state_dict"]
    for description in (header["model"], *checkpoint.get("run", {}).get("options", {}).values()):
        _name_classes(description)

    spec = header["spec"]
    spec["unit_root"], spec["extra_harmonics"] = spec.pop("wandering"), spec.pop("overtones")
    spec["overlap"], spec["history_spans"] = spec["window"] // 2, [2, 8]
    spec["long_records"] = spec["rows"] >= 20 * spec["window"] * len(spec["sites"])
    spec |= {"rules": [], "episodes": None, "anchors": None}
    for column in spec["columns"] + spec["static"] + spec["covariates"] + spec["summaries"]:
        names = {"favourites": "heaps", "twin": "original"}
        column["codec"] = {names.get(key, key): value for key, value in column["codec"].items()}

    if (guard := header.pop("guard", None)) is None:
        return  # not a Diffusion
    learner, average, maps = (_take(weights, name) for name in ("learner", "average", "matching"))
    weights |= {f"quantile_mapping.{name}": table for name, table in maps.items()}
    weights["augmentation.formula"] = torch.tensor([2.0, 3.0, 2.0, 4.0])
    if "noise.gains" in weights:
        weights["noise.inflation"] = weights.pop("noise.gains")
    if "callbacks" in checkpoint and guard["started"]:
        checkpoint["callbacks"]["Averaging"] = {"trained": learner, "average": average}
        checkpoint["callbacks"]["EarlyStopping"] = {name: guard[name] for name in _GUARD}


def _name_classes(description: Any) -> None:
    if isinstance(description, dict) and "class_path" in description:
        if description["class_path"].startswith("tsgen_lightning."):
            description["class_path"] = description["class_path"].rpartition(".")[2]
        if description["class_path"] == "Straight":
            description["init_args"] = {"bias": 1.5, "sharpness": 1.3}
        if description["class_path"] in ("GaussianProcess", "OrnsteinUhlenbeck", "White"):
            description["init_args"] = {**description.get("init_args", {}), "predicts": "noise"}
        for part in description.get("init_args", {}).values():
            _name_classes(part)


def _take(weights: dict[str, Any], module: str) -> dict[str, Any]:
    names = [name for name in weights if name.startswith(f"{module}.")]
    return {name.partition(".")[2]: weights.pop(name) for name in names}
