_target_: fewlabel.tabular.propagation.LabelPropagation
n_neighbors: 10
