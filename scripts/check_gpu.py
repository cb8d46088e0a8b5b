"""Check a GPU, within about eight minutes. Exits with 1 on a failure.

- `methods`: every neural method trains on it, learns, and predicts there what a saved copy predicts on a CPU.
- `stacks`: the folds of `ad_mil` and `ssmilvae`, stacked, against one by one.
- `workers`: a study with several workers on the card, and one that is interrupted and resumed.
- `slides`: bags of a slide's size, from files.
- `encoder`: a pretrained encoder, frozen and fine-tuned. Only this needs a download, or `--model <folder>`.
"""

import argparse
import multiprocessing
import os
import pickle
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import torch
from sklearn.metrics import roc_auc_score

import fewlabel
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags
from fewlabel.encoders.embedding import PretrainedEmbedding
from fewlabel.methods.auto import AutoBags
from fewlabel.methods.bags import BagLearning
from fewlabel.methods.rows import RowLearning
from fewlabel.mil.learner import BagLearner
from fewlabel.mil.vae_embedding import VAEEmbedding
from fewlabel.nn.devices import training_device
from fewlabel.nn.module import Trainable
from fewlabel.outcomes.base import UNLABELED
from fewlabel.parts.building import tuned_part
from fewlabel.parts.context import FitContext
from fewlabel.preprocessing.prototypes import PrototypeEmbedding
from fewlabel.study.fold import fit_method
from fewlabel.study.splits import Protocol, make_split
from fewlabel.study.stacks import fit_together
from fewlabel.tabular.feature_bags import FeatureBlend, InstanceTrees, ShapedProcesses
from fewlabel.tabular.mlp import MLP
from fewlabel.tabular.pseudo_label import PseudoLabelClassifier
from fewlabel.tabular.svm import SoftmaxSVC

SHAPES = {"features": (166,), "grey": (1, 28, 28), "colour": (3, 27, 27)}
N_LABELLED, N_TRAIN, N_TEST = 48, 96, 60
STACKED = ("ad_mil", "ssmilvae")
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
    features = FeatureBlend(
        rows=ShapedProcesses(), trees=InstanceTrees(), prototypes=PrototypeEmbedding(), rows_share=0.1
    )
    return AutoBags(features, learner(trainer, "attention"), contrastive(trainer), even_at=6)


