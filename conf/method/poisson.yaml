_target_: fewlabel.tabular.propagation.PoissonLabeler
n_neighbors: 10
