"""Persistence and the topological labellers. NumPy in, NumPy out."""
