"""The networks' arithmetic, against values worked out with NumPy and SciPy."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import special, stats
from torch.nn import functional as F

from fewlabel.mil.ad_mil import AttentionMIL
from fewlabel.mil.consistency import ConsistencyMIL
from fewlabel.mil.likelihoods import Bernoulli, DiscretisedLogistic
from fewlabel.mil.networks import Downsample, architecture
from fewlabel.mil.packing import Batch, Layout, PackedBags
from fewlabel.mil.ssmilvae import SemiSupervisedMILVAE

RNG = np.random.default_rng(0)
LABELLED = [RNG.normal(size=(n, 3)) for n in (2, 1, 4)]
UNLABELLED = [RNG.normal(size=(n, 3)) for n in (3, 2)]
Y = [1, 0, 1]


def packed(bags):
    return PackedBags(torch.tensor(np.concatenate(bags)), Layout.of(torch.tensor([len(bag) for bag in bags])))


def network(learner):
    learner.instance_shape_, learner.n_classes_ = (3,), 2
    torch.manual_seed(0)
    module = learner._untrained().double().eval()
    return module, {name: value.numpy() for name, value in module.state_dict().items()}


def dense(weights, prefix, x, relu_last=True):
    names = [name.removesuffix(".weight") for name in weights if name.startswith(prefix) and name.endswith("weight")]
    for name in names:
        x = x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)
        x = np.maximum(x, 0) if relu_last or name != names[-1] else x
    return x


def gated(weights, z):
    gate = np.tanh(dense(weights, "pool.V", z, False)) * special.expit(dense(weights, "pool.U", z, False))
    return special.softmax(dense(weights, "pool.w", gate, False), axis=0).T[0] @ z


def test_ad_mil_loss():
    module, weights = network(AttentionMIL())
    logits = [dense(weights, "head", gated(weights, dense(weights, "encoder", bag)), False) for bag in LABELLED]
    expected = -np.mean([special.log_softmax(one)[y] for one, y in zip(logits, Y, strict=True)])
    assert module.loss_terms(Batch(packed(LABELLED), torch.tensor(Y)))["loss"].item() == pytest.approx(expected)


@pytest.mark.parametrize("weighting", ["bound", "label"])
def test_ssmilvae_loss(weighting):
    module, weights = network(SemiSupervisedMILVAE(alpha=7.0, latent=2, weighting=weighting))
    torch.manual_seed(1)
    noise = iter(torch.randn(12, 2, dtype=torch.float64).numpy())
    bounds, codes = [], []
    for bag in [*LABELLED, *UNLABELLED]:
        mean, raw = np.split(dense(weights, "posterior", dense(weights, "encoder", bag), False), 2, axis=1)
        sd = np.logaddexp(0, raw - 2) + 1e-4
        codes.append(mean + sd * np.array([next(noise) for _ in bag]))
        kl = -stats.norm.entropy(mean, sd) - stats.norm.logpdf(mean) + sd**2 / 2  # entropy against cross-entropy
        bounds.append(kl.sum() - stats.norm.logpdf(bag, dense(weights, "decoder", codes[-1], False)).sum())
    logits = [dense(weights, "head", dense(weights, "hidden", gated(weights, z)), False) for z in codes[:3]]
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
    module, _ = network(ConsistencyMIL(pooling=pooling))
    s = np.array([-3.0, 0.5, 2.0])
    expected = {
        "lse": special.expit(np.log(np.exp(s).mean())),
        "noisy_or": 1 - np.prod(1 - special.expit(s)),
        "mean": special.expit(s.mean()),
    }
    logits, _ = module.classify(torch.tensor(np.column_stack([0 * s, s])), Layout.of(torch.tensor([3])))
    assert logits.softmax(dim=1)[0, 1].item() == pytest.approx(expected[pooling])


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
    chosen = architecture(None, shape)
    assert chosen.encoder()(torch.zeros(2, *shape)).shape == (2, chosen.width)
    assert chosen.decoder(4)(torch.zeros(2, 4)).shape == (2, *shape)
