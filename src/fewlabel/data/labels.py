"""How labels are coded in memory: classes are 0, 1, ..., and of two classes the positive one is 1."""

UNLABELED = -1
