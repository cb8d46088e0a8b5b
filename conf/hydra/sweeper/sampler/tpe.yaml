_target_: optuna.samplers.TPESampler
seed: 0  # with the same seed, a rerun draws the same trials and resumes them
n_startup_trials: 10
multivariate: false
