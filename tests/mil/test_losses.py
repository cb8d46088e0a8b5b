"""The networks' arithmetic, against values worked out with NumPy and SciPy."""

from functools import partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import special, stats
from torch.nn import functional as F

from fewlabel.data.examples import Bags
from fewlabel.mil.aggregators import Attention, InstanceScores
from fewlabel.mil.learner import BagLearner
from fewlabel.mil.likelihoods import Bernoulli, DiscretisedLogistic
from fewlabel.mil.networks import Downsample
from fewlabel.mil.objectives.bound import VariationalBound
from fewlabel.mil.objectives.consistency import Consistency
from fewlabel.mil.packing import Batch, Layout, PackedBags
from fewlabel.parts.building import tuned_part
from fewlabel.parts.context import numbered_classes

RNG = np.random.default_rng(0)
LABELLED = [RNG.normal(size=(n, 3)) for n in (2, 1, 4)]
UNLABELLED = [RNG.normal(size=(n, 3)) for n in (3, 2)]
Y = [1, 0, 1]


def packed(bags):
    return PackedBags(torch.tensor(np.concatenate(bags)), Layout.of(torch.tensor([len(bag) for bag in bags])))


def network(aggregator=Attention, **objectives):
    """Return a network without dropout or augmentation that still draws its codes, and its weights."""
    learner = BagLearner(aggregator=aggregator, objectives={"label": "label", **objectives})
    learner._settle((3,), numbered_classes(2))
    torch.manual_seed(0)
    module = learner._untrained().double().eval()
    module.code.train()
    return module, {name: value.numpy() for name, value in module.state_dict().items()}


def dense(weights, prefix, x, relu_last=True):
    names = [name.removesuffix(".weight") for name in weights if name.startswith(prefix) and name.endswith("weight")]
    for name in names:
        x = x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)
        x = np.maximum(x, 0) if relu_last or name != names[-1] else x
    return x


def gated(weights, z):
    gate = np.tanh(dense(weights, "aggregator.pool.V", z, False)) * special.expit(
        dense(weights, "aggregator.pool.U", z, False)
    )
    return special.softmax(dense(weights, "aggregator.pool.w", gate, False), axis=0).T[0] @ z


def test_ad_mil_loss():
    module, weights = network()
    logits = [
        dense(weights, "aggregator.head", gated(weights, dense(weights, "encoder", bag)), False) for bag in LABELLED
    ]
    expected = -np.mean([special.log_softmax(one)[y] for one, y in zip(logits, Y, strict=True)])
    assert module.loss_terms(Batch(packed(LABELLED), torch.tensor(Y)))["loss"].item() == pytest.approx(expected)


@pytest.mark.parametrize("weighting", ["bound", "label"])
def test_ssmilvae_loss(weighting):
    bound = partial(VariationalBound, alpha=7.0, latent=2, weighting=weighting)
    module, weights = network(partial(Attention, head_width=64), bound=bound)
    torch.manual_seed(1)
    noise = iter(torch.randn(12, 2, dtype=torch.float64).numpy())
    bounds, codes = [], []
    for bag in [*LABELLED, *UNLABELLED]:
        mean, raw = np.split(dense(weights, "code.posterior", dense(weights, "encoder", bag), False), 2, axis=1)
        sd = np.logaddexp(0, raw - 2) + 1e-4
        codes.append(mean + sd * np.array([next(noise) for _ in bag]))
        kl = -stats.norm.entropy(mean, sd) - stats.norm.logpdf(mean) + sd**2 / 2  # entropy against cross-entropy
        bounds.append(
            kl.sum() - stats.norm.logpdf(bag, dense(weights, "objectives.bound.decoder", codes[-1], False)).sum()
        )
    hidden = [dense(weights, "aggregator.hidden", gated(weights, z)) for z in codes[:3]]
    logits = [dense(weights, "aggregator.head", h, False) for h in hidden]
    label = -np.mean([special.log_softmax(one)[y] for one, y in zip(logits, Y, strict=True)])
    J = (
        7 * (np.mean(bounds[:3]) + label) + np.mean(bounds[3:])
        if weighting == "bound"
        else 7 * label + sum(bounds) / 12
    )
    torch.manual_seed(1)
    terms = module.loss_terms(Batch(packed(LABELLED), torch.tensor(Y), packed(UNLABELLED)))
    assert 7 * terms["loss"].item() == pytest.approx(J)


@pytest.mark.parametrize("pooling", ["lse", "noisy_or", "mean"])
def test_instance_scores_pool_as_documented(pooling):
    module, _ = network(partial(InstanceScores, pooling=pooling))
    module.aggregator.head = torch.nn.Identity()
    s = np.array([-3.0, 0.5, 2.0])
    expected = {
        "lse": special.expit(np.log(np.exp(s).mean())),
        "noisy_or": 1 - np.prod(1 - special.expit(s)),
        "mean": special.expit(s.mean()),
    }
    logits, _ = module.classify(torch.tensor(np.column_stack([0 * s, s])), Layout.of(torch.tensor([3])))
    assert logits.softmax(dim=1)[0, 1].item() == pytest.approx(expected[pooling])


