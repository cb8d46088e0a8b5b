_target_: fewlabel.mil.encoders.Halving
first_channels: 16
most_channels: 128
last_side: 4
dense: [128]
usual_dropout: 0.0
