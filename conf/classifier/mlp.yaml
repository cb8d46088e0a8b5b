_target_: fewlabel.tabular.mlp.MLP
width: 64
depth: 2
learning_rate: 3.0e-3
weight_decay: 1.0e-3
for_outcome:
  number: &counterpart
    _target_: fewlabel.tabular.mlp.ScoreMLP
    width: 64
    depth: 2
    learning_rate: 3.0e-3
    weight_decay: 1.0e-2
  survival: *counterpart
