defaults:
  - ad_mil@bags.network
  - contrastive_mil@bags.image_network
  - _self_

role: by_kind
table:
  _target_: fewlabel.tabular.auto.AutoRows
  role: rows
bags:
  _target_: fewlabel.methods.auto.AutoBags
  role: bags
  rows:
    _target_: fewlabel.tabular.auto.AutoRows
  network_share: 0.4  # of a blend
