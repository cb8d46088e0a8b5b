"""Choosing and sharing devices. All of this runs without a GPU."""

import gc
import multiprocessing
import runpy
import subprocess
import sys
import weakref
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from helpers import BRIEF, ROOT, answers, cli, configured, results, run, witness_bags
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

from fewlabel.core.errors import InputError
from fewlabel.data.examples import Bags
from fewlabel.mil import batches
from fewlabel.mil.learner import BagLearner
from fewlabel.mil.objectives.region import RegionLabels
from fewlabel.mil.vae_embedding import VAEEmbedding
from fewlabel.nn import devices, training
from fewlabel.parts.base import copy_for
from fewlabel.parts.context import FitContext
from fewlabel.readers.bags import folder_bags
from fewlabel.study import workers
from fewlabel.study.plan import Plan

ALL_OBJECTIVES = {name: name for name in ("label", "bound", "consistency")}
LEARNERS = [
    pytest.param(BagLearner, id="ad_mil"),
    pytest.param(partial(BagLearner, aggregator="instance_scores", objectives=ALL_OBJECTIVES), id="all_objectives"),
    pytest.param(VAEEmbedding, id="vae"),
]
BASELINES = [
    pytest.param(partial(BagLearner, aggregator=name), id=name)
    for name in ("clam", "dsmil", "transmil", "dtfd", "acmil")
]
STAGED = {"contrast": "contrast", "region": partial(RegionLabels, decides="instance"), "label": "label"}
CONTRASTIVE = partial(BagLearner, encoder="normalised", aggregator="witnesses", objectives=STAGED)
SHAPES = pytest.mark.parametrize("shape", [(5,), (1, 8, 8), (3, 8, 8)], ids=["features", "grey", "colour"])
Y = np.array([0, 1, 0, 1, -1, -1])


def bags_of(shape):
    return Bags.from_list(list(np.random.default_rng(0).integers(0, 256, (len(Y), 3, *shape), dtype=np.uint8)))


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(devices, "_cuda_works", devices._cuda_works.__wrapped__)


def test_apples_gpu_is_used_only_on_demand(no_gpu, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    chosen = [devices.training_device({"accelerator": name}).type for name in ("auto", "gpu", "mps")]
    assert chosen == ["cpu", "mps", "mps"]


def test_a_card_that_runs_no_kernel_is_named_and_passed_over(no_gpu, monkeypatch, caplog):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    assert devices.training_device(None).type == "cpu"
    assert "no kernel image" in caplog.text


def test_a_card_that_is_listed_and_runs_no_kernel_gets_no_worker(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: (1, 2))
    monkeypatch.setattr(devices, "_cuda_works", lambda gpu: gpu == 1)
    assert devices.usable_cards() == {1: (1, 2)}


def test_many_copies_of_a_small_set_cannot_fill_a_card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (2500, 10_000))
    kept = [devices.reserve_on_gpu((size,), torch.uint8, devices.CPU) is not None for size in (10, 200)]
    assert kept == [True, False]


def test_prediction_works_whichever_way_the_user_set_tf32():
    cudnn = torch.backends.cudnn
    cudnn.rnn.fp32_precision = "ieee"  # unlike that of convolutions, which the older switch cannot express
    try:
        with devices.full_precision():
            assert cudnn.conv.fp32_precision == "ieee"
        assert cudnn.conv.fp32_precision == "tf32"
    finally:
        cudnn.rnn.fp32_precision = "tf32"


def test_steps_on_a_cpu_never_ask_for_a_gpu(monkeypatch):
    asked = []
    for module, name in ((torch.cuda, "is_available"), (torch.accelerator, "current_accelerator")):
        monkeypatch.setattr(module, name, lambda **_: asked.append(1))

    def questions(epochs):
        asked.clear()
        BagLearner(trainer={"max_epochs": epochs, "accelerator": "cpu"}).fit(bags_of((5,)), Y)
        return len(asked)

    questions(1)  # some are asked once in a process
    assert questions(6) == questions(1)


# With any dropout, it fails as a device-side assert does: every later fit of its process fails too.
LOSES_THE_CARD = """
from fewlabel.mil.learner import BagLearner
from fewlabel.nn import devices

class Learner(BagLearner):
    def fit(self, bags, y):
        if self.dropout or devices.is_card_lost():
            devices.is_card_lost = lambda: True
            raise RuntimeError("CUDA error: device-side assert triggered")
        return super().fit(bags, y)
"""


def test_a_worker_that_has_lost_its_card_is_replaced():
    Path("mine").mkdir()
    Path("mine/losing.py").write_text(LOSES_THE_CARD)
    learner = ["--config-dir=mine", "method._target_=losing.Learner", "method.dropout=0.1,0", "trainer.max_epochs=1"]
    status, _, err = cli("run", "-m", *BRIEF, "dataset=wine", "method=ad_mil", *learner, "workers=2")
    assert status == 1 and "2 of 2 folds: RuntimeError: CUDA error" in err, err
    assert list(results().variant.str.contains("dropout=0.1")) == [False, False]


