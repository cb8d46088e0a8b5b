"""Each instance's class probabilities, which a method of any kind gives for it as a bag of one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from tqdm import tqdm

from fewlabel.calibration.decisions import Rule
from fewlabel.core.errors import InputError
from fewlabel.data.examples import Bags, Examples
from fewlabel.methods.clinical import WithClinical
from fewlabel.models.model import Model

BLOCK = 4096  # instances that are predicted at once, of one bag or of several


@dataclass(frozen=True)
class ClassMaps:
    """`probabilities` maps bags to an array of shape (bags, classes), in the order of `classes`."""

    classes: Sequence[str]
    probabilities: Callable[[Bags], np.ndarray]

    @classmethod
    def of_model(cls, model: Model, rule: Rule) -> Self:
        """Clinical columns describe a whole bag, so they are left out, and with them the calibration."""
        if isinstance(model.method, WithClinical):
            without = model.method.method_
            return cls(model.classes, lambda bags: without.infer(bags).probabilities)
        equal = replace(rule, prevalence=np.ones(len(model.classes)))  # how common a class is says nothing of a patch
        return cls(model.classes, lambda bags: equal.probabilities(model.method.infer(bags).probabilities))

    def of(self, examples: Examples) -> list[pd.DataFrame]:
        """Return for each bag a row an instance and a column a class. Few bags are held at a time."""
        if not isinstance(examples, Bags):
            raise InputError("Heatmaps show the instances of bags, and this model takes a table. Leave out --heatmaps.")
        blocks = tqdm(
            [one for one in examples.blocks(BLOCK) if len(one)], "Class maps", leave=False, delay=2, disable=None
        )
        found = [self.probabilities(_one_by_one(examples.take(positions))) for positions in blocks]
        each = np.split(np.concatenate(found), np.cumsum(examples.sizes)[:-1])
        return [pd.DataFrame(values, columns=list(self.classes)) for values in each]


def _one_by_one(bags: Bags) -> Bags:
    return Bags.from_packed(np.concatenate(list(bags)), np.ones(bags.sizes.sum(), dtype=int), bags.feature_names)
