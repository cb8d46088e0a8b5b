# Add your cluster's hydra.launcher.partition=... and, for GPUs, hydra.launcher.gpus_per_node=1.
defaults:
  - submitit_slurm

cpus_per_task: 4  # a job runs this many folds at a time
mem_gb: 16
timeout_min: 240
max_num_timeout: 20  # a job that runs out of time is requeued, and resumes
array_parallelism: 64
