# TSDiff (Biloš et al. 2023) with the paper's conditioning. Combine it with any --data.
model:
  class_path: Diffusion
  init_args:
    network: {class_path: GRU, init_args: {width: 128, depth: 2}}
    noise: {class_path: GaussianProcess, init_args: {sigma: 0.1}} # or OrnsteinUhlenbeck, White
    schedule: {class_path: Discrete, init_args: {steps: 100, first_beta: 0.0001, last_beta: 0.2}}
    sampler: {class_path: Ancestral, init_args: {steps: 100}}
    scaling: standard
    optimizer: adam
    learning_rate: 0.001
    blur: false
    guard: false
trainer:
  max_steps: 10000
