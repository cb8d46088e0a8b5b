# @package _global_
# Ten labelled bags of scikit-learn's digits, with a shortened label-free stage.
hydra:
  sweeper:
    params:
      dataset: digit_bags
      method: ad_mil,contrastive_mil

per_method:
  contrastive_mil: {contrast_steps: 8}

protocol:
  labels: 10
  repeats: 1
