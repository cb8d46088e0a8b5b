"""Which of the cells on the same folds to use, and what to expect of it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.stats.assessment import Assessment
from fewlabel.stats.comparison import Paired
from fewlabel.stats.intervals import Estimate
from fewlabel.stats.noise import LEVEL, over_units

DRAWS = 4000


@dataclass(frozen=True)
class Answer:
    """The best of the cells that share their data and folds."""

    best: Assessment
    estimate: Estimate  # of the headline metric, for the model that `fit` trains
    optimism: float  # of its score, for its having been chosen. The estimate is corrected for it.
    not_beaten: list[Assessment]  # the others that are not clearly worse, best first
    n_cells: int  # that it was chosen among

    @property
    def metric(self) -> str:
        """The key of the metric that chose it."""
        return self.best.headline


def answers(assessments: Sequence[Assessment]) -> list[Answer]:
    """Return an answer for each dataset and protocol, from complete cells."""
    rivals = defaultdict(list)
    for one in assessments:
        if not one.cell.saw_hidden_labels:
            rivals[one.cell.pairing].append(one)
    found = map(choose, rivals.values())
    return sorted(found, key=lambda answer: (answer.best.cell.dataset, answer.best.cell.labels or np.inf))


def choose(rivals: Sequence[Assessment]) -> Answer:
    """Choose on the repeats that all have. Of equals, the one asked for last wins: a method before its twin."""
    key, repeats = rivals[0].headline, min(one.cell.repeats for one in rivals)
    shared = [_first_repeats(one, repeats) for one in rivals]
    merits = [round(one.metric(key).sign * one.mean(key), 10) for one in shared]
    best, *others = sorted(range(len(rivals)), key=lambda number: (merits[number], number), reverse=True)
    p_values = [Paired(shared[best].held_out, shared[other].held_out).compare(key).p_value for other in others]
    not_beaten = [rivals[other] for other, p_value in zip(others, p_values, strict=True) if p_value >= LEVEL]
    correction = optimism(shared, key) if others else 0.0
    return Answer(rivals[best], rivals[best].expected(key, correction), correction, not_beaten, len(rivals))


def optimism(rivals: Sequence[Assessment], key: str) -> float:
    """Return how far the best score overstates what choosing the best gives (after Tsamardinos et al., 2018).

    Their bootstrap chooses on the subjects that it draws, and scores on the rest. To first order, those two samples
    move all the scores by the same noise with opposite signs, so that noise is drawn from its covariance.
    """
    metric = rivals[0].metric(key)
    merits = metric.sign * np.array([one.mean(key) for one in rivals])
    moves = np.array([over_units(one.held_out.terms(metric), one.held_out.row_units[-1]).influence for one in rivals])
    moves *= np.sqrt([one.reuse(metric) for one in rivals])[:, None]
    rng, covariance = np.random.default_rng(0), moves @ moves.T
    half = rng.multivariate_normal(np.zeros(len(rivals)), covariance, DRAWS // 2, check_valid="ignore", method="eigh")
    noise = np.concatenate([half, -half])
    chosen = (merits + noise).argmax(axis=1)
    on_the_rest = (merits - noise)[np.arange(DRAWS), chosen].mean()
    return max(float(merits.max() - on_the_rest), 0.0)


def _first_repeats(assessment: Assessment, repeats: int) -> Assessment:
    if assessment.cell.repeats == repeats:
        return assessment
    return type(assessment)(assessment.result.of_repeats(set(range(repeats))))
