import pytest
from scipy import stats

from fewlabel.stats.settling import HeadToHead


def test_equal_models_are_settled_wrongly_at_most_one_time_in_twenty():
    outcomes = [
        HeadToHead(["a", "b"], [["x"] * 30, ["y"] * 30], 0.1, ["x"] * k + ["y"] * (30 - k)).sign_test()
        for k in range(31)
    ]
    assert 0.04 < sum(stats.binom.pmf(k, 30, 0.5) for k, one in enumerate(outcomes) if one.word != "unclear") <= 0.05
    assert (outcomes[24].word, outcomes[24].gain) == ("helps", pytest.approx(0.1 * (24 - 6) / 30))


def test_labels_that_were_saved_with_a_decimal_point_still_count():
    found = HeadToHead(["a", "b"], [["1", "0", "1"], ["0", "1", "0"]], 0.1, ["1.0", "0.0", "0.0"]).sign_test()
    assert (found.wins, found.losses) == (2, 1)
