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
    y = rule.decide(calibrated) if inferred is None else inferred.copy()
    y[given] = dataset.y[given]
    abstained = ~dataset.outcome.known(y)
    best_first = ranking(dataset, embedding)
    return pd.DataFrame(
        {
            "id": dataset.ids,
            "label": dataset.outcome.texts(y),
            "source": np.select([given, abstained], ["given", "abstained"], "inferred"),
            "confidence": np.where(abstained, np.nan, np.where(given, 1.0, rule.confidence(calibrated, y))),
            "label_next": pd.Series(range(1, len(best_first) + 1), best_first, dtype="Int64").reindex(range(len(y))),
        }
    )
