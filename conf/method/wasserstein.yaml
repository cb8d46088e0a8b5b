_target_: fewlabel.topology.labelers.TopologicalLabeler
distance: wasserstein
threshold: null  # abstain if d2 / (d1 + d2) is below this
max_distance: null  # abstain if every distance is above this
engine: fast  # or ripser or gudhi, which also serve other dimensions and orders
dimension: 0
order: 1
ground_norm: 2  # as persim; the slides define it with inf
