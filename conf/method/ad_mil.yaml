_target_: fewlabel.mil.ad_mil.AttentionMIL
unlabelled: ignored
pooling: gated  # or attention, mean, max
role: bags
encoder: null  # mnist, colon, conv or mlp; like every null here, it follows the shape of the instances
learning_rate: null
weight_decay: null
dropout: null
max_instances: null  # sampled from a bag in each training step
augment: 1.0  # strength; 0 turns it off
batch_size: null  # labelled bags a step: a twelfth of them, from 8 to 32
trainer: ${trainer}
