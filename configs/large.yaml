# For a GPU: the network and the budget grow with the table, from 2,000 windows' worth of rows on.
# A smaller table gets exactly the default model. Combines with any --data.
model:
  class_path: Diffusion
  init_args: {large: true}
