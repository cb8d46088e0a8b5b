defaults:
  - _self_
  - dataset: breast_cancer
  - method: supervised
  - classifier: svm_rbf
  - embedding: mean
  - tracker: wandb

prelabel: null  # a table method that labels bags before a multiple-instance method trains on them

protocol:
  folds: 10
  repeats: 5
  seed: 0
  labels: ${oc.select:dataset.budget,null}  # labelled examples a fold, validation included; null keeps all
  sampling: balanced  # or proportional, or chosen as `fewlabel suggest` would
  validation: 0.0  # the share of a fold's labels that a network validates on, and does not train on
  twins: true
  splits: null  # your own, in place of random folds: a table of ids and folds, or CLAM's split files
  overlap: refuse  # a patient on both sides of those; or drop from training, or allow
  holdout: null  # site leaves each site out in turn

trainer:  # Lightning's arguments, such as logger, callbacks, profiler and fast_dev_run; and keep_weights
  max_epochs: 100
  accelerator: auto
  precision: null  # bf16-mixed for images where the hardware has it, else 32

per_method: {}  # in a sweep, settings for one method alone: {ad_mil: {dropout: 0.2}}

out: runs/default
workers: null  # folds at a time; null uses every core that memory allows
repeats_per_job: null  # with a launcher, splits a cell's repeats over jobs
report: true