def test_a_fit_takes_the_gpu_that_its_context_names(monkeypatch):
    learner = copy_for(BagLearner(trainer={"max_epochs": 1}), FitContext(gpu=2))
    learner.weights_ = {}
    asked = []

    def stop(**arguments):
        asked.append((arguments["accelerator"], arguments["devices"]))
        assert arguments["accelerator"] == "cpu", "there is no such card"

    monkeypatch.setattr(devices, "_cuda_works", lambda gpu: True)
    monkeypatch.setattr(training.pl, "Trainer", stop)
    with pytest.raises(InputError, match="no such card"):
        learner.fit(bags_of((5,)), Y)
    assert asked[-1] == ("cuda", [2])
    monkeypatch.setattr("fewlabel.mil.learner.restore", lambda make, weights, device: device)
    assert learner.network() == torch.device("cuda", 2)


def test_a_gpu_is_demanded_only_where_the_training_happens(no_gpu):
    words = ["run", *BRIEF, "dataset=wine", "method=ad_mil", "trainer.max_epochs=1", "trainer.accelerator=gpu"]
    assert cli(*words, "--dry-run").status == 0
    status, _, err = cli(*words)
    assert status == 1
    assert cli(*words, *answers(err)[0]).status == 0


@pytest.mark.parametrize("setting", ["trainer.precision=bf16-true", "trainer.accelerator=gup"])
def test_settings_that_cannot_train_are_refused_beforehand(setting):
    status, _, err = cli("run", *BRIEF, "dataset=wine", "method=ad_mil", setting, "--dry-run")
    assert status == 2
    assert setting.partition("=")[0] in err


@SHAPES
@pytest.mark.parametrize("learner", [*LEARNERS, pytest.param(CONTRASTIVE, id="contrastive")])
def test_double_precision_trains(learner, shape):
    trained = learner(trainer={"max_epochs": 2, "precision": 64}).fit(bags_of(shape), Y)
    assert trained.weights_["encoder.0.weight" if len(shape) == 3 else "encoder.1.weight"].dtype == np.float64
    assert trained.network().embed(torch.tensor(bags_of(shape)[0]).to(trained.network().device)).isfinite().all()


def test_gradients_are_clipped_in_mixed_precision():
    def head(**settings):
        learner = BagLearner(weight_decay=0, trainer={"precision": "bf16-mixed", **settings})
        return learner.fit(bags_of((1, 8, 8)), Y).weights_["aggregator.head.bias"]  # starts at 0

    # Adam ignores a gradient's scale until it is below its epsilon.
    assert np.abs(head(max_epochs=2, gradient_clip_val=1e-14)).max() < 1e-7 < np.abs(head(max_epochs=2)).max()


def test_a_fit_frees_its_copy_of_the_data_at_once(monkeypatch):
    copies, pack = [], batches.BagReader.pack

    def watched(reader, *arguments):
        copies.append(weakref.ref(reader.resident))
        return pack(reader, *arguments)

    monkeypatch.setattr(batches.BagReader, "pack", watched)
    gc.disable()
    try:
        BagLearner(trainer={"max_epochs": 2}).fit(witness_bags().examples, witness_bags().y)
        assert {copy() is None for copy in copies} == {True}
    finally:
        gc.enable()


@pytest.mark.parametrize(("free", "kept"), [(50, True), (10, False)])
def test_data_leave_room_on_a_shared_card(monkeypatch, free, kept):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free, 100))
    assert (devices.reserve_on_gpu((40,), torch.uint8, devices.CPU) is not None) == kept


@pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="fake CUDA tensors need a build for CUDA")
@pytest.mark.skipif(torch.__version__ < "2.14", reason="an older PyTorch may ask for a driver even for fake tensors")
@SHAPES
@pytest.mark.parametrize("learner", [*LEARNERS, *BASELINES, pytest.param(CONTRASTIVE, id="contrastive")])
def test_batches_losses_and_inference_stay_on_the_gpu(learner, shape, monkeypatch):
    bags, cuda, repeat = bags_of(shape), torch.device("cuda", 0), torch.repeat_interleave
    module = learner(trainer={"max_epochs": 1, "accelerator": "cpu"}).fit(bags, Y).network().train()
    for objective in module.objectives.values():
        objective.started = True
    monkeypatch.setattr(batches, "reserve_on_gpu", lambda *_: None)
    monkeypatch.setattr(torch, "repeat_interleave", lambda sizes: repeat(sizes, output_size=3 * len(sizes)))
    monkeypatch.setattr(FakeTensor, "tolist", lambda sizes: [3] * len(sizes))  # fake tensors hold no values
    monkeypatch.setattr(FakeTensor, "__int__", lambda background: 0)
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        for part in module.modules():
            for tensors in (part._parameters, part._buffers):
                tensors |= {name: value.to(cuda) for name, value in tensors.items() if value is not None}
        labels = batches.BagLabels(Y, Y >= 0, np.zeros(len(Y), bool))
        epoch = batches.BagBatches(batches.BagReader(bags, cuda, 8), labels, 8, 2).epoch
        terms = module.loss_terms(batch := next(epoch(np.random.default_rng(0))))
        module.eval()
        outputs = (
            module(batch.labelled.x, batch.labelled.layout) if module.aggregator else [module.embed(batch.labelled.x)]
        )
    assert {term.device for term in (*terms.values(), *outputs)} == {cuda}


