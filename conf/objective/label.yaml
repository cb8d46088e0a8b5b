_target_: fewlabel.mil.objectives.label.LabelLoss
_partial_: true
