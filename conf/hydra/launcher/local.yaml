# submitit's local executor starts every job at once, so it is for trying a cluster sweep on a few cells.
defaults:
  - submitit_local

timeout_min: 1440
