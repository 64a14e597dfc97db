"""A checkpoint as the first layer of options, under every config and flag."""

import sys
import warnings
from pathlib import Path
from typing import Any

import lightning as L

from tsgen_lightning import checkpoint
from tsgen_lightning.checkpoint import fine_tuning_options
from tsgen_lightning.datamodules.dataset import fingerprint
from tsgen_lightning.errors import InputError, InputWarning
from tsgen_lightning.models.base import SeriesModel
from tsgen_lightning.parts import find_class, rebuild
from tsgen_lightning.run import record
from tsgen_lightning.training.wiring import dataset_of


class Stored:
    """A checkpoint, and the options that it was trained with."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        saved = checkpoint.read(self.path)
        self.model = checkpoint.restore(saved, self.path)
        self.record = record.of(saved) or {}
        self.options = self.record.get("options", {})
        if not self.record.get("finished", True):
            warnings.warn(
                f"{self.path} is from step {saved['global_step']:,} of an unfinished run.",
                InputWarning,
                stacklevel=1,
            )

    def model_options(self, fine_tuning: bool = False) -> record.Options:
        """`restore` vouched for the classes. The parser might import dotted text, so it goes."""
        description = fine_tuning_options(self.model) if fine_tuning else self.model.describe()
        description = _without_dotted_text(description)
        description["init_args"].pop("seed", None)
        return description

    def data_options(self, base: type) -> record.Options | None:
        """The data's options, checked so that the parser imports nothing on the file's word."""
        if "data" not in self.options:
            return None
        path, arguments = self.options["data"]["class_path"], self.options["data"]["init_args"]
        module, _, name = path.rpartition(".")
        if module:
            found = vars(sys.modules[module]).get(name) if module in sys.modules else None
        else:
            found = find_class(name, base)
        if not (isinstance(found, type) and issubclass(found, base)):
            raise InputError(
                f"{self.path} was trained on {path}, which is not imported. "
                f"If you trust it, add --imports {module}."
            )
        return {"class_path": path, "init_args": self._plain(arguments)}

    def evaluation_options(self) -> record.Options:
        """A file does not get to choose where results are written, or which classes are built."""
        options, chosen = self.options.get("evaluation", {}), ("output", "own_metrics")
        return self._plain({name: value for name, value in options.items() if name not in chosen})

    def model_with(self, options: record.Options | None, seed: int) -> SeriesModel:
        """The trained weights in a model that has the user's changes, such as another sampler."""
        if options is None:
            self.model.seed = seed
            return self.model
        if options["class_path"] != self.model.describe()["class_path"]:
            raise InputError(f"{self.path} holds a {type(self.model).__name__}: leave out --model.")
        model = rebuild(options, {"spec": self.model.spec, "seed": seed})
        changes = record.differences({"model": self.model_options()}, {"model": model.describe()})
        listed = "; ".join(changes.values())
        try:
            model.load_state_dict(self.model.state_dict())
        except RuntimeError as error:
            raise InputError(f"The weights in {self.path} do not fit: {listed}.") from error
        if changes:
            warnings.warn(f"Unlike in training, {listed}.", InputWarning, stacklevel=1)
        return model.eval()

    def _plain(self, options: record.Options) -> record.Options:
        if "class_path" in repr(options):
            raise InputError(f"{self.path} names a class among its data options, and is not used.")
        return options


class SameData(L.Callback):
    """Warns if a model is scored on other data than it was trained on."""

    def __init__(self, stored: Stored) -> None:
        self.path, self.fingerprint = stored.path, stored.record.get("fingerprint")

    def setup(self, trainer: Any, pl_module: L.LightningModule, stage: str) -> None:
        if self.fingerprint not in (None, fingerprint(dataset_of(trainer).given)):
            warnings.warn(
                f"The data differs from what {self.path} was trained on. "
                "If the two share rows, those that are scored may have been trained on.",
                InputWarning,
                stacklevel=1,
            )


def _without_dotted_text(description: record.Options) -> record.Options:
    arguments = {
        name: _without_dotted_text(value) if _is_part(value) else value
        for name, value in description["init_args"].items()
        if not (isinstance(value, str) and "." in value)
    }
    return {"class_path": description["class_path"], "init_args": arguments}


def _is_part(value: Any) -> bool:
    return isinstance(value, dict) and "class_path" in value
