"""The score of guessing the label from the site alone."""

import numpy as np
import pandas as pd
import pytest

from fewlabel.data.site_effect import held_out_score


@pytest.mark.parametrize("seed", range(5))
def test_held_out_score_is_that_of_leaving_each_subject_out(seed):
    rng = np.random.default_rng(seed)
    site, y = rng.integers(12, size=40), np.arange(40) % 5 % 3
    credit = []
    for case in range(40):
        others = np.arange(40) != case
        shares = np.array([np.mean(site[others & (y == label)] == site[case]) for label in range(3)])
        credit.append((shares[y[case]] == shares.max()) / np.sum(shares == shares.max()))
    expected = pd.Series(credit).groupby(y).mean().mean()
    assert held_out_score(pd.crosstab(site, y).to_numpy()) == pytest.approx(expected)
