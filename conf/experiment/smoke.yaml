# @package _global_
# Every method config on a table and on bags, too briefly to mean anything. `make smoke` runs it.
hydra:
  sweeper:
    params:
      dataset: wine,digit_bags
      method: glob(*)

protocol:
  folds: 2
  repeats: 1
  labels: 24

trainer:
  max_epochs: 2
