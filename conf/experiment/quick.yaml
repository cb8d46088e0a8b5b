# @package _global_
# Both families of methods on data that scikit-learn ships. `make run` runs it.
hydra:
  sweeper:
    params:
      dataset: breast_cancer,digit_bags
      method: wasserstein_t0.8,label_spreading,ad_mil,ssmilvae

protocol:
  folds: 5
  repeats: 1
