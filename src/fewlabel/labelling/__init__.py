"""Choosing the cases to label next, and keeping those that a model chose out of its scores."""
