# A larger network and budget, for a GPU and tables of several hundred thousand rows or more.
# Combines with any --data. On a small table it does worse than the default: see docs/benchmarks.md.
model:
  class_path: Diffusion
  init_args:
    network: {class_path: Mixer, init_args: {width: 160, depth: 4, patch: 1, outline: 128}}
    sampler: {class_path: Multistep, init_args: {steps: 16}}
data:
  init_args: {batch_size: 512}
trainer:
  max_steps: 10000
