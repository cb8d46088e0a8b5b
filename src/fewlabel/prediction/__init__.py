"""The files that `predict` writes: predictions, attention and heatmaps."""
