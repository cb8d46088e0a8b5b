_target_: fewlabel.mil.baselines.transmil.TransMIL
_partial_: true
heads: 8
