"""Models that users keep: fitting on everything, saving, loading and predicting."""
