_target_: fewlabel.mil.baselines.acmil.ACMIL
_partial_: true
attention_width: 128
branches: 5
k: 10  # the most attended instances, which training may hide
masking: 0.6
