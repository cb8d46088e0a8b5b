"""Two models can differ only where they disagree. How often they do needs no label, and labels there settle it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewlabel.core.spelling import exact_key
from fewlabel.records.schema import POOL_PREDICTIONS, FoldRecord
from fewlabel.stats.comparison import verdict_word
from fewlabel.stats.noise import LEVEL

NEGLIGIBLE = 0.03  # a share of disagreements that is not worth settling
SETTLE_LABELS = 30
LEAST_TO_SETTLE = 6  # a sign test on fewer is never significant


def disagreement(first: Sequence[FoldRecord], second: Sequence[FoldRecord]) -> float | None:
    """Return the share of the unlabelled cases that two cells of one pairing call differently, if both recorded it."""
    pairs = [
        (a.evidence.get(POOL_PREDICTIONS), b.evidence.get(POOL_PREDICTIONS)) for a, b in zip(first, second, strict=True)
    ]
    shares = [np.mean(ours != theirs) for ours, theirs in pairs if ours is not None and theirs is not None]
    return float(np.mean(shares)) if shares else None


class SignTest(NamedTuple):
    """Which of two models was right more often, where they disagreed."""

    n_labelled: int
    wins: int  # cases that only the first model called rightly
    losses: int
    gain: float  # in accuracy, on the cases that were unlabelled at the draw
    low: float
    high: float
    p_value: float

    @property
    def word(self) -> str:
        """The verdict on the first model."""
        return verdict_word(self.gain, self.p_value)


@dataclass(frozen=True)
class HeadToHead:
    """Two models' predictions for a random draw of their disagreements, as they were then."""

    names: list[str]
    predictions: list[list[str]]  # of each model
    disagreement: float  # the share of the unlabelled cases from which these were drawn
    labels: list[str]  # as last seen; blank where there is none yet

    def swapped(self) -> "HeadToHead":
        """Return the same with the second model first."""
        return HeadToHead(self.names[::-1], self.predictions[::-1], self.disagreement, self.labels)

    def sign_test(self) -> SignTest | None:
        """Return a sign test with Clopper and Pearson's interval, once either model was right in some case."""
        from scipy.stats import binomtest

        n_labelled = np.count_nonzero(np.array(self.labels) != "")
        truth = np.array(list(map(exact_key, self.labels)))  # since a saved table may spell the class 1 as 1.0
        wins, losses = (int(np.sum(np.array(list(map(exact_key, said))) == truth)) for said in self.predictions)
        if not wins + losses:
            return None
        test, reach = binomtest(wins, wins + losses), self.disagreement * (wins + losses) / n_labelled
        gain, low, high = (float(reach * (2 * share - 1)) for share in (test.statistic, *test.proportion_ci(1 - LEVEL)))
        return SignTest(int(n_labelled), wins, losses, gain, low, high, float(test.pvalue))
