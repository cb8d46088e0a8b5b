"""Comparing new cases with a model's training cases: which are unfamiliar, and which it has seen."""
