"""ssMILVAE on its paper's schedule."""

from collections import Counter

import pandas as pd
import pytest
from helpers import run, scores

from fewlabel.mil.objectives.bound import BoundStage

STUDY = ["dataset=digit_bags", "dataset.n_train=20", "dataset.n_test=20", "method=ssmilvae", "method.schedule=paper"]
STUDY += ["trainer.max_epochs=3", "dataset.bag_size=4", "protocol.twins=false"]


@pytest.fixture
def passes(monkeypatch):
    """How many bags each stage saw in each of its epochs."""
    seen, loss_terms = {}, BoundStage.loss_terms

    def counting(self, batch):
        seen.setdefault(self, Counter())[self.current_epoch] += len(batch.labelled.layout.sizes)
        return loss_terms(self, batch)

    monkeypatch.setattr(BoundStage, "loss_terms", counting)
    return lambda: sorted(list(epochs.values()) for epochs in seen.values())


def test_each_epoch_passes_over_all_bags_and_the_twins_over_the_labelled(passes):
    run(*STUDY, "protocol.labels=6", "protocol.twins=true")
    assert passes() == [[6, 6, 6]] * 2 + [[20, 20, 20]] * 2


def test_the_short_schedule_has_no_such_passes(passes):
    run(*STUDY, "protocol.labels=6", "method.schedule=short")
    assert passes() == []


def test_budgets_and_alphas_share_a_folds_passes_and_give_the_same_results(passes):
    run(*STUDY, "protocol.labels=6", "method.alpha=7", "out=study")
    run(*STUDY, "protocol.labels=10", "out=study")
    assert len(passes()) == 2
    run(*STUDY, "protocol.labels=10", "out=alone")
    shared = scores().query("labels == 10").reset_index(drop=True)
    pd.testing.assert_series_equal(shared.auc, scores("alone").auc, check_exact=True)
