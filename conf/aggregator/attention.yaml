_target_: fewlabel.mil.aggregators.Attention
_partial_: true
pooling: gated  # or attention, mean, max
attention_width: 128
head_width: null  # a hidden layer before the logits
