"""The real W&B client against a server on the loopback interface."""

import json
import threading
import time
from pathlib import Path

import pandas as pd
import pytest
import wandb
from helpers import BRIEF, cases, cli, own_table, results, run, succeed
from pytorch_lightning import Callback
from wandb_server import Server

import fewlabel
from fewlabel.nn import training
from fewlabel.records.store import Store
from fewlabel.tracking import connection, mirror

WINE = ["dataset=wine", "tracker=wandb"]


@pytest.fixture
def server(monkeypatch, tmp_path):
    wandb.teardown()
    server = Server()
    monkeypatch.delenv("WANDB_MODE")
    for name, value in {
        "BASE_URL": server.url,
        "API_KEY": "0" * 40,
        "CONFIG_DIR": tmp_path,
        "CACHE_DIR": tmp_path,
    }.items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setitem(connection.PRIVATE, "x_file_stream_transmit_interval", 1)  # seconds, where it is usually 15
    monkeypatch.setattr(mirror, "POLL_SECONDS", 0.05)
    yield server
    server.status = server.upload_status = 200
    wandb.teardown()
    server.shutdown()


def logged(run, key):
    return [row[key] for row in run["history"] if key in row]


def wait_for(condition):
    deadline = time.monotonic() + 15
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_cell_shows_its_epochs_and_folds_while_it_runs(server, monkeypatch):
    end_epoch, seen = training.Trainable.on_train_epoch_end, []

    def watched(module):
        end_epoch(module)
        if module.current_epoch == 1:  # the first fold waits for its first epoch to show, and the second for that fold
            key = "fold/auc" if seen else "live/loss"
            wait_for(lambda: server.cells() and logged(server.cells()[0], key))
            seen.append(len(logged(server.cells()[0], "fold/auc")))

    monkeypatch.setattr(training.Trainable, "on_train_epoch_end", watched)
    run(*WINE, "method=clam", "trainer.max_epochs=2")
    (cell,) = server.cells()
    assert seen == [0, 1] and logged(cell, "epoch") == [1, 2]
    assert logged(cell, "fold/auc") == pytest.approx(list(results().auc))


def test_each_fold_shows_once_when_a_cell_is_extended_recomputed_or_deleted(server):
    study = [*own_table(), "tracker=wandb", "tracker.project=ours", "tracker.entity=lab"]
    cases().to_csv("cases.csv", index=False)
    assert "2 runs sent" in run(*study)
    run(*study, "protocol.repeats=2", "report=true")
    (first,), summary = server.cells(), pd.read_csv("study/report/summary.csv").set_index("metric")
    assert logged(first, "fold_number") == [0, 1, 2, 3] and first["summary"]["n_folds"] == 4
    assert any(key.startswith("roc/") for one in server.runs.values() for key in one["summary"])
    assert first["summary"]["auc_low"] == pytest.approx(summary.low["auc"])

    cases(labelled=60).to_csv("cases.csv", index=False)
    run(*study)
    _, second = server.cells()
    assert "superseded" in first["tags"] and "superseded" not in second["tags"]
    assert [one["displayName"][-3:] for one in (first, second)] == [" 40", " 60"]
    assert json.loads(first["config"])["cell_id"] != json.loads(second["config"])["cell_id"]
    assert logged(second, "fold/auc") == pytest.approx(list(results().auc)) and second["summary"]["n_folds"] == 2

    assert "nothing new" in succeed("sync", "study")
    server.delete(second)
    assert "1 run sent to the project ours" in succeed("sync", "study")
    assert logged(server.cells()[1], "fold_number") == [0, 1]
    assert {(one["project"], one["entity"]) for one in server.runs.values()} == {("ours", "lab")}


def test_a_refused_upload_is_sent_again(server):
    server.upload_status = 403
    status, out, err = cli("run", *BRIEF, *WINE)
    assert status == 0 and "fewlabel sync study" in err and "runs sent" not in out
    server.upload_status = 200
    run(*WINE)
    assert [logged(cell, "fold_number") for cell in server.cells()] == [[0, 1]]


def test_training_goes_on_while_the_server_is_down(server, monkeypatch):
    server.status, write, started, threads = 503, Store.write, connection.Connection._started, []

    def slowly(store, cell, record):
        write(store, cell, record)
        wait_for(lambda: threads)

    def noted(*arguments):
        threads.append(threading.current_thread())
        wait_for(lambda: len(list(Path("study").rglob("*.npz"))) == 2)
        return started(*arguments)

    monkeypatch.setattr(connection, "PATIENCE", 1)
    monkeypatch.setattr(Store, "write", slowly)
    monkeypatch.setattr(connection.Connection, "_started", noted)
    status, _, err = cli("run", *BRIEF, *WINE)
    assert (status, len(results())) == (0, 2) and "W&B failed" in err
    assert threading.main_thread() not in threads


def test_the_dashboard_is_updated_and_not_duplicated(server):
    run("dataset=wine")
    addresses = {succeed("sync", "study", "--dashboard").splitlines()[-1] for _ in range(2)}
    assert len(server.views) == len(addresses) == 1


class Logs(Callback):
    def on_train_epoch_start(self, trainer, module):
        module.log("mine", 10.0 * trainer.current_epoch)


def test_what_a_module_logs_reaches_the_server(server):
    Path("mine/callbacks").mkdir(parents=True)
    Path("mine/callbacks/logs.yaml").write_text(f"_target_: {__name__}.Logs")
    run(*WINE, "--config-dir", "mine", "method=ad_mil", "trainer.max_epochs=3", "trainer.callbacks=logs")
    assert logged(server.cells()[0], "train/mine") == [0, 10, 20]


def test_the_server_receives_the_tables_however_slow_it_is(server, monkeypatch):
    run("dataset=wine", "method=poisson")
    monkeypatch.setattr(connection, "STUDY_PATIENCE", 2 / connection.PATIENCE)
    server.seconds_a_file = 3
    assert "W&B failed" in cli("sync", "study").err
    assert any("W&B failed" not in cli("sync", "study").err for _ in range(4))
    scores = server.table("comparison").set_index("method").accuracy_mean
    assert scores.to_dict() == pytest.approx(results().groupby("method").accuracy.mean().to_dict())
    assert any("verdicts" in name for name in server.committed)


def test_a_notebook_with_a_run_of_its_own_logs_online_and_keeps_its_run(server):
    with wandb.init(project="own", settings=wandb.Settings(silent=True, **connection.PRIVATE)) as own:
        fewlabel.run("wine", "supervised", folds=2, repeats=1, workers=1, report=False, tracker="wandb", out="study")
        assert wandb.run is own
        own.log({"mine": 1})
    assert len(logged(server.cells()[0], "fold/auc")) == 2 and logged(server.runs[own.id], "mine") == [1]
