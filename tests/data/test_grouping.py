"""Merging groups."""

import numpy as np

from fewlabel.data.grouping import merge_groups


def test_merged_groups_follow_chains():
    groupings = [np.array(list("aabcde")), np.array([0, 1, 1, 2, 3, 4]), np.array(list("uvwwxy"))]
    assert list(merge_groups(*groupings)) == list("aaaade")
