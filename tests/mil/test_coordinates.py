"""Where the instances lie reaches the aggregator."""

import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import OWN_SLIDES, run, witness_bags, write_files_of, write_slides
from numpy.testing import assert_allclose, assert_array_equal

import fewlabel
from fewlabel.data.examples import Bags
from fewlabel.mil import batches
from fewlabel.mil.baselines.transmil import _row_by_row
from fewlabel.mil.batches import BagBatches, BagLabels, BagReader
from fewlabel.mil.learner import BagLearner
from fewlabel.mil.packing import Layout
from fewlabel.mil.stacked import StackedBags

DATA = witness_bags(16)
PLACED = Bags.from_list(list(DATA.examples), [bag[:, :2] for bag in DATA.examples])  # as the first two features
SHORT = {"max_epochs": 2}


@pytest.mark.parametrize("host_bytes", [0, 2**20])
def test_coordinates_follow_their_instances_through_sampling_and_stacking(host_bytes, monkeypatch):
    monkeypatch.setattr(batches, "HOST_BYTES", host_bytes)
    bags, given = PLACED.take(np.arange(16)[::-1]), np.arange(16) < 8
    reader = BagReader(bags, torch.device("cpu"), max_instances=3, drop=0.3)
    drawn = list(BagBatches(reader, BagLabels(DATA.y, given, given & False), 4, 2).epoch(np.random.default_rng(0)))
    for packed in (one for batch in drawn for one in (batch.labelled, batch.unlabelled)):
        assert_array_equal(packed.layout.coords, packed.x[:, :2])
    if host_bytes:
        trainings = [
            BagLearner(max_instances=3).prepare_training(bags.take(part), DATA.y[part])
            for part in np.arange(16).reshape(2, 8)
        ]
        batches_of_stack = StackedBags(trainings, torch.device("cpu"))
        step = next(batches_of_stack.epoch([0, 1]))
        stacked = batches_of_stack.batch(*(tensor[1] for tensor in step.tensors)).labelled
        assert_array_equal(stacked.layout.coords, stacked.x[:, :2])


def test_coordinates_are_in_the_digest():
    moved = replace(PLACED, coords=[xy + 1 for xy in PLACED.coords])
    assert len({DATA.examples.digest(), PLACED.digest(), moved.digest()}) == 3


def test_a_full_grid_is_laid_out_as_it_lies():
    grid = 256.0 * torch.cartesian_prod(torch.arange(4), torch.arange(4)).flip(1)
    coords = torch.cat([grid[torch.randperm(16)], grid[[5, 0, 4, 1]]])
    order = _row_by_row(Layout.of(torch.tensor([16, 4]), coords=coords), torch.tensor([4, 2]))
    assert_array_equal(coords[order], torch.cat([grid, grid[[0, 1, 4, 5]]]))


def test_transmil_goes_by_coordinates_if_it_was_trained_on_them():
    placed, in_order = (
        BagLearner(aggregator="transmil", trainer=SHORT).fit(one, DATA.y) for one in (PLACED, DATA.examples)
    )
    turned = Bags.from_list([bag[::-1] for bag in PLACED], [xy[::-1] for xy in PLACED.coords])
    assert_allclose(placed.infer(turned).values, placed.infer(PLACED).values, atol=1e-6)
    assert not np.allclose(placed.infer(replace(turned, coords=PLACED.coords)).values, placed.infer(PLACED).values)
    assert_array_equal(in_order.infer(PLACED).values, in_order.infer(DATA.examples).values)
    with pytest.raises(fewlabel.InputError, match="16 of these 16 bags have none"):
        placed.infer(DATA.examples)


def test_the_pages_spatial_aggregator_gets_the_files_coordinates_in_training_and_prediction(monkeypatch):
    write_files_of("aggregators.md")
    write_slides()
    monkeypatch.syspath_prepend(Path("mine").resolve())
    smooth = importlib.import_module("smooth").Smooth
    seen, forward = [], smooth.forward
    monkeypatch.setattr(
        smooth, "forward", lambda self, z, layout: seen.append(layout.coords) or forward(self, z, layout)
    )
    Path("mine/aggregator/smooth.yaml").write_text("{_target_: smooth.Smooth, _partial_: true}")
    run(*OWN_SLIDES, "--config-dir", "mine", "method=ad_mil", "method.aggregator=smooth", "trainer.max_epochs=1")
    model = fewlabel.fit(
        fewlabel.read_bags("slides", "labels.csv"), BagLearner(aggregator=smooth, trainer=SHORT), estimate=False
    )
    model.predict("slides")
    assert all(coords is not None for coords in seen) and set(seen[-1].unique().tolist()) == {0, 256, 512}
