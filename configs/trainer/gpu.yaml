# One GPU. `tsgen` takes one by default: this fails at once if there is none.
trainer:
  accelerator: cuda
  devices: 1
