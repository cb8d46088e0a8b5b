"""One round of the labelling loop: which cases to label, and why."""

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.hashing import derive_seed
from fewlabel.data.dataset import Dataset
from fewlabel.data.grouping import one_a_subject
from fewlabel.data.picks import CHECK, TEACH, Picks
from fewlabel.labelling.selector import Pool
from fewlabel.outcomes.base import UNLABELED
from fewlabel.stats.settling import LEAST_TO_SETTLE, HeadToHead

# Subjects whose labels may score a model, in all and of each known class. Until there are so many, half of a round
# is for them.
ENOUGH_CHECKS, CHECKS_A_CLASS = 30, 3
RANKED_BY_THE_RULE = 30


def standing_picks(dataset: Dataset) -> Picks:
    """Return the picks so far, without a last round of which nothing was labelled. A new one takes its place."""
    picks = dataset.picks or Picks.none(len(dataset.y))
    last = picks.rounds[dataset.y != UNLABELED].max(initial=0)
    return picks.take(np.where(picks.rounds > last, -1, np.arange(len(dataset.y))))


def next_round(dataset: Dataset, n: int, n_check: int | None, seed: int) -> tuple[np.ndarray, list[str]]:
    """Return the positions of up to `n` cases, one a subject, and their kinds. Skipped picks are not asked again."""
    picks, labelled, allowed = standing_picks(dataset), dataset.y != UNLABELED, _open_cases(dataset)
    pool = Pool.of(dataset.examples, dataset.subjects)
    n_check = min(_checks_wanted(dataset, pool.subjects), n // 2) if n_check is None else n_check
    rng = np.random.default_rng(derive_seed("check", seed, int(picks.rounds.max())))
    checks = one_a_subject(rng.permutation(np.flatnonzero(allowed)), pool.subjects)[:n_check]
    allowed &= ~np.isin(pool.subjects, pool.subjects[checks])
    taken = labelled | np.isin(np.arange(len(labelled)), checks)
    teach = pool.round(n - len(checks), dataset.y, taken, allowed, pool.worth(dataset.y))
    return np.r_[teach, checks].astype(int), [TEACH] * len(teach) + [CHECK] * len(checks)


def settling_round(dataset: Dataset, n: int, called: dict[str, np.ndarray], seed: int) -> tuple[np.ndarray, HeadToHead]:
    """Draw up to `n` cases, one a subject, among those that two models have `called` differently."""
    allowed, (first, second) = _open_cases(dataset), called.values()
    subjects = dataset.ids if dataset.subjects is None else dataset.subjects
    if (of_new_subjects := allowed & ~np.isin(subjects, subjects[dataset.y != UNLABELED])).any():
        allowed = of_new_subjects
    disputed = np.flatnonzero(allowed & (first != second))
    if len(set(subjects[disputed])) < LEAST_TO_SETTLE:
        raise InputError(
            f"{' and '.join(called)} disagree on {len(disputed)} of {allowed.sum()} unlabelled cases, too few for any "
            f"labels to tell them apart. Their accuracies differ by {100 * len(disputed) / allowed.sum():.1f} points "
            "at most there, so take either."
        )
    rng = np.random.default_rng(derive_seed("settle", seed, int(standing_picks(dataset).rounds.max())))
    drawn = one_a_subject(rng.permutation(disputed), subjects)[:n]
    predictions = [classes[drawn].tolist() for classes in (first, second)]
    return drawn, HeadToHead(list(called), predictions, len(disputed) / int(allowed.sum()), [""] * len(drawn))


def ranking(dataset: Dataset) -> np.ndarray:
    """Return all the unlabelled cases: first those that a round would pick to teach, and then by their worth."""
    labelled = dataset.y != UNLABELED
    if labelled.all():
        return np.zeros(0, dtype=int)
    pool = Pool.of(dataset.examples, dataset.subjects)
    worth = pool.worth(dataset.y)
    first = pool.round(RANKED_BY_THE_RULE, dataset.y, labelled, ~labelled, worth)
    rest = np.setdiff1d(np.flatnonzero(~labelled), first)
    return np.r_[first, rest[np.argsort(-worth[rest], kind="stable")]]


def scoring_subjects(dataset: Dataset) -> np.ndarray:
    """Return for each class how many subjects have a label of it that may score a model."""
    subjects = dataset.ids if dataset.subjects is None else dataset.subjects
    return np.array([len(set(subjects[dataset.y_scored == code])) for code in range(len(dataset.classes))], dtype=int)


def _checks_wanted(dataset: Dataset, subjects: np.ndarray) -> int:
    """Return how many more cases drawn at random it should take, by each class's share of the checks so far.

    They are never looked for among the cases that seem to be of a class, since those would be its easy ones.
    """
    n_scored, of_class = len(set(subjects[dataset.y_scored != UNLABELED])), scoring_subjects(dataset)
    for_classes = (CHECKS_A_CLASS - of_class) * (n_scored + 1) / (of_class + 0.5)
    return int(np.ceil(for_classes.max(initial=max(ENOUGH_CHECKS - n_scored, 0))))


def _open_cases(dataset: Dataset) -> np.ndarray:
    allowed = (dataset.y == UNLABELED) & (standing_picks(dataset).kinds == "")
    if not allowed.any():
        raise InputError(f"Every case of {dataset.name} is labelled or was picked before, so there is none to suggest.")
    return allowed
