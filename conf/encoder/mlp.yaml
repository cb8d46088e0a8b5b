# mlp, mnist and colon are the encoders of Ilse, Tomczak and Welling.
_target_: fewlabel.mil.encoders.Layers
convs: []
dense: [256, 128, 64]
usual_dropout: 0.2
