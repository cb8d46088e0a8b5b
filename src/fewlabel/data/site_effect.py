"""Whether the site alone predicts the label, in which case a model can score well by recognising the site.

A class here is a stratum of the outcome.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import random_table

from fewlabel.core.messages import Message, Settings
from fewlabel.data.dataset import Dataset

SHUFFLES = 999
FALSE_ALARMS = 0.01
LEAST_LEAD = 0.05  # over chance, in balanced accuracy: with thousands of labels a smaller one is sure, and harmless


def with_site_notes(dataset: Dataset) -> Dataset:
    """Return the dataset with a note on its cases of no known site, and a warning if site predicts the label."""
    if dataset.sites is None:
        return dataset
    notes = list(dataset.notes)
    if n_unknown := np.count_nonzero(dataset.sites == ""):
        notes.append(f"{n_unknown} cases have no known site.")
    counts = _subjects_by_site_and_class(dataset, dataset.sites)
    if predicts_the_label(counts):
        finding = (
            f"Site alone predicts the label: {held_out_score(counts):.0%} balanced accuracy on held-out subjects, "
            f"where chance is {1 / counts.shape[1]:.0%}. A model may learn the site and fail at a new one, which "
        )
        notes.append(Message(finding, "only ", Settings({"protocol.holdout": "site"}), " can show."))
    return replace(dataset, notes=tuple(notes))


def predicts_the_label(counts: np.ndarray) -> bool:
    """Tell whether `held_out_score` is well above chance, and above nearly all those of shuffled labels."""
    if min(counts.shape) < 2 or (score := held_out_score(counts)) < 1 / counts.shape[1] + LEAST_LEAD:
        return False
    shuffled = random_table(counts.sum(axis=1), counts.sum(axis=0), seed=0)
    as_good = sum(held_out_score(shuffled.rvs()) >= score - 1e-12 for _ in range(SHUFFLES))
    return (as_good + 1) / (SHUFFLES + 1) <= FALSE_ALARMS


def held_out_score(counts: np.ndarray) -> float:
    """Return the balanced accuracy of guessing each subject's class from the other subjects of its site.

    `counts` is (sites, classes), with two subjects or more in each class. The guess is the class of which the site
    holds the greatest share, and a tie is drawn by lot.

    >>> held_out_score(np.array([[5, 0], [0, 5]])), held_out_score(np.array([[1, 0], [1, 0], [0, 1], [0, 1]]))
    (1.0, 0.5)
    """
    sizes = counts.sum(axis=0)
    sites, classes = np.nonzero(counts)
    cells = np.arange(len(sites))
    shares = (counts / sizes)[sites]
    shares[cells, classes] = (counts[sites, classes] - 1) / (sizes[classes] - 1)
    are_best = shares == shares.max(axis=1, keepdims=True)
    right = np.where(are_best[cells, classes], counts[sites, classes] / are_best.sum(axis=1), 0)
    return float((np.bincount(classes, right) / sizes).mean())


def _subjects_by_site_and_class(dataset: Dataset, sites: np.ndarray) -> np.ndarray:
    """Count one labelled case of each subject, drawn at random, since a subject's cases share their site and label."""
    subjects = dataset.ids if dataset.groups is None else dataset.groups
    cases = pd.DataFrame({"subject": subjects, "site": sites, "y": dataset.outcome.strata(dataset.y)})
    drawn = cases[dataset.labelled & (sites != "")].sample(frac=1, random_state=0).drop_duplicates("subject")
    drawn = drawn[drawn.y.duplicated(keep=False)]
    return drawn.groupby(["site", "y"]).size().unstack(fill_value=0).to_numpy()
