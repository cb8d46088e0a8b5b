"""Opening models of format 1."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sklearn.base import BaseEstimator

from fewlabel.data.schema import Column, Schema


def migrated_schema(stored: dict[str, Any], method: BaseEstimator) -> Schema:
    """Format 1 kept only the columns' types. What they held is taken from the fitted encoder; their units are lost."""
    usual = Column(decimal=stored.get("decimal") or ".", unit=None)
    columns = {name: replace(usual, is_text=kind == "text") for name, kind in stored["columns"].items()}
    encoder = next((part for part in _parts(method) if hasattr(part, "number_columns_")), None)
    if encoder is not None and encoder.number_columns_:
        spreads = 3 * encoder.scaler_.var_**0.5
        for name, mean, spread, median in zip(
            encoder.number_columns_, encoder.scaler_.mean_, spreads, encoder.medians_, strict=True
        ):
            sizes = {"low": mean - spread, "high": mean + spread, "magnitude": abs(median) or None, "novelty_rate": 0.1}
            columns[name] = replace(columns[name], **sizes) if spread else replace(columns[name], varies=False)
    if encoder is not None and encoder.text_columns_:
        for name, seen in zip(encoder.text_columns_, encoder.one_hot_.categories_, strict=True):
            rates = {"gap_rate": 0.9 if "" in seen else 0.02, "novelty_rate": 0.02 if len(seen) < 10 else 0.5}
            columns[name] = replace(columns[name], categories=list(filter(None, seen)), varies=len(seen) > 1, **rates)  # type: ignore[arg-type]
    kept = {key: value for key, value in stored.items() if key not in ("decimal", "missing", "columns")}
    return Schema(**kept, columns=columns, missing=list(map(str, stored.get("missing") or [])))


def _parts(value: object) -> Iterator[Any]:
    if isinstance(value, BaseEstimator):
        yield value
        for inner in vars(value).values():
            yield from _parts(inner)
