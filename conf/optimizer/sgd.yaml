_target_: torch.optim.SGD
_partial_: true
momentum: 0.9
nesterov: true
