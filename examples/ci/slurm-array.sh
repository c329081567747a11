#!/bin/sh
# sbatch slurm-array.sh MANIFEST: one shard for each task of the array, into one shared folder.
#SBATCH --array=1-8
#SBATCH --cpus-per-task=4
exec graphmill batch "$1" -j "$SLURM_CPUS_PER_TASK" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT" \
  --junit "shard-$SLURM_ARRAY_TASK_ID.xml"
