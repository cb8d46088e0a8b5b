"""labels.csv: what is known or inferred about each training case, and which to label next."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fewlabel.data.dataset import Dataset
from fewlabel.labelling.suggestion import ranking
from fewlabel.outcomes.base import UNLABELED


def label_table(dataset: Dataset, given: np.ndarray, inferred: np.ndarray, probabilities: np.ndarray) -> pd.DataFrame:
    """Return a row for each case, in input order. `label_next` ranks the unlabelled ones as `suggest` does."""
    pool = given == UNLABELED
    codes = np.where(pool, inferred, given)
    best_first = ranking(replace(dataset, y=given))
    ranks = pd.Series(range(1, len(best_first) + 1), best_first, dtype="Int64").reindex(range(len(given)))
    confidence = np.where(pool, probabilities[np.arange(len(codes)), codes], 1.0)
    return pd.DataFrame(
        {
            "id": dataset.ids,
            "label": np.array([*dataset.classes, ""])[codes],
            "source": np.select([~pool, codes == UNLABELED], ["given", "abstained"], "inferred"),
            "confidence": np.where(codes == UNLABELED, np.nan, confidence),
            "label_next": ranks,
        }
    )
