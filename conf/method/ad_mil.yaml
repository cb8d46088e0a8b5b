defaults:
  - /encoder@encoder: by_shape
  - /aggregator@aggregator: attention
  - /objective@objectives.label: label
  - /recipe@recipes.features: features
  - /recipe@recipes.grey: grey
  - /recipe@recipes.colour: colour
  - _self_

_target_: fewlabel.mil.learner.BagLearner
role: bags
unlabelled: auto  # used if an objective asks for them
learning_rate: null  # this and the next two come from the recipe for the kind of instance
weight_decay: null
max_instances: null
dropout: null  # the encoder's own
augment: 1.0  # strength; 0 turns it off
batch_size: null  # labelled bags a step: a twelfth of them, from 8 to 32
optimizer: null  # adam; or another of conf/optimizer/
scheduler: null  # linear_decay; or another of conf/scheduler/
