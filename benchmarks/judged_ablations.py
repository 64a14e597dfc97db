"""What each part around the network is worth: the scores of draws after a short run without it.

These parts change what the loss means, so ablations.py cannot compare them.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
from bare_fit import bare_fit

from tsgen_lightning import Diffusion, Table, score
from tsgen_lightning.diffusion.fitted import Fitted
from tsgen_lightning.encoding import column_fitting, inference, level_fitting

WINDOWS = 8000
SCORES = ["discriminative_literature", "tree", "texture", "correlation"]
OPTIONS: dict[str, dict[str, Any]] = {
    "colour": {"noise": Fitted(power=0)},
    "codecs": {"scaling": "standard"},
}
PARTS = (*OPTIONS, "marks", "groups")
MAPS = ("sizes", "shapes", "values", "steps")


def trained_without(part: str, table: str, steps: int, seed: int) -> Diffusion:
    with ExitStack() as stack:
        if part == "marks":
            stack.enter_context(patch.object(column_fitting, "find_knots", return_value=[]))
            stack.enter_context(patch.object(inference, "find_heaps", return_value=[]))
        if part == "groups":
            stack.enter_context(patch.object(level_fitting, "find_groups", _each_alone))
        data = Table(table, window=24, split="none")
        model = Diffusion(data.spec, seed=seed, **OPTIONS.get(part, {}))
    bare_fit(model, data, steps)
    return model


def _each_alone(features: np.ndarray, *_: Any, **__: Any) -> list[list[int]]:
    return [[feature] for feature in range(features.shape[1])]


@contextmanager
def maps_off(model: Diffusion, names: tuple[str, ...]) -> Iterator[None]:
    """The other maps stay as they were fitted."""
    assert model.quantile_mapping is not None
    zeros = {f"to_{name}": 0 * getattr(model.quantile_mapping, f"to_{name}") for name in names}
    with patch.dict(model.quantile_mapping._buffers, zeros):
        yield


def variants(options: argparse.Namespace, seed: int) -> Iterator[tuple[str, Diffusion]]:
    """Each model is valid until the next is asked for."""
    model = trained_without("nothing", options.table, options.steps, seed)
    yield "nothing", model
    for part, names in [("quantile mapping", MAPS), *((name, (name,)) for name in options.maps)]:
        with maps_off(model, names):
            yield part, model
    for part in options.without:
        yield part, trained_without(part, options.table, options.steps, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", help="One series with no time column.")
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--without", nargs="*", choices=PARTS, default=PARTS)
    parser.add_argument("--maps", nargs="*", choices=MAPS, default=MAPS, help="To switch off.")
    parser.add_argument("--scores", nargs="+", default=SCORES)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    runs = defaultdict(list)
    for seed in range(options.seeds):
        for part, model in variants(options, seed):
            drawn = model.generate(samples=WINDOWS, seed=seed)
            found = score(
                options.table,
                drawn,
                metrics=options.scores,
                windows=WINDOWS,
                report=False,
                quiet=True,
            )
            runs[part].append([found[name] for name in options.scores])
            print(f"Seed {seed}, without {part}:", np.round(runs[part][-1], 3), flush=True)
    print("Means of", ", ".join(options.scores))
    for part, scores in runs.items():
        print(f"Without {part}:", np.mean(scores, 0).round(3))


if __name__ == "__main__":
    main()
