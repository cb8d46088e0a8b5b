# @package _global_
# ssMILVAE against AD-MIL for two cores: the short schedule, 5 folds, one repeat, three budgets, half the epochs and the default alpha.
hydra:
  sweeper:
    params:
      dataset: colon_cancer
      method: ssmilvae,ad_mil
      protocol.labels: 11,22,46

protocol:
  folds: 5
  repeats: 1

trainer:
  max_epochs: 50
