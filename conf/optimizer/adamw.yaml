_target_: torch.optim.AdamW
_partial_: true
