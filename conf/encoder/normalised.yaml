# Small and batch-normalised, so that a label-free stage of thousands of steps takes seconds.
_target_: fewlabel.mil.encoders.Normalised
first_channels: 16
most_channels: 128
last_side: 4
feature_width: 256
width: 128
