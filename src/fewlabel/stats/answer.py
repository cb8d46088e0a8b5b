"""Which of the cells on the same folds to use, and what to expect of it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewlabel.stats.assessment import Assessment
from fewlabel.stats.comparison import Paired
from fewlabel.stats.intervals import Estimate
from fewlabel.stats.noise import LEVEL, over_units

DRAWS = 4000


@dataclass(frozen=True)
class Answer:
    best: Assessment
    estimate: Estimate  # of the headline metric, for the model that `fit` trains
    optimism: float  # of its score, for its having been chosen. The estimate is corrected for it.
    as_good: list[Assessment]  # that cannot be told from it, best first
    n_cells: int  # that it was chosen among

    @property
    def metric(self) -> str:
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
    metric, repeats = rivals[0].headline, min(one.cell.repeats for one in rivals)
    shared = [_first_repeats(one, repeats) for one in rivals]
    order = sorted(range(len(rivals)), key=lambda number: (-round(shared[number].mean(metric), 10), -number))
    best, *others = order
    p_values = [Paired(shared[best].held_out, shared[other].held_out).compare(metric).p_value for other in others]
    as_good = [rivals[other] for other, p in zip(others, p_values, strict=True) if p >= LEVEL]
    lowered_by = optimism(shared, metric) if others else 0.0
    return Answer(rivals[best], rivals[best].expected(metric, lowered_by), lowered_by, as_good, len(rivals))


def optimism(rivals: Sequence[Assessment], metric: str) -> float:
    """Return how far the best score overstates what choosing the best gives (after Tsamardinos et al., 2018).

    Their bootstrap chooses on the subjects that it draws, and scores on the rest. To first order, those two samples
    move all the scores by the same noise with opposite signs, so that noise is drawn from its covariance.
    """
    scores = np.array([one.mean(metric) for one in rivals])
    moves = np.array([over_units(one.held_out.terms(metric), one.held_out.row_units[-1]).influence for one in rivals])
    moves *= np.sqrt([one.reuse(metric) for one in rivals])[:, None]
    half = np.random.default_rng(0).multivariate_normal(
        0 * scores, moves @ moves.T, DRAWS // 2, "ignore", method="eigh"
    )
    noise = np.concatenate([half, -half])
    chosen = (scores + noise).argmax(axis=1)
    return float(np.clip(scores.max() - (scores - noise)[np.arange(DRAWS), chosen].mean(), 0, scores.max()))


def _first_repeats(assessment: Assessment, repeats: int) -> Assessment:
    result = assessment.result
    if result.cell.repeats == repeats:
        return assessment
    return Assessment(replace(result, records=[record for record in result.records if record.repeat < repeats]))
