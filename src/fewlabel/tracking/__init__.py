"""Mirrors the store to Weights & Biases."""
