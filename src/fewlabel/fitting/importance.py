"""Which columns a model relies on: how far its probabilities move when one is shuffled. No label is needed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from fewlabel.data.examples import Bags, Examples, Table

MAX_CASES, MAX_BAGS, MAX_INSTANCES = 200, 40, 50
MAX_VALUES, LEAST_CASES = 200_000, 10  # a wide table has fewer cases
BATCH_VALUES = 4_000_000  # of shuffled tables that are predicted in one call
MAX_COLUMNS = 40  # beyond these, only those that go most with the predictions are shuffled


def column_importances(probabilities: Callable[[Examples], np.ndarray], examples: Examples) -> pd.Series:
    """Return the mean probability that changes class, by column, most first. Features with no names are left out."""
    rng, moves = np.random.default_rng(0), dict[str, float]()
    most = MAX_BAGS
    if is_table := isinstance(examples, Table):
        most = int(np.clip(MAX_VALUES // examples.frame.shape[1], LEAST_CASES, MAX_CASES))  # type: ignore[union-attr]
    examples = examples.take(np.sort(rng.permutation(len(examples))[:most]))
    for frame, sizes, rebuilt in _named_parts(examples, rng):
        usual = probabilities(rebuilt(frame))
        names = _worth_trying(frame, usual.repeat(sizes, axis=0))
        at_once = max(BATCH_VALUES // frame.size, 1) if is_table else 1
        for some in (names[start : start + at_once] for start in range(0, len(names), at_once)):
            shuffled = [_shuffled(frame, name, rng) for name in some]
            moved = probabilities(rebuilt(pd.concat(shuffled, ignore_index=True))).reshape(len(some), *usual.shape)
            moves |= zip(some, np.abs(moved - usual).sum(axis=2).mean(axis=1) / 2, strict=True)
    return pd.Series(moves, dtype=float).sort_values(ascending=False)


def _shuffled(frame: pd.DataFrame, name: str, rng: np.random.Generator) -> pd.DataFrame:
    shuffled = frame.copy()
    shuffled[name] = frame[name].take(rng.permutation(len(frame))).array
    return shuffled


def _named_parts(
    examples: Examples, rng: np.random.Generator
) -> list[tuple[pd.DataFrame, np.ndarray, Callable[[pd.DataFrame], Examples]]]:
    """Return each table of named columns, its rows for each example, and how to make examples from a changed one."""
    ones = np.ones(len(examples), dtype=int)
    if isinstance(examples, Table):
        return [(examples.frame, ones, Table)]
    drawn = examples.drawn(MAX_INSTANCES * len(examples), rng)
    bags = replace(Bags.from_list(drawn), feature_names=examples.feature_names, clinical=examples.clinical)

    def with_instances(frame: pd.DataFrame) -> Bags:
        return replace(bags, source=Bags.from_packed(frame.to_numpy(), bags.sizes).source)

    parts: list[tuple[pd.DataFrame, np.ndarray, Callable[[pd.DataFrame], Examples]]] = []
    if bags.feature_names:
        parts.append((pd.DataFrame(np.vstack(drawn), columns=bags.feature_names), bags.sizes, with_instances))
    if bags.clinical is not None:
        parts.append((bags.clinical.frame, ones, lambda frame: replace(bags, clinical=Table(frame))))
    return parts


def _worth_trying(frame: pd.DataFrame, probabilities: np.ndarray) -> list[str]:
    if frame.shape[1] <= MAX_COLUMNS:
        return list(frame.columns)
    dummies = {name: pd.get_dummies(frame[name], dtype=float) for name in frame.select_dtypes(exclude="number")}
    numbers = frame.select_dtypes("number")
    owners = [*numbers.columns, *(name for name, columns in dummies.items() for _ in columns)]
    values = pd.concat([numbers, *dummies.values()], axis=1, ignore_index=True).rank()
    standardised = ((values - values.mean()) / values.std()).fillna(0).to_numpy()
    covariances = np.square(standardised.T @ probabilities).sum(axis=1)
    return list(pd.Series(covariances, owners).groupby(level=0).sum().nlargest(MAX_COLUMNS).index)
