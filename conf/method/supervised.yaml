# The classifier on the given labels alone: the twin of every pseudo-labeller.
role: classifier
unlabelled: ignored
