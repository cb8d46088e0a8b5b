"""Frozen pretrained networks that turn images and texts into vectors, and the embedding that caches those."""
