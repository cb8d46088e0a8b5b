_target_: fewlabel.mil.encoders.Layers
convs: [[36, 4, 0], [48, 3, 0]]  # channels, kernel, padding
dense: [512, 512]
usual_dropout: 0.5
