# One GPU for each task that srun starts: see train.sbatch.
# `devices` and `num_nodes` are left out, because they are read from the job.
trainer:
  accelerator: cuda
  log_every_n_steps: 200
