defaults:
  - bottleneck
  - _self_

threshold: 0.2
