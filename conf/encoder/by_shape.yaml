_target_: fewlabel.mil.encoders.ByShape
features: mlp
grey: mnist
colour: colon
other_images: conv  # those with a side outside this range
least_side: 20
most_side: 36
