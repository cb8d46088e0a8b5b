"""Computing a study's folds elsewhere than in this process's workers: on Slurm, or through Hydra's other launchers."""
