# The paper's equation 10 over all bags in every epoch, one labelled bag a step, with nothing added to it.
defaults:
  - ssmilvae
  - _self_

objectives:
  bound:
    schedule: joint
scheduler: constant
augment: 0
max_instances: 100000
