_target_: fewlabel.nn.callbacks.StopAtBest
monitor: val_loss
mode: null  # min or max; null is min, and only for a loss
patience: 10
