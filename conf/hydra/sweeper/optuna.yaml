# The settings of Hydra's Optuna plugin. The search is fewlabel's own, so that it can correct its winner's score.
defaults:
  - sampler: tpe

n_trials: 20
n_jobs: 2  # trials that are drawn, and computed, together
direction: maximize  # the headline score
params: null
