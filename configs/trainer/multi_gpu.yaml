# Every GPU of this machine, one process each. --data.batch_size is per GPU.
trainer:
  accelerator: cuda
  devices: -1
