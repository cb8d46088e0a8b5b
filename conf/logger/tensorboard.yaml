_target_: pytorch_lightning.loggers.TensorBoardLogger
_partial_: true  # each fold gives its folder
name: tensorboard
default_hp_metric: false
