role: by_kind
table:
  _target_: fewlabel.tabular.auto.AutoRows
  role: rows
bags:
  _target_: fewlabel.mil.auto.AutoBags
  role: bags
  trainer: ${trainer}
