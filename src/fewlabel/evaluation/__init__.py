"""Splits, the fold runner, metrics, the result store and statistics."""
