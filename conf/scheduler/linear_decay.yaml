_target_: fewlabel.nn.schedules.LinearDecay
_partial_: true  # the learner gives the optimiser and the number of epochs
