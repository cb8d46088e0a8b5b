"""Teaching the network the instances that the bags' labels point to."""

from typing import Any

import numpy as np
import torch
from sklearn.preprocessing import normalize
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.checks import check_choice, check_number
from fewlabel.core.wording import WARNING
from fewlabel.mil.aggregators import Witnesses
from fewlabel.mil.instances import Instances, nearest, sample_instances
from fewlabel.mil.objectives.contrast import Contrast, unit_codes
from fewlabel.mil.parts import Blueprint, History, Objective, Preparation, Step
from fewlabel.mil.regions import Region, find_region, graph_embedding, whole_bag_accuracy
from fewlabel.outcomes.base import UNLABELED

GRAPH_NEIGHBOURS = 10
MAX_LABELLED_BAGS, MAX_LABELLED_INSTANCES = 200, 20_000  # that the search for regions looks at
LEAST_ACCURACY, ALLOWED_DEFICIT = 0.7, 0.1  # of the regions on left-out bags, and against the bags' means
ROUNDING = 1e-9  # accuracies on a few bags often equal those limits
FIRST_CLASS_PRIOR = 2.0  # the log-odds that class 0, as the negative one, is the class with no region
SURE_INSIDE, SURE_OUTSIDE = 0.6, 0.1  # chances of lying in a region; the first as a share of the highest
MOST_BETWEEN_BAGS = 0.05  # of the codes' variance. Past it, any trait of a few labelled bags can pass for a region.
LEAST_BETWEEN_BAGS = 0.02  # below which the bags' means differ by little more than chance, and so cannot decide
LEAST_EVIDENCE = 1.0  # a log Bayes factor, below which a region is often the wrong one


