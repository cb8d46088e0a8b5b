_target_: torch.optim.lr_scheduler.ReduceLROnPlateau  # of val_loss, or without protocol.validation of the loss
_partial_: true
factor: 0.3
patience: 5
