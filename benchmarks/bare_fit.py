"""Training as the benchmarks need it: without logs, files, progress or validation."""

import lightning as L

from tsgen_lightning import Diffusion, Table


def bare_fit(
    model: Diffusion, data: Table, steps: int, device: str = "cpu", *callbacks: L.Callback
) -> None:
    L.Trainer(
        accelerator=device,
        devices=1,
        max_steps=steps,
        callbacks=list(callbacks),
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        limit_val_batches=0,
    ).fit(model, data)
