"""labels.csv: what is known or inferred about each training case, and which to label next."""

import numpy as np
import pandas as pd

from fewlabel.data.dataset import Dataset
from fewlabel.data.labels import UNLABELED


def label_table(
    dataset: Dataset, given: np.ndarray, inferred: np.ndarray | None, probabilities: np.ndarray
) -> pd.DataFrame:
    """Return a row for each case, in input order. Without `inferred` labels, the model's predictions serve.

    `label_next` ranks the unlabelled cases by the margin between their two most probable classes, least first.
    """
    pool = given == UNLABELED
    codes = np.where(pool, probabilities.argmax(axis=1) if inferred is None else inferred, given)
    ordered = np.sort(probabilities, axis=1)
    margin = pd.Series(ordered[:, -1] - ordered[:, -2]).where(pool)
    confidence = np.where(pool, probabilities[np.arange(len(codes)), codes], 1.0)
    return pd.DataFrame(
        {
            "id": dataset.ids,
            "label": np.array([*dataset.classes, ""])[codes],
            "source": np.select([~pool, codes == UNLABELED], ["given", "abstained"], "inferred"),
            "confidence": np.where(codes == UNLABELED, np.nan, confidence),
            "label_next": margin.rank(method="first").astype("Int64"),
        }
    )
