defaults:
  - /encoder@encoder: by_shape
  - /objective@objectives.bound: bound
  - /recipe@recipes.features: features
  - /recipe@recipes.grey: grey
  - /recipe@recipes.colour: colour
  - _self_

_target_: fewlabel.mil.vae_embedding.VAEEmbedding
objectives:
  bound:
    alpha: 1.0  # there is no label to weigh it against
