"""Searching for good settings with Optuna, as `hydra/sweeper=optuna` asks."""
