_target_: fewlabel.mil.aggregators.Witnesses
_partial_: true
