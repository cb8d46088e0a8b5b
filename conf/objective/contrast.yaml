_target_: fewlabel.mil.objectives.contrast.Contrast
_partial_: true
contrast_steps: 20  # in each of trainer.max_epochs
contrast_rate: 1.0e-2
temperature: 0.5
pairs: 128
neighbours: 8
code_width: 32
most_instances: 8000  # of more, a sample is taken
