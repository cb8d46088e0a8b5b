defaults:
  - /encoder@encoder: by_shape
  - /aggregator@aggregator: instance_scores
  - /objective@objectives.label: label
  - /objective@objectives.consistency: consistency
  - /recipe@recipes.features: features
  - /recipe@recipes.grey: grey
  - /recipe@recipes.colour: colour
  - _self_

_target_: fewlabel.mil.learner.BagLearner
role: bags
unlabelled: auto
