"""Readers and built-in sets. Knows no method."""
