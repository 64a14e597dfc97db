"""Checkpoint formats. An older file is migrated once, as data, so that one code path reads all."""

from typing import Any

import numpy as np
import torch

from tsgen_lightning.encoding.codecs import Continuous
from tsgen_lightning.encoding.spec import SeriesSpec
from tsgen_lightning.series.levels import SlowLevels
from tsgen_lightning.series.pyramid import fit_variances, mean_variances

FORMAT = 2
_HISTORY_NOISE = 0.02
"""Format 1 added this share of a cell's variance to that of each mean."""
_LASTING = 0.85
_GUARD = ("chance", "best_loss", "kept_step", "checked_step", "failures", "reason")


def migrate(checkpoint: dict[str, Any]) -> None:
    """Bring a checkpoint's contents to the present format, in place."""
    if checkpoint["tsgen"]["format"] == 1:
        _from_format_1(checkpoint)
        checkpoint["tsgen"]["migrated"] = True
    checkpoint["tsgen"]["format"] = FORMAT


def _from_format_1(checkpoint: dict[str, Any]) -> None:
    header, weights = checkpoint["tsgen"], checkpoint["state_dict"]
    for description in (header["model"], *checkpoint.get("run", {}).get("options", {}).values()):
        _name_classes(description)

    spec = header["spec"]
    spec["unit_root"], spec["extra_harmonics"] = spec.pop("wandering"), spec.pop("overtones")
    spec["overlap"] = spec["window"] // 2
    spec["long_records"] = spec["rows"] >= 20 * spec["window"] * len(spec["sites"])
    spec |= {"rules": [], "episodes": None, "anchors": None}
    for column in spec["columns"] + spec["static"] + spec["covariates"] + spec["summaries"]:
        names = {"favourites": "heaps", "twin": "original"}
        column["codec"] = {names.get(key, key): value for key, value in column["codec"].items()}

    if (guard := header.pop("guard", None)) is None:
        return  # not a Diffusion
    learner, average, maps = (_take(weights, name) for name in ("learner", "average", "matching"))
    if maps:
        maps["to_completions"] = torch.zeros_like(maps["to_values"])
    weights |= {f"quantile_mapping.{name}": table for name, table in maps.items()}
    weights["augmentation.formula"] = torch.tensor([2.0, 3.0, 2.0, 4.0])
    weights.pop("noise.gains", None)
    _slow_levels_from_history(SeriesSpec.from_dict(spec), weights)
    if "callbacks" in checkpoint and guard["started"]:
        checkpoint["callbacks"]["Averaging"] = {"trained": learner, "average": average}
        checkpoint["callbacks"]["EarlyStopping"] = {name: guard[name] for name in _GUARD}


def _slow_levels_from_history(spec: SeriesSpec, weights: dict[str, Any]) -> None:
    """Format 1's Gaussians cover a window and its means over the last 2 and 8 windows. The windows'
    part stays, and the variances of the means give the slow levels. Without fitted noise, each
    feature is taken as a first-order autoregression."""
    window, shape = spec.window, spec.shape
    memory = np.clip(1 - np.array(spec.window_change) / 2, 1e-6, 0.999) ** (1 / window)
    of_means = mean_variances(memory ** np.arange(16 * window)[:, None])
    octaves, spans = np.arange(len(of_means)), window * np.array([2, 8])
    smooth, conditioned = spec.features_of(Continuous), spec.conditional or spec.calendar
    for kind, size in enumerate(sorted({len(group) for group in spec.groups})):
        if (name := f"noise.blocks.{kind}.") + "mean" not in weights:
            break
        cells, stored = size * window, weights[name + "covariance"]
        weights[name + "mean"] = weights[name + "mean"][:, :cells].clone()
        weights[name + "covariance"] = stored[:, :cells, :cells].clone()
        groups = [group for group in spec.groups if len(group) == size]
        for group, covariance in zip(groups, stored.view(torch.float64).numpy(), strict=True):
            lengths = np.arange(1, window + 1)
            own = covariance[:window, :window]
            within = [own.diagonal(lag).mean() for lag in range(window)]
            sums = (2 * np.cumsum(within) - within[0]).cumsum()
            history = covariance.diagonal()[cells : cells + 2] - _HISTORY_NOISE * within[0]
            variances = np.r_[sums / lengths**2, history]
            if conditioned and not smooth[group[0]]:  # what outlasts the history is the conditions'
                variances -= max(0, (4 * history[1] - history[0]) / 3)
            variances = np.minimum.accumulate(variances.clip(1e-9))
            logs = np.interp(octaves, np.log2(np.r_[lengths, spans]), np.log(variances))
            logs -= (octaves - np.log2(spans[1])).clip(0) * (1 - variances[-1] / variances[-2])
            of_means[:, group] = np.exp(logs)[:, None]
    levels = SlowLevels(shape.features, shape.dynamic, 0)
    levels.assign(
        variances=fit_variances(of_means, np.array(spec.unit_root), window, False),
        mixing=np.sqrt(spec.pooling),
    )
    # Nothing tells whether a feature that lasts keeps to states, so it is continued as it was.
    lasting = of_means[window.bit_length()] > _LASTING * of_means[0]
    levels.chained.fill_(
        not any(spec.unit_root) and bool(lasting.any() or "noise.reach" not in weights)
    )
    weights |= levels.state_dict(prefix="slow_levels.")


def _name_classes(description: Any) -> None:
    if isinstance(description, dict) and "class_path" in description:
        if description["class_path"].startswith("tsgen_lightning."):
            description["class_path"] = description["class_path"].rpartition(".")[2]
        if description["class_path"] == "Mixer":
            absent = {"ends": False, "filters": False}
            description["init_args"] = {**description.get("init_args", {}), **absent}
        if description["class_path"] == "Straight":
            description["init_args"] = {"bias": 1.5, "sharpness": 1.3}
        if description["class_path"] in ("GaussianProcess", "OrnsteinUhlenbeck", "White"):
            description["init_args"] = {**description.get("init_args", {}), "predicts": "noise"}
        for part in description.get("init_args", {}).values():
            _name_classes(part)


def _take(weights: dict[str, Any], module: str) -> dict[str, Any]:
    names = [name for name in weights if name.startswith(f"{module}.")]
    return {name.partition(".")[2]: weights.pop(name) for name in names}
