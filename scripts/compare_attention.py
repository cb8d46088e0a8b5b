"""How well `auto` and AD-MIL rank the instances of bags of features, where it is known which instances decide.

The bags are those of `digit_bags` and `mnist_bags`, with each digit's pixels as its features. Needs FEWLABEL_DATA.
"""

import tempfile
from dataclasses import replace

import numpy as np

import fewlabel
from fewlabel.data.examples import Bags


def as_features(name):
    dataset = fewlabel.load_dataset(name).whole(seed=7)
    bags = [bag.reshape(len(bag), -1).astype(np.float32) / 255 for bag in dataset.examples]
    return replace(dataset, examples=Bags.from_list(bags))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as out:
        data = [as_features("digit_bags"), as_features("mnist_bags")]
        study = fewlabel.run(data, ["auto", "ad_mil"], labels=50, repeats=1, twins=False, report=False, out=out)
        print(study.results.groupby(["dataset", "method"])[["auc", "instance_auc"]].agg(["mean", "std"]).round(3))