@pytest.mark.parametrize("pooling", ["lse", "mean", "gated"])
def test_consistency_loss(pooling):
    def logits_of(prefix, bag):
        """Return the bag's logits, and those that the teacher labels: its instances' with lse, else its own."""
        own = {name.removeprefix(prefix): value for name, value in weights.items() if name.startswith(prefix)}
        z = dense(own, "encoder", bag)
        scores = dense(own, "aggregator.head", gated(own, z)[None] if pooling == "gated" else z, False)
        if pooling == "lse":
            return np.array([0, np.log(np.exp(scores[:, 1] - scores[:, 0]).mean())]), scores
        return scores.mean(axis=0), scores.mean(axis=0, keepdims=True)

    aggregator = partial(Attention if pooling == "gated" else InstanceScores, pooling=pooling)
    module, weights = network(aggregator, consistency=partial(Consistency, consistency=3.0))
    teacher, unlabelled = "objectives.consistency.teacher.", np.split(np.random.default_rng(1).normal(size=(24, 3)), 12)
    # The weights are views of the network's. Make the teacher differ from it, and split the classes unevenly.
    weights[f"{teacher}aggregator.head.weight"] *= -20
    taught = np.concatenate([logits_of(teacher, bag)[1] for bag in unlabelled])
    weights[f"{teacher}aggregator.head.bias"][1] -= np.quantile(taught[:, 1] - taught[:, 0], 0.4)
    taught = special.softmax(np.concatenate([logits_of(teacher, bag)[1] for bag in unlabelled]), axis=1)
    learned = special.log_softmax(np.concatenate([logits_of("", bag)[1] for bag in unlabelled]), axis=1)
    confidence = np.quantile(taught.max(axis=1), 0.2)
    sure = taught >= confidence
    assert 0 < sure[:, 0].sum() != sure[:, 1].sum() > 0
    disagreement = -np.mean([learned[sure[:, c], c].mean() for c in (0, 1)])
    supervised = -np.mean([special.log_softmax(logits_of("", bag)[0])[y] for bag, y in zip(LABELLED, Y, strict=True)])
    if pooling == "lse":
        supervised -= special.log_softmax(logits_of("", LABELLED[Y.index(0)])[1], axis=1)[:, 0].mean()

    batch = Batch(packed(LABELLED), torch.tensor(Y), packed(unlabelled))
    assert module.loss_terms(batch)["loss"].item() == pytest.approx(supervised)
    vars(module.objectives.consistency).update(started=True, confidence=confidence)
    assert module.loss_terms(batch)["loss"].item() == pytest.approx(supervised + 3 * disagreement)


def test_the_teacher_is_an_average_of_the_network_and_predicts():
    steps = []

    class Watched(Consistency):
        def after_step(self, network):
            steps.append(network.aggregator.head.weight.detach().cpu().numpy().copy())
            super().after_step(network)

    objectives = {"label": "label", "consistency": partial(Watched, teacher_decay=0.7)}
    learner = BagLearner(objectives=objectives, trainer={"max_epochs": 6}).fit(Bags.from_list(LABELLED), np.array(Y))
    expected = np.mean(steps[:3], axis=0)  # a plain mean while 1 − 1 / step is below the decay
    for weight in steps[3:]:
        expected = 0.7 * expected + 0.3 * weight
    assert_allclose(learner.weights_["aggregator.head.weight"], expected, atol=1e-7)
    assert np.abs(expected - steps[-1]).max() > 1e-4


def test_a_padded_view():
    values = torch.arange(1.0, 7.0)[:, None]
    padded, mask = Layout.of(torch.tensor([2, 1, 3])).padded(values)
    assert padded[..., 0].tolist() == [[1, 2, 0], [3, 0, 0], [4, 5, 6]]
    assert torch.equal(padded[mask], values)


def test_likelihoods():
    levels = torch.arange(256, dtype=torch.float64)[:, None] / 255
    mass = DiscretisedLogistic().double()(levels, torch.full_like(levels, 1.5)).exp().detach()
    edges = np.r_[-np.inf, (np.arange(255) + 0.5) / 255, np.inf]
    assert_allclose(mass, np.diff(stats.logistic.cdf(edges, special.expit(1.5), 0.06)), rtol=1e-5)
    log_p = Bernoulli()(torch.tensor([[1.0, 0.0]]), torch.tensor([[0.3, -2.0]])).item()
    assert log_p == pytest.approx(stats.bernoulli.logpmf([1, 0], special.expit([0.3, -2.0])).sum())


@pytest.mark.parametrize(
    ("shape", "kernel", "padding"), [((1, 28, 28), 5, 0), ((20, 12, 12), 5, 0), ((3, 27, 22), 4, 0), ((5, 7, 9), 3, 1)]
)
def test_sparse_convolution_gradient_equals_pytorchs(shape, kernel, padding):
    torch.manual_seed(0)
    layer, x = Downsample(shape[0], 7, kernel, padding=padding), torch.randn(3, *shape, requires_grad=True)
    ours, theirs = layer(x), F.max_pool2d(F.conv2d(x, layer.weight, layer.bias, padding=padding).relu(), 2)
    direction = torch.randn(ours.shape)
    gradients = [torch.autograd.grad(out, [x, layer.weight, layer.bias], direction) for out in (ours, theirs)]
    torch.testing.assert_close([ours, gradients[0]], [theirs, gradients[1]], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 27, 27), (1, 8, 8), (3, 50, 71), (166,)])
def test_decoder_mirrors_the_encoder(shape):
    chosen = tuned_part("encoder", "by_shape").for_shape(shape).architecture(shape, None)
    assert chosen.encoder()(torch.zeros(2, *shape)).shape == (2, chosen.width)
    assert chosen.decoder(4)(torch.zeros(2, 4)).shape == (2, *shape)
