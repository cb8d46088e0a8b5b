augmentation: tissue
learning_rate: 5.0e-4
weight_decay: 5.0e-4
max_instances: 32
instance_drop: 0.0
likelihood: logistic
alpha: 1000.0
