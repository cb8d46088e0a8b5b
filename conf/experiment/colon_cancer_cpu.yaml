# @package _global_
# colon_cancer_paper for two cores: 5 folds, one repeat, three budgets, half the epochs and the default alpha.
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
