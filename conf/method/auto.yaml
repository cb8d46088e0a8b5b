defaults:
  - ad_mil@bags.network
  - contrastive_mil@bags.image_network
  - contrastive_mil@bag_scores.image_network
  - /embedding@bags.features.prototypes: prototypes
  - _self_

role: by_kind
table:
  _target_: fewlabel.tabular.auto.AutoRows
  role: rows
embeddings:  # of images and text
  _target_: fewlabel.tabular.auto_embeddings.AutoEmbeddings
  role: rows
bags:
  _target_: fewlabel.methods.auto.AutoBags
  role: bags
  features:
    _target_: fewlabel.tabular.feature_bags.FeatureBlend
    rows:
      _target_: fewlabel.tabular.feature_bags.ShapedProcesses
    trees:
      _target_: fewlabel.tabular.feature_bags.InstanceTrees
    rows_share: 0.1
  even_at: 6  # labels a class at which the two networks count equally, where images are blended
scores:  # a number or survival, from rows, images or text
  _target_: fewlabel.tabular.auto_scores.AutoScores
  role: rows
bag_scores:  # and from bags
  _target_: fewlabel.methods.auto.AutoBagScores
  role: bags
  rows:
    _target_: fewlabel.tabular.auto_scores.AutoScores
