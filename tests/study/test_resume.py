"""A study survives faults, tested with real processes and signals."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from helpers import BRIEF, COMMAND, cases, cli, own_table, process, results, run, scores, succeed

from fewlabel.nn.module import Trainable

STUDY = [
    "dataset=wine",
    "method=poisson",
    "classifier=random_forest",
    "classifier.n_estimators=8",
    "protocol.folds=20",
]


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory):
    """The folder of a study that met no fault."""
    folder = tmp_path_factory.mktemp("whole")
    run(*STUDY, f"out={folder}")
    return folder


def start(*words, **options):
    command = [*COMMAND, "run", *BRIEF, *words]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True, **options)


def wait_for(pattern, command):
    while not any(Path("study").glob(pattern)):
        assert command.poll() is None
        time.sleep(0.005)


def stamps():
    return {path: path.stat().st_mtime_ns for path in Path("study").glob("cells/*/*.npz")}


def alive(child):
    with contextlib.suppress(psutil.NoSuchProcess):
        return child.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_after_a_signal_the_rerun_equals_an_uninterrupted_run(number, uninterrupted):
    command = start(*STUDY, "workers=2", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler))
    wait_for("cells/*/*.npz", command)
    children = psutil.Process(command.pid).children(recursive=True)
    (os.killpg if number == signal.SIGINT else os.kill)(command.pid, number)  # a terminal signals the whole group
    assert command.wait(60) != 0
    deadline = time.monotonic() + 30
    while any(map(alive, children)):
        assert time.monotonic() < deadline, "a worker outlived the command"
        time.sleep(0.05)
    finished = stamps()
    assert len(children) >= 2
    assert 0 < len(finished) < 40
    if number != signal.SIGKILL:
        assert len(results()) == len(finished)
    assert f"{len(finished)} already done" in run(*STUDY)
    assert finished.items() < stamps().items()
    pd.testing.assert_frame_equal(scores(), scores(uninterrupted), check_exact=True)


def test_after_a_full_disk(uninterrupted):
    shutil.copytree(uninterrupted, "study")
    for path in list(stamps())[::2]:
        path.unlink()
    full = process("run", *BRIEF, *STUDY, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600)))
    assert full.returncode != 0
    assert "Traceback" not in full.stderr
    assert "20 already done" in run(*STUDY)
    pd.testing.assert_frame_equal(scores(), scores(uninterrupted), check_exact=True)


def test_two_commands_on_one_folder(uninterrupted):
    commands = [start(*STUDY), start(*STUDY)]
    assert [command.wait(300) for command in commands] == [0, 0]
    pd.testing.assert_frame_equal(scores(), scores(uninterrupted), check_exact=True)


def test_a_neural_fold_resumes_from_its_checkpoint(monkeypatch):
    words = [
        "dataset=digit_bags",
        "dataset.n_train=20",
        "dataset.n_test=20",
        "protocol.labels=8",
        "method=consistency_mil",
    ]
    words += ["method.start_accuracy=0", "protocol.twins=false", "trainer.max_epochs=12"]
    command = start(*words, env=os.environ | {"FEWLABEL_CHECKPOINT_SECONDS": "0"})
    wait_for("cells/*/*.checkpoints/*.ckpt", command)
    command.terminate()
    assert command.wait(60) != 0
    epochs, hook = [], Trainable.on_train_epoch_end
    monkeypatch.setattr(Trainable, "on_train_epoch_end", lambda self: (epochs.append(self.current_epoch), hook(self)))
    run(*words)
    assert epochs[0] > 0
    assert not list(Path("study").glob("cells/*/*.checkpoints"))
    run(*words, "out=whole")
    pd.testing.assert_frame_equal(scores(), scores("whole"), check_exact=True)


def test_more_repeats_reuse_the_earlier_ones_and_a_dry_run_counts_what_is_left():
    run("dataset=wine")
    before = stamps()
    assert "4 of 6" in run("dataset=wine", "protocol.repeats=3", "--dry-run")
    assert stamps() == before
    assert "2 already done, 4 to compute" in run("dataset=wine", "protocol.repeats=3")
    assert before.items() < stamps().items()
    run("dataset=wine")
    assert len(results()) == 6


@pytest.mark.usefixtures("blank_pictures")
def test_changed_data_are_recomputed_and_moved_data_are_not():
    cases().to_csv("cases.csv", index=False)
    run(*own_table())
    first = set(results().cell_id)
    Path("moved").mkdir()
    assert "0 to compute" in run(*own_table(shutil.copy("cases.csv", "moved")))
    cases(seed=1).to_csv("cases.csv", index=False)
    assert "2 to compute" in run(*own_table())
    assert len(results()) == 2
    assert not first & set(results().cell_id)
    succeed("report", "study", "--superseded")
    assert f"superseded, {first.pop()[:6]}" in Path("study/report/tables/accuracy.csv").read_text()
    assert "2 to compute" in run(*own_table(), "classifier.C=2")


@pytest.mark.usefixtures("blank_pictures")
@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: b"", lambda data: data[:200] + data[:199:-1]])
def test_a_damaged_record_is_named_and_recomputed(damage):
    run("dataset=wine")
    before, path = scores(), min(stamps())
    path.write_bytes(damage(path.read_bytes()))
    path.with_name("cell.json").write_text("{")
    assert cli("report", "study").status == 0
    assert len(results()) == 1
    assert f"{path} is damaged" in run("dataset=wine")
    pd.testing.assert_frame_equal(scores(), before, check_exact=True)
