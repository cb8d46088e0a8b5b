_target_: fewlabel.mil.baselines.clam.CLAM
_partial_: true
attention_width: 128
k: 8  # instances at each end of the attention
instance_weight: 0.43
subtyping: null  # true if the classes exclude each other; null takes that from there being more than two
