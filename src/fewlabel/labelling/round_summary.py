"""The sentences in which `suggest` says what it picked, and why."""

from collections import Counter

import numpy as np

from fewlabel.core.wording import counted, some
from fewlabel.data.dataset import Dataset
from fewlabel.data.picks import CHECK, SETTLE, TEACH
from fewlabel.labelling.rounds import Round
from fewlabel.labelling.selector import LABELS_FOR_A_STUDY, lacking_labels
from fewlabel.labelling.suggestion import CHECKS_A_STRATUM, scoring_subjects

PURPOSES = {
    TEACH: "to teach the model",
    CHECK: "drawn at random, to check it",
    SETTLE: "drawn where two models disagree",
}
MAX_NAMED = 50


def round_summary(dataset: Dataset, picked: Round, positions: np.ndarray, n: int, n_check: int | None) -> list[str]:
    """Describe a round, whose cases are at `positions`. `n` and `n_check` are the numbers that were asked for."""
    details = []
    for kind, count in Counter(picked.kinds).items():
        of_kind = np.sort(positions[np.array(picked.kinds) == kind])
        details.append(f"{count} {PURPOSES[kind]}: {some(dataset.ids[of_kind], MAX_NAMED)}")
    if dataset.kind == "table" and not dataset.reading.id:
        details.append("These are numbers of rows, from 1 for the first below the header.")
    if len(positions) < n:
        details.append("No more are left." if dataset.subjects is None else "No more are left, at one a subject.")
    outcome = dataset.outcome
    names, noun = np.array(outcome.stratum_names), outcome.stratum_noun
    lacking = names[np.flatnonzero(lacking_labels(outcome.strata(dataset.y)))]
    if len(lacking) and outcome.least_per_stratum:
        details.append(f"A study needs {LABELS_FOR_A_STUDY} labels of each {noun}, and has fewer of {some(lacking)}.")
    unchecked = names[scoring_subjects(dataset) < CHECKS_A_STRATUM]
    if CHECK in picked.kinds and n_check is None and outcome.is_discrete and len(unchecked):
        details.append(f"Checks go on until each {noun} has {CHECKS_A_STRATUM}. Fewer so far: {some(unchecked)}.")
    if rivals := picked.head_to_head:
        details.append(f"{' and '.join(rivals.names)} disagree on {rivals.disagreement:.1%} of the unlabelled cases.")
    headline = f"Round {picked.number}: label {counted(len(positions), 'case')} (pick_round {picked.number})."
    return [headline, *(f"  {detail}" for detail in details)]
