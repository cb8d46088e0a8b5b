"""Bags as a file gave them, before their labels are coded."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Setting, joined
from fewlabel.core.spelling import label_key
from fewlabel.core.wording import some
from fewlabel.data.examples import Bags
from fewlabel.data.schema import Schema
from fewlabel.dependence.resemblance import MAX_COLUMNS

FLOAT32_MAX = float(np.finfo(np.float32).max)
NOT_FINITE = "missing or non-finite values"


@dataclass(frozen=True)
class FoundBags:
    """Bags with what their own files say about them."""

    bags: Bags
    ids: list[str]
    own_labels: list[str] | None = None  # where the file holds them; blank for a bag with none
    notes: list[str] = field(default_factory=list)
    reading: Schema = field(default_factory=Schema)
    means: list[np.ndarray] | None = None  # given by lazy readers, so that no bag is read twice

    @property
    def labels(self) -> list[str]:
        """The label that its own file gives each bag, or a blank."""
        return self.own_labels or [""] * len(self.ids)

    def mean_frame(self) -> pd.DataFrame:
        """Return a row for each bag, which stands for it in the search for subjects and for an order in time."""
        return pd.DataFrame(self.means or list(map(mean_instance, self.bags)), dtype=float)


def mean_instance(instances: np.ndarray) -> np.ndarray:
    """Return some values of a bag's mean instance, by which bags of one subject are seen to be alike."""
    flat = instances.reshape(len(instances), -1)
    return flat[:, :: flat.shape[1] // MAX_COLUMNS + 1].mean(axis=0, dtype=float)


def refuse_bags(where: object, problems: dict[str, list[str]], noun: str = "bags") -> None:
    """Raise one error that names the bags with each kind of problem, if there are any."""
    if lines := [Message("  ", problem, f": {some(names)}") for problem, names in problems.items() if names]:
        raise InputError(joined("\n", [f"Cannot use the {noun} in {where}. Mend or remove these:", *lines]))


def odd_shapes(shapes: Sequence[tuple[str, tuple[int, ...]]]) -> dict[str, list[str]]:
    """Return, as a problem, the named bags whose instances have another shape than most."""
    if not shapes:
        return {}
    ((usual, _),) = Counter(shape for _, shape in shapes).most_common(1)
    advice = Message(" (", Setting("dataset.image_size"), " scales images to one size)") if len(usual) == 3 else ""
    odd = [f"{name} ({dimensions(shape)})" for name, shape in shapes if shape != usual]
    return {f"instances of another width than {dimensions(usual)}" + advice: odd}


def dimensions(shape: Sequence[int]) -> str:
    """Write a shape for a message, as in 3 x 27 x 27."""
    return " x ".join(map(str, shape))


def checked_bags(where: object, ids: Sequence[str], bags: Sequence[np.ndarray]) -> Bags:
    """Pack non-empty arrays as bags, unless some hold values that are missing or too large for float32."""
    are_finite = [np.abs(bag).max(initial=0).astype(float) <= FLOAT32_MAX for bag in bags]
    refuse_bags(where, {NOT_FINITE: [name for name, is_finite in zip(ids, are_finite, strict=True) if not is_finite]})
    return Bags.from_list(bags)


def rows_by_value(values: np.ndarray) -> dict[str, np.ndarray]:
    """Return the positions at which each value stands, such as each bag's rows, in the order of their first."""
    codes, names = pd.factorize(values)
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(map(str, names), rows, strict=True))


def value_per_bag(where: object, rows: Mapping[str, np.ndarray], what: str, values: Sequence[str]) -> list[str]:
    """Return the one value that each bag's rows give, some of which may be blank.

    Labels come in one spelling each, and AA and aa may be two. Other values are compared by `label_key`.
    """
    key: Callable[[str], str] = str if what == "labels" else label_key
    found = {}
    for bag, inside in rows.items():
        written = sorted({values[row] for row in inside} - {""})
        found[bag] = {key(value): value for value in written}
    conflicts = [f"{bag} ({' and '.join(forms.values())})" for bag, forms in found.items() if len(forms) > 1]
    refuse_bags(where, {f"conflicting {what}": conflicts})
    return [next(iter(forms.values()), "") for forms in found.values()]
