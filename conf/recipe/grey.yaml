augmentation: affine
learning_rate: 1.0e-3
weight_decay: 1.0e-4
max_instances: 256
instance_drop: 0.0
likelihood: bernoulli
alpha: 100.0
