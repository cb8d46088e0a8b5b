"""ssMILVAE's objective as its paper writes it."""

import numpy as np
import pytest
import torch
from helpers import configured, run, witness_bags
from torch.distributions import Normal, kl_divergence

import fewlabel
from fewlabel.mil.packing import Layout


def test_an_epochs_losses_add_up_to_equation_10():
    data, alpha = witness_bags(27), 7.0
    y = np.where(np.arange(27) < 6, data.y, -1)
    training = configured("bags", "method=ssmilvae_published", f"method.alpha={alpha}")[0].learner.prepare_training(
        data.examples, y
    )
    network = training.module.eval()  # so that each code is its mean, here and below
    bound, expected = network.objectives["bound"], 0.0
    with torch.no_grad():
        for bag, label in zip(data.examples, y, strict=True):
            x = network.inputs(torch.tensor(bag))
            z, q = network.code(network.encoder(x))
            u = kl_divergence(q, Normal(0, 1)).sum() - bound.likelihood(x, bound.decoder(z)).sum()
            log_p = network.aggregator(z, Layout.of(torch.tensor([len(bag)]))).logits.log_softmax(dim=1)[0]
            expected += u if label < 0 else alpha * (u - log_p[label])
        steps = training.make_batches(torch.device("cpu")).epoch(np.random.default_rng(0))
        losses = [network.loss_terms(batch)["loss"].item() for batch in steps]
    assert len(losses) == 6
    assert alpha * sum(losses) == pytest.approx(expected.item(), rel=1e-5)


def test_the_figure_of_attention_shows_bags_with_several_target_digits():
    run("dataset=digit_bags", "method=ad_mil", "trainer.max_epochs=1", "dataset.n_train=20", "protocol.labels=8")
    evidence = fewlabel.load_study("study").cells[0].records[0].evidence
    assert [truth.sum() > 1 for key, truth in evidence.items() if key.endswith("_truth")] == [True] * 3
