_target_: torch.optim.Adam
_partial_: true  # the learner gives the weights, method.learning_rate and method.weight_decay
