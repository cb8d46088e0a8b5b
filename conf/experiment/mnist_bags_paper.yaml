# @package _global_
# ssMILVAE against AD-MIL on MNIST-bags: 10 folds x 5 repeats of 100 epochs. The paper does not list its budgets.
hydra:
  sweeper:
    params:
      dataset: mnist_bags
      method: ssmilvae,ad_mil
      protocol.labels: 20,50,100,200

# Validation chooses among three settings for each. AD-MIL has no alpha, so it tunes its own regulariser.
per_method:
  ssmilvae: {alpha: [30, 100, 300]}
  ad_mil: {weight_decay: [1.0e-5, 1.0e-4, 1.0e-3]}
