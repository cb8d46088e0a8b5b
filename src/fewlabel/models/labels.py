"""labels.csv: what is known or inferred about each training case, and which to label next."""

import numpy as np
import pandas as pd

from fewlabel.data.dataset import Dataset
from fewlabel.data.labels import UNLABELED
from fewlabel.stats.calibration import with_prevalence


def label_table(
    dataset: Dataset, given: np.ndarray, inferred: np.ndarray, probabilities: np.ndarray, prevalence: np.ndarray
) -> pd.DataFrame:
    """Return a row for each case, in input order.

    `label_next` ranks the unlabelled cases by the margin between their two most probable classes, least first, as if
    all classes were equally common.
    """
    pool = given == UNLABELED
    codes = np.where(pool, inferred, given)
    ordered = np.sort(with_prevalence(probabilities, 1 / prevalence), axis=1)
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
