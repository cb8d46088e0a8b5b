defaults:
  - _self_
  - dataset: breast_cancer
  - method: supervised
  - classifier: svm_rbf
  - embedding: mean
  - tracker: wandb

prelabel: null  # a table method that labels bags before a multiple-instance method trains on them

protocol:
  folds: 10  # parts into which the cases are cut; each is tested in turn
  repeats: 5  # times that the cases are cut anew
  seed: 0  # the random seed of the folds, the labels and the methods
  labels: ${oc.select:dataset.budget,null}  # labels that a method gets in a fold, validation included; null keeps all
  sampling: balanced  # how those are drawn: balanced over the classes, proportional, or chosen as by `suggest`
  validation: 0.0  # the share of a fold's labels that a network validates on, up to 0.5
  twins: true  # also run each method without unlabelled data
  splits: null  # your own folds: a table of ids and folds, or CLAM's split files
  overlap: refuse  # what to do about a patient on both sides of those: refuse, drop from training, or allow
  holdout: null  # site leaves each site out in turn

trainer:  # Lightning's arguments, such as logger, callbacks, profiler and fast_dev_run; and keep_weights
  max_epochs: 100  # passes over the labels
  accelerator: auto  # an NVIDIA GPU if there is one; or gpu, or cpu
  precision: null  # 32, 64, bf16-mixed or 16-mixed; null is bf16-mixed for images where the hardware has it, else 32

per_method: {}  # in a sweep, settings for one method alone: {ad_mil: {dropout: 0.2}}

by: null  # columns in whose subgroups methods are also scored, such as [sex,unfamiliar]
out: runs/default  # the study's folder
workers: null  # folds at a time; null uses every core that memory allows
repeats_per_job: null  # with a launcher, splits a configuration's repeats over jobs
report: true  # write the HTML report
