_target_: fewlabel.mil.baselines.dsmil.DSMIL
_partial_: true
attention_width: 128
