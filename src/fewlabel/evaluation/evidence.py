"""What a record keeps beyond its predictions, so that the report can draw figures from the store alone."""

import numpy as np

from fewlabel.evaluation.splits import Split
from fewlabel.methods.base import Method, Prediction


def collect_evidence(
    split: Split, method: Method, prediction: Prediction, inferred: np.ndarray | None, showcase: bool
) -> dict[str, np.ndarray]:
    """Return the test bags' attention, end to end, and in the `showcase` fold the material for figures.

    `inferred` is the method's transduction, aligned with `split.train`, if it inferred labels.
    """
    evidence = {}
    if prediction.attention is not None:
        evidence["attention"] = np.concatenate(prediction.attention).astype(np.float32)
        evidence["bag_sizes"] = np.array([len(weights) for weights in prediction.attention])
    return evidence
