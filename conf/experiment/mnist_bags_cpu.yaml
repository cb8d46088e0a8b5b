# @package _global_
# ssMILVAE against AD-MIL for two cores: the short schedule, one repeat, three budgets and the default alpha.
hydra:
  sweeper:
    params:
      dataset: mnist_bags
      method: ssmilvae,ad_mil
      protocol.labels: 20,50,100

protocol:
  repeats: 1