class RegionLabels(Objective):
    """The labelled bags pick out a region among the instances' codes for every class but one, whose bags hold none.

    The instances of all bags are labelled by those regions, and the network learns these labels. If the bags' mean
    codes explain the labels better, the whole bag decides, and this objective does nothing.

    Parameters
    ----------
    decides : {"instance", "bag"} or None
        None lets the labels tell.
    region_weight : float
        The weight of this loss.
    region_batch_size : int
        Instances a step, drawn equally from each class.
    region_instances : int
        Of more, a sample is labelled.
    """

    uses_labels = False
    needs_classes = True
    stored: Tensor
    targets: Tensor
    odds: Tensor  # the weight by which each instance is drawn

    def __init__(
        self,
        blueprint: Blueprint,
        decides: str | None = None,
        region_weight: float = 1.0,
        region_batch_size: int = 128,
        region_instances: int = 6000,
    ) -> None:
        super().__init__()
        check_choice("method.decides", decides, (None, "instance", "bag"))
        check_number("method.region_weight", region_weight)
        check_number("method.region_batch_size", region_batch_size, 1, whole=True)
        check_number("method.region_instances", region_instances, 2, whole=True)
        self.decides, self.weight, self.n_classes = decides, region_weight, blueprint.n_classes
        self.batch_size, self.most_instances = region_batch_size, region_instances
        self.background: int | None = None
        self.is_reliable = self.is_in_doubt = False

    def before_training(self, network: Any) -> None:
        """With another aggregator than `Witnesses`, the regions teach the encoder through a head of their own."""
        shares_head = isinstance(network.aggregator, Witnesses)
        self.head = None if shares_head else nn.Linear(network.code.width, self.n_classes)

    def prepare(self, network: Any, preparation: Preparation) -> None:
        """Search for each class's region, decide whether instances or whole bags explain the labels, and label."""
        bags, y = preparation.bags, preparation.y
        rng = preparation.rng("region")
        contrasts = (one.projection for one in network.objectives.values() if isinstance(one, Contrast))
        projection = next(contrasts, nn.Identity())
        nodes = sample_instances(bags, self.most_instances, rng)
        chosen = _evenly_by_class(y, rng)
        labelled = sample_instances(bags.take(chosen), MAX_LABELLED_INSTANCES, rng)
        node_codes = unit_codes(network, projection, nodes.stored)
        codes = unit_codes(network, projection, labelled.stored)

        # The nodes of a neighbour graph are embedded, and each labelled instance takes the mean of its nearest nodes.
        neighbours = nearest(node_codes, node_codes, GRAPH_NEIGHBOURS, (nodes.bag, nodes.bag)).numpy()
        of_nodes = graph_embedding(neighbours)
        around = nearest(codes, node_codes, GRAPH_NEIGHBOURS, (torch.from_numpy(chosen)[labelled.bag], nodes.bag))
        embedded = normalize(of_nodes[around.numpy()].mean(axis=1))
        bag = labelled.bag.numpy()
        regions = {code: find_region(embedded, bag, y[chosen] == code, rng) for code in range(self.n_classes)}
        evidence = [region.log_evidence for region in regions.values()]
        evidence[0] -= FIRST_CLASS_PRIOR
        background = int(np.argmin(evidence))
        del regions[background]

        by_regions = np.mean([region.left_out_accuracy for region in regions.values()]) + ROUNDING
        means, _ = _bag_means(codes, labelled.bag)
        by_means = float(np.mean([whole_bag_accuracy(means, y[chosen] == code) for code in regions]))
        between_bags = share_between_bags(node_codes, nodes.bag)
        follows_bags = between_bags > MOST_BETWEEN_BAGS
        self.is_reliable = bool(by_regions >= LEAST_ACCURACY and not follows_bags)
        # Where each bag's instances are alike, the whole bag is the safer guess. In bags of one it is the only one.
        needed = max(LEAST_ACCURACY if follows_bags else 0, by_means - ALLOWED_DEFICIT)
        told = (
            "instance"
            if (by_regions >= needed or between_bags < LEAST_BETWEEN_BAGS) and len(labelled) > len(chosen)
            else "bag"
        )
        if (self.decides or told) == "instance":
            self.background = background
            self.is_in_doubt = min(region.log_evidence for region in regions.values()) < LEAST_EVIDENCE
            self._label(nodes, normalize(of_nodes[neighbours].mean(axis=1)), regions, y)
        if self.head is None:
            network.aggregator.set_background(self.background)

    def _label(self, nodes: Instances, embedded: np.ndarray, regions: dict[int, Region], y: np.ndarray) -> None:
        """Keep the instances that are surely in one region or in none. A labelled bag holds no other class's."""
        inside = np.zeros((len(nodes), self.n_classes))
        bag = nodes.bag.numpy()
        of_bag = y[bag]
        for code, region in regions.items():
            inside[:, code] = np.where(np.isin(of_bag, (code, UNLABELED)), region.probabilities(embedded), 0)
        best, total = inside.max(axis=1), inside.sum(axis=1)
        is_witness = best > SURE_INSIDE * inside.max(axis=0)[inside.argmax(axis=1)]
        # A labelled bag in which the regions miss what makes its class teaches nothing about the background.
        is_missed = np.isin(of_bag, list(regions)) & ~np.isin(bag, bag[is_witness])
        sure = is_witness | ((total <= SURE_OUTSIDE) & ~is_missed)
        targets = np.where(is_witness, inside.argmax(axis=1), self.background)[sure]
        self.register_buffer("stored", nodes.stored[sure], persistent=False)
        self.register_buffer("targets", torch.from_numpy(targets), persistent=False)
        self.register_buffer("odds", torch.from_numpy(1 / np.bincount(targets)[targets]).float(), persistent=False)

    def forward(self, step: Step, network: Any) -> dict[str, Tensor]:
        """Return the cross-entropy of a sample of the labelled instances, or 0 if the whole bag decides."""
        if self.background is None:
            return dict.fromkeys(("loss", "region"), step.x.new_zeros(()))
        drawn = torch.multinomial(self.odds, self.batch_size, replacement=True)
        z = network.embed(self.stored[drawn])
        loss = F.cross_entropy((self.head or network.aggregator.head)(z).to(z.dtype), self.targets[drawn])
        return {"loss": self.weight * loss, "region": loss}

    def found_signal(self, history: History) -> bool:
        """Tell whether regions were found that explain the labels of left-out bags."""
        return self.background is not None and self.is_reliable

    def notes(self, history: History, had_unlabelled: bool) -> list[str]:
        """Say whether instances or whole bags decide, unless the user set that, and if the regions are in doubt."""
        deciding = "whole bags" if self.background is None else "single instances"
        notes = [] if self.decides else [f"The labels are best explained by {deciding}."]
        if self.is_in_doubt:
            notes.append(f"{WARNING}It is unsure which instances decide a bag's class. Label more bags.")
        return notes


def _evenly_by_class(y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    most = max(2, MAX_LABELLED_BAGS // (y.max() + 1))
    return np.sort(np.concatenate([rng.permutation(np.flatnonzero(y == code))[:most] for code in range(y.max() + 1)]))


def _bag_means(codes: Tensor, bag: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean code and the size of each bag that has an instance here."""
    _, starts, sizes = np.unique(bag.numpy(), return_index=True, return_counts=True)
    return np.add.reduceat(codes.numpy(), starts) / sizes[:, None], sizes


def share_between_bags(codes: Tensor, bag: Tensor) -> float:
    """Return the share of the codes' variance that lies between bags, beyond chance (the adjusted R²)."""
    centred = codes.double() - codes.double().mean(dim=0)
    means, sizes = _bag_means(centred, bag)
    total = float(centred.square().sum())
    if len(sizes) == len(codes) or not total:
        return 0.0
    within = total - sizes @ np.square(means).sum(axis=1)
    return 1 - within / (len(codes) - len(sizes)) / (total / (len(codes) - 1))
