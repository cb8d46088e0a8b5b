"""Cross-validation: plans, splits, workers and the store of records."""
