# @package _global_
# The table methods on data that scikit-learn ships. `make run` runs it, and then `quick_bags`.
hydra:
  sweeper:
    params:
      dataset: breast_cancer,digits
      method: wasserstein_t0.8,label_spreading,auto

protocol:
  folds: 5
  repeats: 1
