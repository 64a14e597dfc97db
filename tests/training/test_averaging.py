import lightning as L
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import tsgen_lightning as tsgen
from tsgen_lightning.networks.mixer import Mixer
from tsgen_lightning.training import early_stopping
from tsgen_lightning.training.averaging import Averaging
from tsgen_lightning.training.wiring import callback_of


class Snapshot(L.Callback):
    """In the middle of a fit: the weights that are trained, and a checkpoint of weights alone."""

    def on_train_batch_end(self, trainer, model, *_):
        if trainer.global_step == 40:
            self.trained = model.network.head.weight.detach().clone()
            trainer.save_checkpoint("middle.ckpt", weights_only=True)
        if trainer.global_step == 30:
            self.average = callback_of(trainer, Averaging)

    def on_train_batch_start(self, trainer, *_):
        if trainer.global_step == 30:
            self.checked = self.average.average["head.weight"].clone()


@pytest.fixture
def data(weather):
    return tsgen.Table(weather, "time", "station", ["temperature"], window=8, batch_size=16)


def test_a_checkpoint_holds_one_network_which_is_the_average_last_checked(
    data, quiet_trainer, monkeypatch
):
    monkeypatch.setattr(early_stopping, "_COPY_MARGIN", 1)  # so that the check passes
    snapshot = Snapshot()
    quiet_trainer(max_steps=45, callbacks=[snapshot]).fit(tsgen.Diffusion(data.spec), data)
    weights = torch.load("middle.ckpt")["state_dict"]
    assert [name for name in weights if name.endswith(".head.weight")] == ["network.head.weight"]
    assert torch.equal(weights["network.head.weight"], snapshot.checked)
    assert not torch.equal(snapshot.trained, snapshot.checked)


def test_validations_leave_the_training_alone_and_a_plain_trainer_resumes(data, quiet_trainer):
    whole, validated, resumed = (tsgen.Diffusion(data.spec, Mixer(8)) for _ in range(3))
    quiet_trainer(max_steps=45, limit_val_batches=0).fit(whole, data)
    saving = ModelCheckpoint(".", "{step}", every_n_train_steps=35)
    options = {"val_check_interval": 10, "callbacks": [saving], "enable_checkpointing": True}
    quiet_trainer(max_steps=45, **options).fit(validated, data)
    quiet_trainer(max_steps=45).fit(resumed, data, ckpt_path="step=35.ckpt")
    for other in validated, resumed:
        torch.testing.assert_close(other.state_dict(), whole.state_dict(), rtol=0, atol=0)
