stop:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: val_loss
  patience: 10
best:  # whose weights then predict
  _target_: pytorch_lightning.callbacks.ModelCheckpoint
  monitor: val_loss
  save_weights_only: true
