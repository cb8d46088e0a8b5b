_target_: fewlabel.mil.encoders.Layers
convs: [[20, 5, 0], [50, 5, 0]]  # channels, kernel, padding
dense: [500]
usual_dropout: 0.0
