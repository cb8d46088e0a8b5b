"""Noticing that the cases that score a model differ from the unlabelled ones, on which it will be used."""

import numpy as np

from fewlabel.core.messages import Message, Phrase
from fewlabel.core.wording import some
from fewlabel.data.dataset import Dataset
from fewlabel.data.describe import is_quick_to_read
from fewlabel.data.examples import Table
from fewlabel.data.grouping import one_a_subject
from fewlabel.novelty.shift import ShiftTest, differences_within
from fewlabel.preprocessing.bag_rows import as_table

FALSE_ALARMS = 0.01  # in all the columns together
LEAST_SHIFT = 0.2  # between two shares of cases: below some value, or in some category
LEAST_CASES, MOST_CASES = 10, 2000  # on each side
CHECKS = Phrase("`fewlabel suggest` with check=20", "`suggest` with check=20, on data read with to_label=True")


def selection_cautions(dataset: Dataset) -> list[str]:
    """Return a caution if some column is shifted between the scored and the unlabelled cases, one of each subject."""
    if not is_quick_to_read(dataset.examples):
        return []
    scored, unlabelled = _sample(dataset, dataset.scorable), _sample(dataset, ~dataset.labelled)
    if min(len(scored), len(unlabelled)) < LEAST_CASES:
        return []
    examples = dataset.examples.take(np.r_[scored, unlabelled])
    frame = as_table(examples).frame
    if isinstance(examples, Table):  # a text is compared by its length
        frame = frame.assign(**{name: frame[name].str.len().astype(float) for name in examples.texts})
    differences = differences_within(frame, len(scored))
    test = ShiftTest(FALSE_ALARMS / len(differences), LEAST_SHIFT)
    shifted = differences[test.finds_shift(differences.to_numpy(), len(scored), len(unlabelled))]
    if shifted.empty:
        return []
    are_named = isinstance(examples, Table) or examples.feature_names
    where = f" in {some(shifted.sort_values(ascending=False).index, 4)}" if are_named else ""
    caution = f"The labelled cases differ from the unlabelled ones{where}, so these scores may not hold for those."
    return [Message(caution, " Labels drawn at random would tell: ", CHECKS, ".")]


def _sample(dataset: Dataset, marks: np.ndarray) -> np.ndarray:
    cases = np.random.default_rng(0).permutation(np.flatnonzero(marks))
    return (cases if dataset.subjects is None else one_a_subject(cases, dataset.subjects))[:MOST_CASES]
