# As the slides define it.
_target_: fewlabel.topology.labelers.ConnectivityLabeler
radius: connected
rule: least
engine: fast
