"""Datasets in memory, and their schema. Reads no file."""
