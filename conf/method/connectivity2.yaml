# As the authors' package computes it.
_target_: fewlabel.topology.labelers.ConnectivityLabeler
radius: diameter
rule: least
engine: fast
