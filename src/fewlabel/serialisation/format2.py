"""Models of format 2, whose encoders took a value beyond their fences for a gap, so that it lost its direction.

They are made to clip it. The exception is a model of data in which ordinary cases have such values, as they do among
thousands of skewed columns or in a network's features. It learnt with those gaps, and keeps them.

That is decided by the whole model, from its schema and its `familiarity`, so no one part's `migrate` can do it. It
changes the stored description, under format 2's names, before each part's own migration sees it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fewlabel.data.wild_values import LARGEST
from fewlabel.serialisation.packing import SerialisedParts

# How much of the way from the training range to the fences a value may lie, and be left as it was.
CELL_REACH, MEAN_REACH = 0.1, 0.05
MIN_EMBEDDING_WIDTH = 32  # from which features with no names are taken for a network's


def migrate_format2(packed: SerialisedParts, schema: dict[str, Any]) -> None:
    """Change a model's description and arrays, in place, to those of today's parts."""
    method, familiarity = packed.description["method"], packed.description["familiarity"]
    migration = _Migration(packed.arrays, familiarity["fitted"]["numbers_"]["dict"] if familiarity else {})
    shape = schema["instance_shape"]
    are_embeddings = not schema["columns"] and (len(shape) != 1 or shape[0] >= MIN_EMBEDDING_WIDTH)
    clips = not are_embeddings and not migration.were_wild_values_common()
    migration.add_replacements(familiarity, clips=False)
    migration.add_replacements(method, clips)
    if clips and familiarity:
        migration.narrow_to_training_range(method)


class _Migration:
    """`profile` is the `NumberProfile` of the model's `familiarity`: of a table's columns, or of the bags' means."""

    def __init__(self, arrays: dict[str, np.ndarray], profile: dict[str, Any]) -> None:
        self.arrays, self.profile = arrays, profile

    def were_wild_values_common(self) -> bool:
        """A profile has no fences, but the largest number in their place, if many training rows were beyond them."""
        return bool(self.profile and self.profile["names"] and (self._get(self.profile, "fences")[1] == LARGEST).all())

    def add_replacements(self, described: Any, clips: bool) -> None:
        """Say what a value beyond the fences becomes: the fence, or else the usual value that fills a gap."""
        for fields in list(_dicts_in(described)):
            if fields.get("fences_") and "medians_" in fields:  # of a TableEncoder or an InstanceCleaner
                fences, usual, new = "fences_", "medians_", "replacements_"
            elif "inputs.fences" in fields:  # a network's weights
                fences, usual, new = "inputs.fences", "inputs.mean", "inputs.replacements"
            else:
                continue
            fields[new] = fields[fences] if clips else self._keep(np.tile(self._get(fields, usual), (2, 1)))

    def narrow_to_training_range(self, method: Any) -> None:
        """Clip to about the training range, since a kernel knows nothing of a place as far out as the fences."""
        names = self.profile["names"]
        for fields in list(_dicts_in(method)):
            match fields:
                case {"fences_": dict(), "number_columns_": columns} if columns == names:
                    ranges, widened = self._ranges(CELL_REACH).clip(*self._get(fields, "fences_"))
                    fields["fences_"], fields["replacements_"] = self._keep(widened), self._keep(ranges)
                case {"table_encoder_": None, "embedding_": {"part": "mean_embedding"}, "scaler_": scaler}:
                    _, widened = self._ranges(MEAN_REACH)
                    scaler["settings"]["clip"] = True
                    scaler["fitted"]["limits_"] = self._keep(widened)

    def _ranges(self, reach: float) -> np.ndarray:
        """Return the training ranges, and the same with the ordinary values beyond them."""
        ranges = self._get(self.profile, "deciles")[[0, -1]]
        fences = self._get(self.profile, "fences")
        ranges = np.where(ranges[0] < ranges[1], ranges, fences)
        return np.stack([ranges, ranges + reach * (fences - ranges)])

    def _get(self, fields: dict[str, Any], name: str) -> np.ndarray:
        return self.arrays[fields[name]["array"]]

    def _keep(self, array: np.ndarray) -> dict[str, str]:
        key = f"{len(self.arrays)} migrated"
        self.arrays[key] = array
        return {"array": key}


def _dicts_in(described: Any) -> Iterator[dict[str, Any]]:
    if isinstance(described, dict):
        yield described
        described = list(described.values())
    for item in described if isinstance(described, list) else ():
        yield from _dicts_in(item)
