"""Each bag as one row of a table, by which it is compared with other bags."""

import math
from dataclasses import replace

import numpy as np
from sklearn.preprocessing import normalize

from fewlabel.data.bag_summaries import IMAGE_MEASURES, image_measures
from fewlabel.data.examples import Bags, Examples, Table
from fewlabel.data.wild_values import summarise

MIN_EMBEDDING_WIDTH = 32
COARSE_SIDE = 9
CHANNELS = {1: ["grey"], 3: ["red", "green", "blue"]}


def are_embeddings(examples: Examples) -> bool:
    """Tell whether these are bags of many features that have no names, as a slide's are."""
    if isinstance(examples, Table) or examples.are_images:
        return False
    return examples.feature_names is None and examples.instance_shape[0] >= MIN_EMBEDDING_WIDTH


def as_table(examples: Examples) -> Table:
    """Return a table as it is, and for bags each feature's mean or a few measures of each channel of images.

    The mean of an embedding is given as its direction and its length. The length mostly tells
    how varied a slide is, and would otherwise make every small or uniform slide far off in all features at once.
    """
    return examples if isinstance(examples, Table) else _bag_table(examples)


def as_features(bags: Bags) -> Bags:
    """Return bags without clinical columns, and with each image as the means of a coarse grid of its pixels."""
    bags = replace(bags, clinical=None)
    if not bags.are_images:
        return bags
    channels, *sides = bags.instance_shape
    shape = (channels * math.prod(min(side, COARSE_SIDE) for side in sides),)
    return replace(bags.mapped(_coarse), instance_shape=shape)


def _coarse(images: np.ndarray) -> np.ndarray:
    for axis in (2, 3):
        side = images.shape[axis]
        edges = np.linspace(0, side, min(side, COARSE_SIDE), endpoint=False).astype(int)
        widths = np.diff(edges, append=side).reshape(-1, *[1] * (3 - axis))
        images = np.add.reduceat(images, edges, axis=axis, dtype=np.float32) / widths
    return images.reshape(len(images), -1).astype(np.float32)


def _bag_table(bags: Bags) -> Table:
    if not bags.are_images:
        means = summarise(bags).mean
        if are_embeddings(bags):
            means = np.column_stack([normalize(means), np.linalg.norm(means, axis=1)])
        return Table.from_array(means, bags.feature_names)
    n_channels = bags.instance_shape[0]
    channels = CHANNELS.get(n_channels) or [f"channel {n + 1}" for n in range(n_channels)]
    names = [f"{measure} ({channel})" for measure in IMAGE_MEASURES for channel in channels]
    return Table.from_array(np.stack(bags.each(image_measures, "measures")), names)
