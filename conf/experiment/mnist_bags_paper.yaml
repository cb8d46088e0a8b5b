# @package _global_
# ssMILVAE against AD-MIL on MNIST-bags: 10 folds x 5 repeats of 100 epochs. The paper does not list its budgets.
hydra:
  sweeper:
    params:
      dataset: mnist_bags
      method: ssmilvae,ad_mil,ssmilvae_published
      protocol.labels: 20,50,100,200

# The paper names no augmentation for MNIST. Validation chooses among three settings for each method: AD-MIL has no
# alpha, and gets its own number of steps.
per_method:
  ssmilvae_published: {alpha: [1, 10, 100]}
  ssmilvae: {schedule: paper, augment: 0, alpha: [30, 100, 300]}
  ad_mil: {augment: 0, trainer: {max_epochs: [25, 100, 300]}}
