"""Bags in the MATLAB layout of Andrews, Tsochantaridis and Hofmann."""

from pathlib import Path

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.wording import some
from fewlabel.readers.bags.found_bags import FoundBags, checked_bags, rows_by_value

NEEDED = "Bags need the variables features (instances x features), bag_ids and labels (one per instance)."


def read_mat_bags(path: Path) -> FoundBags:
    """Read a .mat file. Its labels are per instance, so a bag takes the highest; NaN is unlabelled."""
    from scipy import io, sparse

    try:
        content = io.loadmat(path)
    except Exception as error:
        raise InputError(f"Cannot read {path} as a MATLAB file of version 7 or older: {error}. {NEEDED}") from error
    if not {"features", "bag_ids"} <= content.keys():
        what = f"it holds {some(name for name in content if not name.startswith('__'))}"
        if any(getattr(value, "classname", "").endswith("dataset") for value in content.values()):
            what = "it holds a PRTools dataset object, which must be exported from MATLAB as plain matrices"
        raise InputError(f"{path} is a MATLAB file of another layout: {what}. {NEEDED}")
    dense = {name: value.toarray() if sparse.issparse(value) else value for name, value in content.items()}
    features, bag_ids = dense["features"], dense["bag_ids"].ravel()
    labels = dense.get("labels", np.full(len(bag_ids), np.nan)).ravel()
    if not len(features) == len(bag_ids) == len(labels) or any(a.dtype.kind not in "biuf" for a in (features, labels)):
        raise InputError(
            f"{path} has {len(features)} instances, {len(bag_ids)} bag ids, {len(labels)} labels. {NEEDED}"
        )
    rows = rows_by_value(np.array([str(bag).removesuffix(".0") for bag in bag_ids]))
    bags = checked_bags(path, list(rows), [features[inside] for inside in rows.values()])
    highest = [float(labels[inside].max()) for inside in rows.values()]
    return FoundBags(bags, list(rows), ["" if np.isnan(label) else f"{label:g}" for label in highest])
