"""One round of the labelling loop: which cases to label, and why."""

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.hashing import derive_seed
from fewlabel.data.dataset import Dataset
from fewlabel.data.grouping import one_a_subject
from fewlabel.data.picks import CHECK, TEACH, Picks
from fewlabel.labelling.selector import Pool
from fewlabel.parts.base import FrozenEmbedding
from fewlabel.stats.settling import LEAST_TO_SETTLE, HeadToHead

# Subjects whose labels may score a model, in all and of each known stratum. Until there are so many, half of a round
# is for them.
ENOUGH_CHECKS, CHECKS_A_STRATUM = 30, 3
RANKED_BY_HERDING = 30


def standing_picks(dataset: Dataset) -> Picks:
    """Return the picks so far, without a last round of which nothing was labelled. A new one takes its place."""
    picks = dataset.picks or Picks.none(len(dataset.y))
    last = picks.rounds[dataset.labelled].max(initial=0)
    return picks.take(np.where(picks.rounds > last, -1, np.arange(len(dataset.y))))


def next_round(
    dataset: Dataset, n: int, n_check: int | None, seed: int, embedding: FrozenEmbedding | None = None
) -> tuple[np.ndarray, list[str]]:
    """Return the positions of up to `n` cases, one a subject, and their kinds. Skipped picks are not asked again."""
    allowed = _open_cases(dataset)
    pool = Pool.of(dataset.examples, dataset.subjects, embedding)
    if n_check is None:
        n_check = min(_checks_wanted(dataset), n // 2)
    checks = _drawn(dataset, allowed, "check", seed)[:n_check]
    allowed &= ~np.isin(pool.subjects, pool.subjects[checks])
    taken = dataset.labelled | np.isin(np.arange(len(allowed)), checks)
    strata = dataset.outcome.strata(dataset.y)
    teach = pool.pick(n - len(checks), strata, taken, allowed, pool.uncertainty_weights(strata))
    return np.r_[teach, checks].astype(int), [TEACH] * len(teach) + [CHECK] * len(checks)


def settling_round(dataset: Dataset, n: int, called: dict[str, np.ndarray], seed: int) -> tuple[np.ndarray, HeadToHead]:
    """Draw up to `n` cases, one a subject, among those that two models have `called` differently."""
    first, second = called.values()
    allowed, subjects = _open_cases(dataset), _subjects(dataset)
    of_new_subjects = allowed & ~np.isin(subjects, subjects[dataset.labelled])
    if of_new_subjects.any():
        allowed = of_new_subjects
    disputed = allowed & (first != second)
    share = int(disputed.sum()) / int(allowed.sum())
    if len(set(subjects[disputed])) < LEAST_TO_SETTLE:
        raise InputError(
            f"Trained on all the labels, {' and '.join(called)} disagree on {disputed.sum()} of {allowed.sum()} "
            "unlabelled cases, too few for any labels to tell them apart. Their accuracies differ by "
            f"{100 * share:.1f} points at most there, so take either."
        )
    drawn = _drawn(dataset, disputed, "settle", seed)[:n]
    predictions = [first[drawn].tolist(), second[drawn].tolist()]
    return drawn, HeadToHead(list(called), predictions, share, [""] * len(drawn))


def ranking(dataset: Dataset, embedding: FrozenEmbedding | None = None) -> np.ndarray:
    """Return all the unlabelled cases: first those that a round would pick to teach, and then the most uncertain."""
    labelled = dataset.labelled
    if labelled.all():
        return np.zeros(0, dtype=int)
    pool = Pool.of(dataset.examples, dataset.subjects, embedding)
    strata = dataset.outcome.strata(dataset.y)
    weights = pool.uncertainty_weights(strata)
    first = pool.pick(RANKED_BY_HERDING, strata, labelled, ~labelled, weights)
    rest = np.setdiff1d(np.flatnonzero(~labelled), first)
    return np.r_[first, rest[np.argsort(-weights[rest], kind="stable")]]


def scoring_subjects(dataset: Dataset) -> np.ndarray:
    """Return for each stratum how many subjects have a label in it that may score a model."""
    subjects, strata = _subjects(dataset), dataset.outcome.strata(dataset.y_scored)
    return np.array([len(set(subjects[strata == one])) for one in range(len(dataset.outcome.stratum_names))], dtype=int)


def _checks_wanted(dataset: Dataset) -> int:
    """Return how many more cases drawn at random it should take, by each stratum's share of the checks so far.

    They are never looked for among the cases that seem to be of a stratum, since those would be its easy ones.
    """
    n_scored = len(set(_subjects(dataset)[dataset.scorable]))
    in_strata = scoring_subjects(dataset)
    for_strata = (CHECKS_A_STRATUM - in_strata) * (n_scored + 1) / (in_strata + 0.5)
    return int(np.ceil(for_strata.max(initial=max(ENOUGH_CHECKS - n_scored, 0))))


def _drawn(dataset: Dataset, marks: np.ndarray, purpose: str, seed: int) -> np.ndarray:
    """Return one of the marked cases of each subject, in a random order that is new in each round."""
    rng = np.random.default_rng(derive_seed(purpose, seed, int(standing_picks(dataset).rounds.max())))
    return one_a_subject(rng.permutation(np.flatnonzero(marks)), _subjects(dataset))


def _subjects(dataset: Dataset) -> np.ndarray:
    return dataset.ids if dataset.subjects is None else dataset.subjects


def _open_cases(dataset: Dataset) -> np.ndarray:
    allowed = ~dataset.labelled & (standing_picks(dataset).kinds == "")
    if not allowed.any():
        raise InputError(f"Every case of {dataset.name} is labelled or was picked before, so there is none to suggest.")
    return allowed
