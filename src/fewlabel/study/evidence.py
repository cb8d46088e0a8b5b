"""What a record keeps beyond its predictions, so that the report can draw figures from the store alone."""

import numpy as np

from fewlabel.data.examples import Bags, Examples, Table
from fewlabel.data.previews import preview
from fewlabel.methods.base import Method, Prediction
from fewlabel.outcomes.base import Outcome
from fewlabel.records.schema import PREVIEW
from fewlabel.study.splits import Split

GALLERY_BAGS = 3
GALLERY_BYTES = 4 * 2**20  # of one bag's images
GALLERY_REDRAWN = 12
PLANE_ROWS = 3000
PREVIEWS = 10  # of each fold in the first repeat


def collect_evidence(
    split: Split, method: Method, prediction: Prediction, inferred: np.ndarray | None, showcase: bool
) -> dict[str, np.ndarray]:
    """Return the test bags' attention, end to end, and in the `showcase` fold the material for figures.

    `inferred` is the method's transduction, aligned with `split.train`, if it inferred labels.
    """
    evidence: dict[str, np.ndarray] = {}
    examples = split.dataset.examples
    if prediction.attention is not None:
        evidence["attention"] = np.concatenate(prediction.attention).astype(np.float32)
        evidence["bag_sizes"] = np.array([len(weights) for weights in prediction.attention])
        if showcase and isinstance(examples, Bags):
            evidence |= _gallery(split, examples, method)
    if showcase and inferred is not None and isinstance(examples, Table):
        evidence |= _plane(split, examples, inferred)
    return evidence


def worst_previews(
    examples: Examples, outcome: Outcome, y: np.ndarray, predictions: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the picture or text of the test cases whose labels the predictions fit worst."""
    if examples.content not in ("images", "text"):
        return {}
    losses = outcome.misfit(y, predictions)
    previews = {f"{PREVIEW}{at}": preview(examples, at) for at in np.argsort(-losses, kind="stable")[:PREVIEWS]}
    return {key: found for key, found in previews.items() if found is not None}


def _gallery(split: Split, bags: Bags, method: Method) -> dict[str, np.ndarray]:
    """Keep the first test bags of the last stratum, with several positive instances where those are known.

    They are the same bags for every method, whatever it predicts.
    """
    dataset, truth = split.dataset, split.dataset.instance_labels
    has_few = np.array([truth is None or np.count_nonzero(truth[bag]) < 2 for bag in split.test])
    chosen = np.lexsort((has_few, -dataset.outcome.strata(dataset.y[split.test])))[:GALLERY_BAGS]
    evidence: dict[str, np.ndarray] = {}
    for position, bag in zip(chosen, split.test[chosen], strict=True):
        parts = {
            "instances": bags[bag] if bags.are_images and bags.take(np.array([bag])).nbytes < GALLERY_BYTES else None,
            "coords": dataset.coords and dataset.coords[bag],
            "picture": dataset.pictures and dataset.pictures[bag],
            "truth": dataset.instance_labels and dataset.instance_labels[bag],
        }
        if parts["instances"] is not None:
            parts["redrawn"] = method.reconstruct(bags[bag][:GALLERY_REDRAWN])
        evidence |= {f"bag{position}_{name}": np.asarray(part) for name, part in parts.items() if part is not None}
    return evidence


def _plane(split: Split, table: Table, inferred: np.ndarray) -> dict[str, np.ndarray]:
    if table.frame.shape[1] != 2 or table.frame.select_dtypes("number").shape[1] != 2:
        return {}
    shown = np.argsort(-split.dataset.outcome.strata(split.y_train), kind="stable")[:PLANE_ROWS]  # given labels first
    points = table.frame.to_numpy()[split.train[shown]]
    whole = np.isfinite(points).all(axis=1)
    return {
        "plane": points[whole],
        "plane_given": split.y_train[shown][whole],
        "plane_inferred": inferred[shown][whole],
    }
