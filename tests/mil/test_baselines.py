"""The field's aggregators, against torchmil's models and against their papers' formulas for one bag at a time."""

from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import configured, witness_bags
from torch.nn import functional as F
from torch.testing import assert_close
from torchmil import models

from fewlabel.mil.objectives.label import LabelLoss
from fewlabel.mil.packing import Batch, Layout, PackedBags
from fewlabel.mil.parts import Blueprint
from fewlabel.parts.building import tuned_part
from fewlabel.parts.context import numbered_classes

WIDTH, SIZES = 16, [23, 1, 9, 4, 16, 2]
LAYOUT = Layout.of(torch.tensor(SIZES))
Z = torch.randn(sum(SIZES), WIDTH, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
BAGS = Z.split(SIZES)
NAMES = ["clam", "dsmil", "transmil", "dtfd", "acmil"]


def ours(name, n_classes=2, **settings):
    torch.manual_seed(0)
    return (
        tuned_part("aggregator", name)(Blueprint(WIDTH, numbered_classes(n_classes), None, None), **settings)
        .double()
        .eval()
    )


def copy(*pairs):
    for theirs, own in pairs:
        theirs.load_state_dict(own.state_dict())


def as_log_odds(theirs, own):
    theirs.load_state_dict({name: value[1:] - value[:1] for name, value in own.state_dict().items()})


def copy_pool(theirs, own):
    copy((theirs.fc1.module, own.V), (theirs.fc2, own.w))
    if theirs.gated:
        copy((theirs.fc_gated.module, own.U))
    else:
        own.U = None


def log_odds(aggregator):
    logits = aggregator(Z, LAYOUT).logits
    return logits[:, 1] - logits[:, 0]


def test_ranks_count_from_the_highest_of_each_bag():
    expected = torch.cat([bag.argsort(dim=0, descending=True).argsort(dim=0) for bag in BAGS])
    assert torch.equal(LAYOUT.rank(Z), expected) and torch.equal(LAYOUT.rank(Z[:, 0]), expected[:, 0])


def test_clam_is_torchmils():
    own, theirs = ours("clam", k=4, subtyping=True, instance_weight=1), models.CLAM_SB((WIDTH,), k_sample=4, gated=True)
    copy_pool(theirs.double().pool, own.pool)
    as_log_odds(theirs.classifier.module, own.head)
    assert_close(log_odds(own), torch.cat([theirs(bag[None]) for bag in BAGS]))
    del theirs.inst_loss_fn  # the smooth hinge of two classes is a cross-entropy with a margin of 1
    theirs.inst_loss_fn = lambda logits, y: F.cross_entropy(logits - F.one_hot(y.long()[:, 0], 2), y.long()[:, 0])
    for code, classifier in enumerate(theirs.inst_classifiers):
        rows = own.instance_head.state_dict().items()
        classifier.module.load_state_dict({name: torch.stack([0 * value[code], value[code]]) for name, value in rows})
    for bag, y in ((BAGS[0], torch.tensor([1])), (BAGS[2], torch.tensor([0]))):
        alone = Layout.of(torch.tensor([len(bag)]))
        summed = theirs.compute_inst_loss(theirs(bag[None], return_att=True)[1], bag[None], y)
        assert own.loss(bag, alone, own(bag, alone), y).item() == pytest.approx(summed.item() / 2, rel=1e-4)


def test_dsmil_is_torchmils():
    own, theirs = ours("dsmil"), models.DSMIL((WIDTH,), nonlinear_q=True).double()
    copy((theirs.q_nn, own.query), (theirs.inst_classifier, own.instance_head), (theirs.bag_classifier, own.head))
    assert_close(log_odds(own), torch.cat([theirs.predict(bag[None]) for bag in BAGS]))
    attention = torch.cat([theirs(bag[None], return_att=True)[1].flatten() for bag in BAGS])
    assert_close(own(Z, LAYOUT).attention, attention)


@pytest.mark.parametrize("number", [0, 2, 3])
def test_transmil_is_torchmils_when_every_token_is_a_landmark(number):
    own, n_tokens = ours("transmil", heads=2), int(np.ceil(SIZES[number] ** 0.5)) ** 2 + 1
    theirs = models.TransMIL((WIDTH,), WIDTH, n_heads=2, n_landmarks=n_tokens, pinv_iterations=20).double()
    theirs.cls_token.data = own.token.data
    for layer, mine in zip(theirs.layers, (own.first, own.second), strict=True):
        copy((layer.att_module.qkv_nn, mine.qkv))
        layer.att_module.out_proj = mine.w
    copy(*zip(theirs.pos_layer.children(), own.kernels, strict=True))
    as_log_odds(theirs.classifier, own.head)
    assert_close(log_odds(own)[number], theirs(BAGS[number][None])[0], atol=1e-4, rtol=0)


def test_dtfd_is_torchmils_on_the_same_pseudo_bags(monkeypatch):
    own, theirs = ours("dtfd"), models.DTFDMIL((WIDTH,), n_groups=5, distill_mode="afs").double()
    copy_pool(theirs.attention_pool, own.first)
    copy_pool(theirs.u_attention_pool, own.second)
    as_log_odds(theirs.classifier.module, own.first_head)
    as_log_odds(theirs.u_classifier.module, own.head)
    y, found = torch.arange(len(BAGS)) % 2, []
    for bag, label in zip(BAGS, y, strict=True):
        order = own.first.scores(bag).flatten().argsort(descending=True).numpy()
        monkeypatch.setattr(np, "array_split", lambda _, n, order=order: [order[first::n] for first in range(n)])
        found.append(theirs.compute_loss(label[None], bag[None]))
    assert_close(log_odds(own), torch.cat([logit for logit, _ in found]))
    expected = np.mean([losses["BCEWithLogitsLoss_t2"].item() for _, losses in found])
    assert own.loss(Z, LAYOUT, own(Z, LAYOUT), y).item() == pytest.approx(expected, rel=1e-5)


def test_acmils_loss_is_its_papers():
    own, y, expected = ours("acmil", n_classes=3, branches=4), torch.arange(len(BAGS)) % 3, []
    for bag, label in zip(BAGS, y, strict=True):
        branches = own.pool.scores(bag).softmax(dim=0).T
        logits = [own.branch_head(weights @ bag).view(3, 4)[:, number] for number, weights in enumerate(branches)]
        cosines = [F.cosine_similarity(*pair, dim=0) for pair in combinations(branches, 2)]
        expected.append(F.cross_entropy(torch.stack(logits), label.repeat(4)) + sum(cosines) / len(cosines))
    assert_close(own.loss(Z, LAYOUT, own(Z, LAYOUT), y), sum(expected) / len(BAGS))


def test_acmil_hides_the_most_attended_in_training_alone():
    own = ours("acmil", branches=1, k=3, masking=1.0)
    shown, hidden = own(Z, LAYOUT).attention, own.train()(Z, LAYOUT).attention == 0
    assert LAYOUT.sum(hidden.long()).tolist() == [3, 0, 3, 2, 3, 1]
    assert set(hidden[:23].nonzero().flatten().tolist()) == set(shown[:23].topk(3).indices.tolist())


@pytest.mark.parametrize("name", NAMES)
def test_each_method_learns_three_classes(name):
    def three(n, seed):
        data = witness_bags(n, seed=seed)
        shifted = [bag + 2 * (number % 3 == 0) for number, bag in enumerate(data.examples)]
        return data.examples.from_list(shifted), np.where(np.arange(n) % 3 == 0, 2, data.y)

    method, _ = configured("bags", f"method={name}", "trainer.max_epochs=15", "method.learning_rate=0.002")
    bags, y = three(90, seed=1)
    assert (method.fit(*three(150, seed=0)).infer(bags).probabilities.argmax(axis=1) == y).mean() > 0.8


def test_dsmil_adds_the_losses_of_its_two_streams_as_torchmil_does():
    own, theirs = ours("dsmil"), models.DSMIL((WIDTH,), nonlinear_q=True).double()
    copy((theirs.q_nn, own.query), (theirs.inst_classifier, own.instance_head), (theirs.bag_classifier, own.head))
    alone, y = Layout.of(torch.tensor([len(BAGS[0])])), torch.tensor([1])
    step = SimpleNamespace(output=own(BAGS[0], alone), batch=Batch(PackedBags(BAGS[0], alone), y))
    loss = LabelLoss(SimpleNamespace(outcome=numbered_classes(2)))(step, None)["loss"]
    assert_close(loss, sum(theirs.compute_loss(y, BAGS[0][None])[1].values()).double() / 2, atol=1e-6, rtol=0)
