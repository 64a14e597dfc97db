#!/usr/bin/env bash
# Train for as many time slots as it takes. From the repository, with `tsgen` on PATH:
#
#   sbatch configs/trainer/train.sbatch --config configs/weather.yaml --run runs/weather
#
# Options before the script's name override those below. Keep one GPU for each task.
#SBATCH --job-name=tsgen
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK"

# Two minutes before the limit, SIGUSR1 makes fit save and requeue the job. The job keeps its
# number, so the same folder is resumed. A --run among the arguments comes later, and wins.
srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    tsgen fit --config configs/trainer/slurm.yaml --run "runs/slurm-$SLURM_JOB_ID" "$@"
