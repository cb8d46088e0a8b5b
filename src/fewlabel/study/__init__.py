"""Cross-validation: planning the folds, and running them."""
