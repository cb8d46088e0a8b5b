"""Check a GPU: every neural method trains on it, learns, and predicts there what a saved copy predicts on a CPU.

Each fit is timed against one CPU core, and folds stacked against one by one. Needs neither Hydra, W&B nor a
download. Exits with 1 on a failure.
"""

import argparse
import multiprocessing
import os
import pickle
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import joblib
import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags
from fewlabel.methods.auto import AutoBags
from fewlabel.methods.bags import BagLearning
from fewlabel.methods.rows import RowLearning
from fewlabel.mil.learner import BagLearner
from fewlabel.mil.vae_embedding import VAEEmbedding
from fewlabel.nn.devices import training_device
from fewlabel.outcomes.base import UNLABELED
from fewlabel.parts.building import tuned_part
from fewlabel.parts.context import FitContext
from fewlabel.preprocessing.prototypes import PrototypeEmbedding
from fewlabel.study.fold import fit_method
from fewlabel.study.splits import Protocol, make_split
from fewlabel.study.stacks import fit_together
from fewlabel.tabular.auto import AutoRows
from fewlabel.tabular.feature_bags import FeatureBlend, InstanceTrees
from fewlabel.tabular.mlp import MLP
from fewlabel.tabular.pseudo_label import PseudoLabelClassifier
from fewlabel.tabular.svm import SoftmaxSVC

SHAPES = {"features": (166,), "grey": (1, 28, 28), "colour": (3, 27, 27)}
N_LABELLED, N_TRAIN, N_TEST = 48, 96, 60
LEAST_AUC, MOST_DIFFERENCE = 0.9, 1e-4


def learner(trainer, aggregator, *objectives):
    return BagLearner(
        aggregator=aggregator, objectives={name: name for name in ("label", *objectives)}, trainer=trainer
    )


def baseline(name, trainer):
    return BagLearning(learner(trainer, name))


def contrastive(trainer):
    return learner(trainer, "witnesses", "contrast", "region", "consistency").set_params(encoder="normalised")


def auto(trainer):
    features = FeatureBlend(rows=AutoRows(), trees=InstanceTrees(), prototypes=PrototypeEmbedding(), rows_share=0.1)
    return AutoBags(features, learner(trainer, "attention"), contrastive(trainer), network_share=0.1, even_at=6)


WITH_HIDDEN_LAYER = partial(tuned_part("aggregator", "attention"), head_width=64)
METHODS = {
    "ad_mil": lambda trainer: BagLearning(learner(trainer, "attention")),
    "ssmilvae": lambda trainer: BagLearning(learner(trainer, WITH_HIDDEN_LAYER, "bound")),
    "consistency_mil": lambda trainer: BagLearning(learner(trainer, "instance_scores", "consistency")),
    "contrastive_mil": lambda trainer: BagLearning(contrastive(trainer)),
    **{name: partial(baseline, name) for name in ("clam", "dsmil", "transmil", "dtfd", "acmil")},
    "both_objectives": lambda trainer: BagLearning(learner(trainer, "attention", "bound", "consistency")),
    "auto": lambda trainer: BagLearning(auto(trainer)),
    "classifier=mlp": lambda trainer: RowLearning(PseudoLabelClassifier(None, MLP(trainer=trainer))),
    "embedding=vae": lambda trainer: RowLearning(
        PseudoLabelClassifier(None, SoftmaxSVC()), VAEEmbedding(trainer=trainer)
    ),
}


