"""Each instance's class probabilities, which a method of any kind gives for it as a bag of one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from tqdm import tqdm

from fewlabel.calibration.base import Rule
from fewlabel.calibration.decisions import ClassRule
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Option
from fewlabel.data.examples import Bags, Examples
from fewlabel.methods.base import Method
from fewlabel.methods.clinical import WithClinical
from fewlabel.models.model import Model

BLOCK = 4096  # instances that are predicted at once, of one bag or of several


@dataclass(frozen=True)
class ClassMaps:
    """Gives the instances of bags their probabilities, by a fitted method and the rule that calibrates it."""

    method: Method
    rule: ClassRule

    @classmethod
    def of_model(cls, model: Model, rule: Rule) -> Self:
        """Return a model's maps. Clinical columns describe a whole bag, so they are left out, with the calibration."""
        if not isinstance(rule, ClassRule):
            raise InputError(
                Option("heatmaps", "classes"), " needs a model of classes. Leave it out, to draw attention."
            )
        equal = replace(rule, prevalence=np.ones(len(model.classes)))  # how common a class is says nothing of a patch
        if isinstance(model.method, WithClinical):
            return cls(model.method.method_, replace(equal, scaling=None))
        return cls(model.method, equal)

    def of(self, examples: Examples) -> list[pd.DataFrame]:
        """Return a table for each bag, with instances as rows and classes as columns. Few bags are held at a time."""
        if not isinstance(examples, Bags) or examples.are_whole_images:
            taken = "whole images" if examples.kind == "images" else "a table"
            cause = f"Heatmaps show the instances of bags, and this model takes {taken}."
            raise InputError(f"{cause} Leave out ", Option("heatmaps"), ".")
        blocks = [positions for positions in examples.blocks(BLOCK) if len(positions)]
        progress = tqdm(blocks, "Class maps", leave=False, delay=2, disable=None)
        found = [self._of_instances(examples.take(positions)) for positions in progress]
        each = np.split(np.concatenate(found), np.cumsum(examples.sizes)[:-1])
        return [pd.DataFrame(values, columns=list(self.rule.outcome.stratum_names)) for values in each]

    def _of_instances(self, bags: Bags) -> np.ndarray:
        ones = np.ones(bags.sizes.sum(), dtype=int)
        one_by_one = Bags.from_packed(np.concatenate(list(bags)), ones, bags.feature_names)
        one_by_one = replace(one_by_one, coords=list(np.zeros((len(ones), 1, 2))) if bags.coords else None)
        return self.rule.calibrated(self.method.infer(one_by_one).values)
