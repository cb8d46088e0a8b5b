# @package _global_
# ssMILVAE against AD-MIL on colon cancer: 10 folds x 5 repeats of 100 epochs.
# The paper's 22, 92 and 162 bags count each image twice. Here a bag is an image.
hydra:
  sweeper:
    params:
      dataset: colon_cancer
      method: ssmilvae,ad_mil,ssmilvae_published
      protocol.labels: 11,22,46,81

# Validation chooses among three settings for each method: AD-MIL has no alpha, and gets its own number of steps.
per_method:
  ssmilvae_published: {augment: 1.0, alpha: [1, 10, 100]}
  ssmilvae: {schedule: paper, alpha: [300, 1000, 3000]}
  ad_mil: {trainer: {max_epochs: [25, 100, 300]}}
