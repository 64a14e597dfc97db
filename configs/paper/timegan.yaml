# TimeGAN with the defaults of Yoon et al. (2019). Combines with any --data.
model:
  class_path: TimeGAN
  init_args:
    width: 24
    layers: 3
    learning_rate: 0.001
    gamma: 1.0
    ignore_conditions: true # the paper's TimeGAN is unconditional; fit warns if the data has any
trainer:
  max_steps: 250000 # 50,000 iterations of each phase; a joint iteration takes three batches
