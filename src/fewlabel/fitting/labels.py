"""labels.csv: what is known or inferred about each training case, and which to label next."""

import numpy as np
import pandas as pd

from fewlabel.calibration.base import Rule
from fewlabel.data.dataset import Dataset
from fewlabel.labelling.suggestion import ranking
from fewlabel.parts.base import FrozenEmbedding


def label_table(
    dataset: Dataset,
    rule: Rule,
    predictions: np.ndarray,
    inferred: np.ndarray | None,
    embedding: FrozenEmbedding | None,
) -> pd.DataFrame:
    """Return a row for each case, in input order. `label_next` ranks the unlabelled ones as `suggest` does.

    `predictions` are the method's. They label the unlabelled cases, unless it has `inferred` labels of its own.
    """
    given, calibrated = dataset.labelled, rule.calibrated(predictions)
    outcome, columns = dataset.outcome, rule.columns(calibrated)
    y = rule.decide(calibrated) if inferred is None else inferred.copy()
    y[given] = dataset.y[given]
    if "prediction" in columns:
        labels = outcome.label_columns(y)
    else:  # a risk is no label
        labels = outcome.label_columns(dataset.y) | {
            name: np.where(given, np.nan, one) for name, one in columns.items()
        }
    abstained = ~outcome.known(y)
    best_first = ranking(dataset, embedding)
    return pd.DataFrame(
        {
            "id": dataset.ids,
            **labels,
            "source": np.select([given, abstained], ["given", "abstained"], "inferred"),
            "confidence": np.select([given, abstained], [1.0, np.nan], rule.confidence(calibrated, y)),
            "label_next": pd.Series(np.arange(len(best_first)) + 1, best_first, dtype="Int64").reindex(range(len(y))),
        }
    )
