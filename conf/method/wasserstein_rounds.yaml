_target_: fewlabel.topology.rounds.GrowingLabeler
distance: wasserstein
threshold: 0.7
rounds: 10
growth: 0.07  # the share of the unlabelled points that may join in a round
engine: fast
