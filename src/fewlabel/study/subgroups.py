"""The subgroups that a study's cases are in, for the setting `by`."""

from collections.abc import Sequence

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.data.dataset import Dataset, Source
from fewlabel.novelty.familiarity import Familiarity
from fewlabel.parts.base import FrozenEmbedding
from fewlabel.readers.columns.subgroups import UNFAMILIAR, subgroups_in
from fewlabel.study.splits import Protocol


def subgroups_by_id(
    by: Sequence[str], source: Source, protocol: Protocol, embedding: FrozenEmbedding | None
) -> dict[str, dict[str, str]]:
    """Return, for each of these columns, the subgroup of each labelled case."""
    if not by:
        return {}
    if (dataset := source.fixed) is None:
        raise InputError("Leave out ", Setting("by"), f": the cases of {source.name} are drawn anew for each fold.")
    found = {}
    for name in by:
        if name == UNFAMILIAR:
            column, values = name, np.where(_unfamiliar(dataset, protocol, embedding)[dataset.labelled], "yes", "no")
        else:
            column, values = subgroups_in(dataset, name)
        found[column] = dict(zip(dataset.ids[dataset.labelled].tolist(), values.tolist(), strict=True))
    return found


def _unfamiliar(dataset: Dataset, protocol: Protocol, embedding: FrozenEmbedding | None) -> np.ndarray:
    """Mark the cases that `predict` would, if its model had trained on the rest of their fold in the first repeat."""
    examples, marked = dataset.examples, np.zeros(len(dataset.ids), dtype=bool)
    if embedding:
        embedding.prepare(examples, dataset.outcome)
    for number in range(protocol.folds):
        fold = protocol.fold_of(dataset, 0, number)
        train, test = np.flatnonzero(fold.trains), np.flatnonzero(fold.held_out & dataset.labelled)
        groups = None if dataset.groups is None else dataset.groups[train]
        familiarity = Familiarity(embedding=embedding).fit(examples.take(train), groups)
        marked[test] = familiarity.compare(examples.take(test)).unfamiliar
    return marked
