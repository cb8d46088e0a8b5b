_target_: pytorch_lightning.loggers.CSVLogger
_partial_: true  # each fold gives its folder
name: csv