def make_bags(kind, n, seed):
    """Bags of about 20 noisy instances. In a positive bag, a third of them have a bright centre."""
    rng, y, shape = np.random.default_rng(seed), np.arange(n) % 2, SHAPES[kind]
    bags = [rng.integers(0, 100, (rng.integers(15, 26), *shape), dtype=np.uint8) for _ in y]
    for bag, label in zip(bags, y, strict=True):
        centre = (slice(8, 20),) if kind == "features" else (..., slice(8, 20), slice(8, 20))
        bag[(slice(len(bag) // 3), *centre)] += np.uint8(150 * label)
    return Bags.from_list(bags), y


def timed_fit(name, kind, accelerator, epochs):
    bags, y = make_bags(kind, N_TRAIN, seed=0)
    y[N_LABELLED:] = UNLABELED
    METHODS[name]({"accelerator": accelerator, "max_epochs": 1}).fit(bags, y)  # loads the kernels
    start = time.perf_counter()
    method = METHODS[name]({"accelerator": accelerator, "max_epochs": epochs}).fit(bags, y)
    return method, time.perf_counter() - start


def hide_gpus():
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    torch.set_num_threads(1)


def cpu_seconds(name, kind, epochs):
    return timed_fit(name, kind, "cpu", epochs)[1]


def cpu_probabilities(saved, bags):
    assert not torch.cuda.is_available()
    return pickle.loads(saved).infer(bags).probabilities


def check(name, kind, arguments, cpus, on_cpu):
    """Print a row of the table, and return whether it passed."""
    method, seconds = timed_fit(name, kind, arguments.accelerator, arguments.epochs)
    bags, y = make_bags(kind, N_TEST, seed=1)
    probabilities = method.infer(bags).probabilities
    auc = roc_auc_score(y, probabilities[:, 1])
    difference = np.abs(probabilities - cpus.submit(cpu_probabilities, pickle.dumps(method), bags).result()).max()
    passed = auc >= LEAST_AUC and difference <= MOST_DIFFERENCE
    figures = f"{auc:6.3f}{difference:12.0e}{seconds:8.2f}{on_cpu.result():8.2f}{on_cpu.result() / seconds:7.1f}"
    print(f"{name:17}{kind:9}{figures}  {'ok' if passed else 'FAILED'}", flush=True)
    return passed


def check_stack(arguments):
    """Time a stack against five of its folds one by one. All must learn."""
    (bags, y), n_alone = make_bags("features", N_TRAIN, seed=0), min(5, arguments.folds)
    data = Dataset("bags", bags, y, ("negative", "positive"), np.arange(N_TRAIN).astype(str))
    folds = [
        (make_split(data, Protocol(labels=N_LABELLED), *divmod(seed, 10)), seed) for seed in range(arguments.folds)
    ]
    method = METHODS["ad_mil"]({"accelerator": arguments.accelerator, "max_epochs": arguments.epochs})
    fit_together(method, "ignored", folds[:2], FitContext())  # loads the kernels
    start = time.perf_counter()
    stacked = [fit.method for fit in fit_together(method, "ignored", folds, FitContext())]
    between = time.perf_counter()
    alone = [fit_method(method, "ignored", *fold, FitContext()).method for fold in folds[:n_alone]]
    in_stack, one = between - start, (time.perf_counter() - between) / n_alone
    aucs = [roc_auc_score(y, fitted.infer(bags).probabilities[:, 1]) for fitted in (*stacked, *alone)]
    passed = min(aucs) >= LEAST_AUC
    figures = f"{in_stack:.2f} s, the time of {in_stack / one:.1f} one by one; lowest AUC {min(aucs):.3f}"
    print(f"{len(folds)} folds of ad_mil stacked: {figures}  {'ok' if passed else 'FAILED'}")
    return passed


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--accelerator", default="gpu", help="cpu tries the script itself")
    options.add_argument("--epochs", type=int, default=20)
    options.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options.add_argument("--kinds", nargs="+", choices=SHAPES, default=list(SHAPES))
    options.add_argument("--folds", type=int, default=50, help="that are stacked")
    arguments = options.parse_args()
    torch.set_num_threads(1)
    device = training_device({"accelerator": arguments.accelerator})
    print(f"{torch.cuda.get_device_name() if device.type == 'cuda' else device}, PyTorch {torch.__version__}")
    print(f"{'method':17}{'bags':9}{'AUC':>6}{'from CPU':>12}{'GPU s':>8}{'CPU s':>8}{'ratio':>7}")
    failures = 0
    cases = [(name, kind) for name in arguments.methods for kind in arguments.kinds]
    n_cpus = min(8, max(1, joblib.cpu_count(only_physical_cores=True) - 1))
    with ProcessPoolExecutor(n_cpus, multiprocessing.get_context("spawn"), hide_gpus) as cpus:
        on_cpu = {case: cpus.submit(cpu_seconds, *case, arguments.epochs) for case in cases}
        for name, kind in cases:
            try:
                failures += not check(name, kind, arguments, cpus, on_cpu[name, kind])
            except Exception:
                print(f"{name:17}{kind:9}FAILED\n{traceback.format_exc()}", flush=True)
                failures += 1
    return int(not check_stack(arguments) or failures > 0)


if __name__ == "__main__":
    sys.exit(main())
