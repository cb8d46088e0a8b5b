"""From names and overrides to datasets and methods. The only package that knows Hydra."""
