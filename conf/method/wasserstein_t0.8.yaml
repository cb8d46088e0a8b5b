defaults:
  - wasserstein
  - _self_

threshold: 0.8
