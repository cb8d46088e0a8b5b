# @package _global_
# Ten labelled bags of scikit-learn's digits. ssMILVAE is on its short schedule, and the label-free stage of
# contrastive_mil is shortened.
hydra:
  sweeper:
    params:
      dataset: digit_bags
      method: ad_mil,ssmilvae,contrastive_mil

per_method:
  contrastive_mil: {contrast_steps: 8}

protocol:
  labels: 10
  folds: 5
  repeats: 1
