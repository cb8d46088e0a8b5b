"""Which columns a model relies on: how far its predictions move when one is shuffled. No label is needed."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fewlabel.data.examples import Bags, Examples, Table
from fewlabel.models.model import Model

MAX_CASES, MAX_BAGS, MAX_INSTANCES = 200, 40, 50
MAX_VALUES, LEAST_CASES = 200_000, 10  # a wide table has fewer cases
BATCH_VALUES = 4_000_000  # of shuffled tables that are predicted in one call
MAX_COLUMNS = 40  # beyond these, only those that go most with the predictions are shuffled


def column_importances(model: Model, examples: Examples) -> pd.Series:
    """Return the predictions' mean change by column, most first. Features with no names are left out."""
    rng = np.random.default_rng(0)
    if isinstance(examples, Table):
        most = int(np.clip(MAX_VALUES // examples.frame.shape[1], LEAST_CASES, MAX_CASES))
        table = examples.take(np.sort(rng.permutation(len(examples))[:most]))
        changes = _changes(model, table, table.frame, rng)
    elif examples.feature_names is None and examples.clinical is None:
        changes = {}
    else:
        few = examples.take(np.sort(rng.permutation(len(examples))[:MAX_BAGS]))
        drawn = few.drawn(MAX_INSTANCES * len(few), rng)
        bags = replace(Bags.from_list(drawn), feature_names=few.feature_names, clinical=few.clinical)
        changes = {}
        if bags.feature_names:
            instances = pd.DataFrame(np.vstack(drawn), columns=bags.feature_names)
            changes |= _changes(model, bags, instances, rng, rows_each=bags.sizes)
        if bags.clinical is not None:
            changes |= _changes(model, bags, bags.clinical.frame, rng)
    return pd.Series(changes, dtype=float).sort_values(ascending=False)


def _changes(
    model: Model, examples: Examples, frame: pd.DataFrame, rng: np.random.Generator, rows_each: np.ndarray | None = None
) -> dict[str, float]:
    """Shuffle the columns of `frame` in turn. It has a row for each example, or with `rows_each` for each instance."""
    rule = model.rule()

    def predict(rows: pd.DataFrame) -> np.ndarray:
        if isinstance(examples, Table):
            changed: Examples = replace(examples, frame=rows)
        elif rows_each is None:
            changed = replace(examples, clinical=Table(rows))
        else:
            changed = replace(examples, source=Bags.from_packed(rows.to_numpy(), rows_each).source)
        return rule.calibrated(model.method.infer(changed).values)

    usual, changes = predict(frame), dict[str, float]()
    names = _worth_trying(frame, usual if rows_each is None else usual.repeat(rows_each, axis=0))
    at_once = max(BATCH_VALUES // frame.size, 1) if isinstance(examples, Table) else 1
    for start in range(0, len(names), at_once):
        batch = names[start : start + at_once]
        shuffled = pd.concat([_shuffled(frame, name, rng) for name in batch], ignore_index=True)
        moved = predict(shuffled).reshape(len(batch), *usual.shape)
        changes |= zip(batch, rule.change(usual, moved).mean(axis=1), strict=True)
    return changes


def _shuffled(frame: pd.DataFrame, name: str, rng: np.random.Generator) -> pd.DataFrame:
    shuffled = frame.copy()
    shuffled[name] = frame[name].take(rng.permutation(len(frame))).array
    return shuffled


def _worth_trying(frame: pd.DataFrame, predictions: np.ndarray) -> list[str]:
    """Return all the columns, or of many those whose ranks covary most with the predictions."""
    if frame.shape[1] <= MAX_COLUMNS:
        return list(frame.columns)
    dummies = {name: pd.get_dummies(frame[name], dtype=float) for name in frame.select_dtypes(exclude="number")}
    numbers = frame.select_dtypes("number")
    owners = [*numbers.columns, *(name for name, columns in dummies.items() for _ in columns)]
    values = pd.concat([numbers, *dummies.values()], axis=1, ignore_index=True).rank()
    standardised = ((values - values.mean()) / values.std()).fillna(0).to_numpy()
    covariances = np.square(standardised.T @ predictions).sum(axis=1)
    return list(pd.Series(covariances, owners).groupby(level=0).sum().nlargest(MAX_COLUMNS).index)