@pytest.mark.parametrize(
    ("settings", "asked"),
    [
        (["method=poisson"], set()),
        (["method=poisson", "embedding=pretrained"], set()),  # the encoder has run before the folds
        (["method=auto", "trainer.accelerator=cpu"], {"cpu"}),
        (["method=ad_mil", "method.dropout=[0,0.1]", "trainer.accelerator=gpu"], {"gpu"}),
    ],
)
def test_a_plan_knows_what_its_networks_run_on(settings, asked):
    assert Plan(None, None, None, *configured("bags", *settings)).accelerators == asked


@pytest.mark.parametrize(
    ("accelerator", "free", "network_workers"), [("auto", 2**31, 2), ("auto", 2**35, 4), ("cpu", 2**31, 4)]
)
def test_a_card_gets_the_workers_that_its_memory_holds(monkeypatch, accelerator, free, network_workers):
    begun = []

    def begin(worker, task):
        begun.append((worker, bool(task.plans[0].accelerators)))
        workers.run_task(task, worker.store)
        worker.task, (worker.pipe, far_end) = task, multiprocessing.Pipe()
        far_end.send(None)

    monkeypatch.setattr(workers._Worker, "begin", begin)
    monkeypatch.setattr(workers, "usable_cards", lambda: {1: (free, 2**36), 2: (2**30, 2**36)})  # card 0 is too old
    monkeypatch.setattr(workers, "default_workers", lambda tasks: 4)
    words = ["dataset=wine", "method=dsmil,supervised", "protocol.folds=4", "trainer.max_epochs=1"]
    run(*words, f"trainer.accelerator={accelerator}", "workers=null")
    assert len({worker for worker, _ in begun}) == 4
    assert len({worker for worker, neural in begun if neural}) == network_workers
    assert [worker.gpu for worker, _ in begun[:2]] == ([1, 2] if accelerator == "auto" else [None, None])
    assert len(results(Path("study"))) == 8


@pytest.mark.parametrize("suffix", [".npy", ".h5", ".pt"])
def test_slides_on_disk_are_read_in_part_and_train_as_in_memory(suffix, monkeypatch):
    slides = np.random.default_rng(0).normal(size=(len(Y), 50, 5)).astype(np.float16)
    Path("slides").mkdir()
    for number, slide in enumerate(slides):
        path = f"slides/s{number}{suffix}"
        if suffix == ".h5":
            with h5py.File(path, "w") as file:
                file["features"] = slide[None]
        else:
            np.save(path, slide) if suffix == ".npy" else torch.save(torch.tensor(slide), path)
    learner = BagLearner(objectives=ALL_OBJECTIVES, max_instances=8, trainer={"max_epochs": 3})
    expected = learner.fit(Bags.from_list(list(slides)), Y).history_
    monkeypatch.setattr(folder_bags, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(batches, "HOST_BYTES", 0)
    on_disk = folder_bags.scan_bags(Path("slides"), folder_bags.bag_paths(Path("slides")), None).bags
    assert learner.fit(on_disk, Y).history_ == expected
    monkeypatch.delattr(folder_bags.FileSource, "__getitem__")
    assert (on_disk.instances(1, np.array([7, 2])) == slides[1][[7, 2]]).all()


def test_the_gpu_checks_auto_trains():
    """It is put together by hand, so no config follows a change of its parts."""
    make = runpy.run_path(ROOT / "scripts/check_gpu.py")["METHODS"]["auto"]
    data = witness_bags(12)
    assert make({"max_epochs": 1}).fit(data.examples, data.y).infer(data.examples).values.shape == (12, 2)


def test_the_gpu_check_runs_without_hydra_and_wandb():
    blocked = "import runpy, sys; sys.modules.update(hydra=None, wandb=None); sys.argv.pop(0); "
    script = [ROOT / "scripts/check_gpu.py", "--accelerator=cpu", "--kinds=features", "--folds=2", "--methods=ad_mil"]
    script += ["--parts", "methods", "stacks"]
    line = [sys.executable, "-c", blocked + "runpy.run_path(sys.argv[0], run_name='__main__')", *script]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count(" ok") == 3, done.stdout + done.stderr
