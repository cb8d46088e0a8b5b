augmentation: noise
learning_rate: 3.0e-4
weight_decay: 5.0e-3
max_instances: 512  # drawn from a bag in each step
instance_drop: 0.1  # the share of a bag that is left out in each step
max_deviations: 8.0  # a feature that barely varied in training must not swamp a test bag
likelihood: gaussian
alpha: 100.0  # the bound sums over every feature or pixel, and would swamp a single label
