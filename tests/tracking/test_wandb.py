"""W&B runs offline here, and its real files are read back."""

import json
import struct
from pathlib import Path

import pytest
import wandb
from helpers import cases, cli, own_table, results, run, succeed
from wandb.proto.wandb_internal_pb2 import Record

from fewlabel.tracking.dashboard import dashboard
from fewlabel.tracking.mirror import Mirror

BLOCK = 32768


def records(path):
    """Read a LevelDB log: after the file's header, pieces with a checksum, a length and a type."""
    data, position, pieces = path.read_bytes(), 7, b""
    while position < len(data):
        if BLOCK - position % BLOCK < 7:
            position += BLOCK - position % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", data, position)
        pieces += data[position + 7 : position + 7 + length]
        position += 7 + length
        if kind in (1, 4):  # whole, or last
            yield Record.FromString(pieces)
            pieces = b""


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def logged(job_type):
    found = []
    for path in Path("study/wandb").glob("offline-run-*/*.wandb"):
        content = list(records(path))
        about = next(record.run for record in content if record.HasField("run"))
        summary = values(item for record in content for item in record.summary.update)
        history = [values(record.history.item) for record in content if record.HasField("history")]
        if about.job_type == job_type:
            found.append(
                {"about": about, "config": values(about.config.update), "summary": summary, "history": history}
            )
    return found


def test_a_multirun_gives_a_run_for_each_cell_with_its_values():
    out = run("dataset=wine", "method=poisson,ad_mil", "trainer.max_epochs=3", "tracker=wandb")
    assert "fewlabel sync study" in out
    cells = {one["config"]["method"]: one for one in logged("cell")}
    assert len({one["about"].run_id for one in cells.values()}) == len(logged("cell")) == 3
    for method, rows in results().groupby("method"):
        one = cells[method]
        assert (one["config"]["dataset"], one["config"]["labels"], one["about"].run_group) == ("wine", 50, "study")
        assert [step["fold/auc"] for step in one["history"] if "fold/auc" in step] == pytest.approx(list(rows.auc))
        assert [one["summary"][f"accuracy_{k}"] for k in ("mean", "sd")] == pytest.approx(
            rows.accuracy.agg(["mean", "std"])
        )
    assert [step["epoch"] for step in cells["ad_mil"]["history"] if "train/loss" in step] == [1, 2, 3]
    (study,) = logged("study")
    assert {key.partition(".")[0].partition("/")[0] for key in study["history"][0]} >= {"comparison", "verdicts", "roc"}


def test_the_study_shows_the_rounds_and_the_forecast():
    for labelled in (30, 50):
        cases(labelled=labelled).to_csv("cases.csv", index=False)
        run(*own_table(), "tracker=wandb")
    tables = {path.name.partition("_")[0]: path for path in Path("study/wandb").rglob("*.table.json")}
    for name, labels in (("rounds", [30, 50]), ("forecast", [75, 100, 200])):
        table = json.loads(tables[name].read_text())
        assert [row[table["columns"].index("n_labels")] for row in table["data"]] == labels


def test_each_cell_shows_once_and_records_can_be_sent_later():
    run("dataset=wine")
    succeed("sync", "study")
    before = set(Path("study/wandb").glob("offline-run-*"))
    assert "W&B" not in run("dataset=wine", "tracker=wandb")
    assert set(Path("study/wandb").glob("offline-run-*")) == before
    run("dataset=wine", "tracker=wandb", "protocol.repeats=2")
    assert [one["summary"]["n_folds"] for one in logged("cell")] == [4]


def test_only_settings_and_scores_leave_unless_images_are_asked_for(tmp_path):
    table = cases().drop(columns="site").replace({"Malignant": "hidden-class"})
    table.assign(id="hidden-id-" + table.id).to_csv("cases.csv", index=False)
    run(*own_table(tmp_path / "cases.csv"), "method=poisson", "tracker=wandb")
    runs = list(Path("study/wandb").glob("offline-run-*"))
    sent = b"".join(p.read_bytes() for one in runs for p in [*one.glob("*.wandb"), *one.glob("files/**/*.*")])
    assert b"poisson" in sent
    assert not any(text in sent for text in (b"hidden-", b"cases.csv", b"already done"))
    assert not list(Path("study/wandb").rglob("*.png"))
    succeed("sync", "study", "--images")
    assert list(Path("study/wandb").rglob("*.png"))


def test_a_failure_costs_no_result(monkeypatch):
    monkeypatch.setattr(wandb, "init", lambda **_: 1 / 0)
    status, _, err = cli("run", "dataset=wine", "protocol.repeats=1", "workers=1", "report=false", "out=study")
    assert (status, len(results())) == (0, 10)
    assert "fewlabel sync study" in err


@pytest.mark.parametrize(("logged_in", "mode"), [(False, "offline"), (True, "online")])
def test_the_mode_follows_the_login_and_never_prompts(logged_in, mode, monkeypatch):
    from fewlabel.records.store import Store

    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setattr(wandb, "login", lambda prompt, verify: logged_in and not prompt and not verify)
    assert Mirror(Store(Path("study")), None, None, False).connection.mode == mode


def test_the_dashboard_groups_by_method_and_budget_and_plots_what_is_logged():
    words = ["method=ssmilvae", "trainer.max_epochs=1", "protocol.labels=12,24", "tracker=wandb"]
    run("dataset=wine", *words)
    cell = next(one for one in logged("cell") if one["config"]["method"] == "ssmilvae")
    workspace = dashboard("team", "project")
    spec = json.loads(workspace._to_model().spec.model_dump_json(by_alias=True))
    grouping = [key["name"].partition(".")[0] for key in spec["section"]["runSets"][0]["grouping"]]
    assert grouping == ["study", "dataset", "method", "classifier", "variant", "labels"]
    assert set(grouping) <= set(cell["config"])
    known = {"live/loss", *cell["summary"], *(key for step in cell["history"] for key in step)}
    for panel in (panel for section in workspace.sections for panel in section.panels):
        plotted = getattr(panel, "metrics", None) or panel.y
        assert {getattr(m, "name", m) for m in (plotted if isinstance(plotted, list) else [plotted])} <= known


def test_a_pooled_score_counts_once_for_each_repeat():
    table = cases(labelled=80)
    table.drop(table.query("diagnosis == 'Malignant'").index[4:]).to_csv("cases.csv", index=False)
    run(*own_table(), "method=supervised", "protocol.folds=5", "protocol.repeats=2", "tracker=wandb")
    (cell,) = logged("cell")
    repeats = results().groupby("repeat").auc.first()
    summary = [cell["summary"][name] for name in ("pooled", "auc_mean", "auc_sd", "auc_undefined")]
    assert summary == pytest.approx([True, repeats.mean(), repeats.std(), 0])
