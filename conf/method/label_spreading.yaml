_target_: fewlabel.tabular.propagation.LabelSpreading
n_neighbors: 10
alpha: 0.9