WITH_HIDDEN_LAYER = partial(tuned_part("aggregator", "attention"), head_width=64)
METHODS = {
    "ad_mil": lambda trainer: BagLearning(learner(trainer, "attention")),
    "ssmilvae": lambda trainer: BagLearning(learner(trainer, WITH_HIDDEN_LAYER, "bound")),
    "consistency_mil": lambda trainer: BagLearning(learner(trainer, "instance_scores", "consistency")),
    "contrastive_mil": lambda trainer: BagLearning(contrastive(trainer)),
    **{name: partial(baseline, name) for name in ("clam", "dsmil", "transmil", "dtfd", "acmil")},
    "fixmatch": lambda trainer: BagLearning(learner(trainer, "attention", "fixmatch")),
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


def check_methods(arguments):
    print(f"{'method':17}{'bags':9}{'AUC':>6}{'from CPU':>12}{'GPU s':>8}{'CPU s':>8}{'ratio':>7}")
    cases = [(name, kind) for name in arguments.methods for kind in arguments.kinds]
    n_cpus = min(8, max(1, joblib.cpu_count(only_physical_cores=True) - 1))
    with ProcessPoolExecutor(n_cpus, multiprocessing.get_context("spawn"), hide_gpus) as cpus:
        on_cpu = {case: cpus.submit(cpu_seconds, *case, arguments.epochs) for case in cases}
        return all_of(passes(check, name, kind, arguments, cpus, on_cpu[name, kind]) for name, kind in cases)


def dataset_of(bags, y):
    return Dataset("bags", bags, y, ("negative", "positive"), np.arange(len(y)).astype(str))


def said(text, passed):
    print(f"{text}  {'ok' if passed else 'FAILED'}", flush=True)
    return passed


def check_stacks(arguments):
    return all_of(passes(check_stack, name, kind, arguments) for name in STACKED for kind in arguments.kinds)


def check_stack(name, kind, arguments):
    """Time a stack against two of its folds one by one. All must learn."""
    data = dataset_of(*make_bags(kind, N_TRAIN, seed=0))
    protocol = Protocol(labels=N_LABELLED)
    folds = [(make_split(data, protocol, *divmod(seed, 10)), seed) for seed in range(arguments.folds)]
    brief, method = (
        METHODS[name]({"accelerator": arguments.accelerator, "max_epochs": n}) for n in (1, arguments.epochs)
    )
    fit_together(brief, "used", folds[:2], FitContext())  # loads the kernels
    start = time.perf_counter()
    stacked = [fit.method for fit in fit_together(method, "used", folds, FitContext())]
    between = time.perf_counter()
    alone = [fit_method(method, "used", *fold, FitContext()).method for fold in folds[:2]]
    in_stack, one = between - start, (time.perf_counter() - between) / 2
    lowest = min(roc_auc_score(data.y, fitted.infer(data.examples).values[:, 1]) for fitted in (*stacked, *alone))
    figures = f"{in_stack:.2f} s, the time of {in_stack / one:.1f} one by one; lowest AUC {lowest:.3f}"
    return said(f"{len(folds)} folds of {name} on {kind} stacked: {figures}", lowest >= LEAST_AUC)


def study(data, method, arguments, out, **options):
    """Return the study's seconds, and its records."""
    trainer = {"accelerator": arguments.accelerator, "max_epochs": arguments.epochs}
    usual = {"folds": 4, "repeats": 1, "trainer": trainer, "twins": False, "report": False, "verbose": False}
    start = time.perf_counter()
    (cell,) = fewlabel.run(data, method, out=out, **usual | options).cells
    return time.perf_counter() - start, cell.records


def learnt(records):
    """Tell whether every fold learnt, on the way that was planned."""
    return all(record.scores["auc"] >= LEAST_AUC and not record.notes for record in records)


def check_workers(arguments):
    data = dataset_of(*make_bags("features", N_TRAIN, seed=0))
    took, records = study(data, "clam", arguments, "workers", folds=8)
    passed = said(f"8 folds of clam on every worker: {took:.1f} s, on {records[0].device}", learnt(records))
    for method in ("clam", "ad_mil"):  # alone, and as a stack
        epochs, end_epoch = [], Trainable.on_train_epoch_end

        def interrupted(module, epochs=epochs, end_epoch=end_epoch):
            epochs.append(module.current_epoch)
            if epochs == [0, 1, 2]:
                raise KeyboardInterrupt
            end_epoch(module)

        with mock.patch.object(Trainable, "on_train_epoch_end", interrupted):
            with mock.patch.dict(os.environ, FEWLABEL_CHECKPOINT_SECONDS="0"), suppress(KeyboardInterrupt, SystemExit):
                study(data, method, arguments, method, workers=1)
            records = study(data, method, arguments, method, workers=1)[1]
        passed &= said(f"{method}, stopped in epoch 2, went on at {epochs[3]}", epochs[3] == 2 and learnt(records))
    return passed


def check_slides(arguments):
    rng, y = np.random.default_rng(0), np.arange(24) % 2
    Path("slides").mkdir()
    for number, label in enumerate(y):
        features = rng.standard_normal((arguments.patches, 1024), np.float32)
        features[::4, :200] += 2 * label
        np.save(f"slides/{number}s.npy", features.astype(np.float16))
    data = fewlabel.read_bags("slides", {f"{number}s": label for number, label in enumerate(y)}, group="none")
    passed = True
    for method in ("ad_mil", "transmil"):
        took, records = study(data, method, arguments, f"slides_{method}", folds=2, workers=1)
        passed &= said(f"{method} on slides of {arguments.patches:,} patches: {took:.1f} s", learnt(records))
    return passed


def check_encoder(arguments):
    bags, y = make_bags("colour", 24, seed=0)
    vectors = []
    for accelerator in (arguments.accelerator, "cpu"):
        with mock.patch.dict(os.environ, FEWLABEL_CACHE=str(Path(f"cache{len(vectors)}").resolve())):
            vectors.append(
                PretrainedEmbedding(model=arguments.model, accelerator=accelerator).fit(bags).transform(bags)
            )
    error = np.linalg.norm(vectors[0] - vectors[1]) / np.linalg.norm(vectors[1])
    passed = said(f"The frozen encoder's vectors are {error:.1e} from a CPU's", error < 0.02)
    settings = {"method.encoder": "timm", "method.model": arguments.model, "method.unlabelled_batch_size": 2}
    options = {"folds": 2, "labels": 8, "workers": 1, "settings": settings}
    took, records = study(dataset_of(bags, y), "fixmatch", arguments, "tuned", **options)
    return said(f"fixmatch fine-tuned it: {took:.1f} s", learnt(records)) and passed


def all_of(results):
    """Unlike `all`, this goes on after a failure."""
    return False not in list(results)


def passes(function, *arguments):
    try:
        return function(*arguments)
    except Exception:
        return said(f"{function.__name__}:\n{traceback.format_exc()}", False)


PARTS = {
    "methods": check_methods,
    "stacks": check_stacks,
    "workers": check_workers,
    "slides": check_slides,
    "encoder": check_encoder,
}


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--accelerator", default="gpu", help="cpu tries the script itself")
    options.add_argument("--epochs", type=int, default=20)
    options.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options.add_argument("--kinds", nargs="+", choices=SHAPES, default=list(SHAPES))
    options.add_argument("--folds", type=int, default=50, help="that are stacked")
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options.add_argument("--patches", type=int, default=10_000, help="of a slide")
    options.add_argument("--model", default="timm/resnet18.a1_in1k", help="a name, or a folder's whole path")
    arguments = options.parse_args()
    torch.set_num_threads(1)
    device = training_device({"accelerator": arguments.accelerator})
    print(f"{torch.cuda.get_device_name() if device.type == 'cuda' else device}, PyTorch {torch.__version__}")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return int(not all_of(passes(PARTS[name], arguments) for name in arguments.parts))


if __name__ == "__main__":
    sys.exit(main())
