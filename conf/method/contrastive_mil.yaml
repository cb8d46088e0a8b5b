defaults:
  - /encoder@encoder: normalised
  - /aggregator@aggregator: witnesses
  - /objective@objectives.contrast: contrast
  - /objective@objectives.region: region
  - /objective@objectives.label: label
  - /objective@objectives.consistency: consistency
  - /recipe@recipes.features: features
  - /recipe@recipes.grey: grey
  - /recipe@recipes.colour: colour
  - _self_

_target_: fewlabel.mil.learner.BagLearner
role: bags
unlabelled: auto
recipes:  # two views must differ by more than the usual augmentation makes them, or there is nothing to learn
  features: {augmentation: swap, learning_rate: 1.0e-3, weight_decay: 1.0e-4}
  grey: {augmentation: warp}
  colour: {augmentation: warped_tissue, learning_rate: 1.0e-3, weight_decay: 1.0e-4}
