"""A command replaces only files that fewlabel wrote and nobody has edited since, and never an input."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import BRIEF, OWN_SLIDES, cases, cli, own_table, results, succeed, write_slides
from PIL import Image
from store_formats import FORMATS

import fewlabel
from fewlabel.core.errors import InputError
from fewlabel.core.outputs import LEDGER, Output, Outputs
from fewlabel.fitting import final_model as fitting
from fewlabel.study import runner

pytestmark = pytest.mark.usefixtures("blank_pictures")

FIT = ["fit", *own_table(), "method=supervised", "protocol.folds=2", "out=mine", "--overwrite"]
RUN = ["run", *BRIEF, *own_table(), "method=supervised"]
PREDICT = ["predict", "mine/model", "cases.csv"]


@pytest.fixture(autouse=True)
def table(own_folder):
    cases().to_csv("cases.csv", index=False)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Files of a release that kept no ledger."""
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(FORMATS / "records1_models1.tar.xz", folder, filter="data")
    return folder


def files(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def put(name, text="mine"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def edit(name):
    with Path(name).open("ab") as file:
        file.write(b"\n")
    return Path(name).read_bytes()


def refused(*words):
    before = files()
    status, _, err = cli(*words)
    assert status == 2, err
    assert files() == before
    return err


def follow(message):
    subprocess.run(message.partition("aside with: ")[2], shell=True, check=True)


@pytest.mark.parametrize("link", [shutil.copy, lambda a, b: Path(b).symlink_to(Path(a).resolve()), "hard"])
@pytest.mark.parametrize(
    ("command", "name"),
    [
        (RUN, "study/results.csv"),
        (RUN, "study/report/tables/accuracy.csv"),
        (RUN, "study/cells/cases.csv"),
        (FIT, "mine/labels.csv"),
    ],
)
def test_an_input_is_never_an_output(command, name, link):
    Path(name).parent.mkdir(parents=True)
    Path(name).hardlink_to("cases.csv") if link == "hard" else link("cases.csv", name)
    if link is not shutil.copy and "cells" in name:
        assert succeed(*command) and Path(name).read_bytes() == Path("cases.csv").read_bytes()
    else:
        assert "your input" in refused(*command, f"dataset.path={name if link is shutil.copy else 'cases.csv'}")


def test_an_input_that_fewlabel_wrote_is_safe_too():
    succeed(*FIT)
    again = ["dataset.labels=mine/labels.csv", "dataset.label=label", "dataset.drop=[diagnosis]"]
    assert "your input" in refused(*FIT, *again)
    for name in ("model.json", "weights.safetensors"):
        assert "your input" in refused(*PREDICT, "--out", f"mine/model/{name}")
    assert "not written by fewlabel" in refused("predict", "mine", "mine/labels.csv", "--out", "cases.csv")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (RUN, "study/results.csv"),
        ([*RUN, "report=true"], "study/report/index.html"),
        ([*RUN, "report=true"], "study/report/figures"),
        (FIT, "mine/model/weights.safetensors"),
        (FIT, "mine/model"),
        ([*FIT, "out=-it's (1)"], "-it's (1)/labels.csv"),
    ],
)
def test_a_foreign_file_is_refused_with_a_way_out(command, name):
    put(name)
    message = refused(*command)
    assert f"Error: {name} " in message
    follow(message)
    succeed(*command)
    assert Path(f"{name}.mine").read_text() == "mine"


def test_edits_are_refused_also_in_a_moved_folder_and_foreign_files_stay():
    succeed(*RUN, "report=true", "out=first")
    shutil.copytree("first", "study", copy_function=shutil.copy)
    foreign = [put(f"study/report/{name}") for name in ("notes.txt", "tables/mine.csv", "figures/mine.png")]
    edited = {name: edit(f"study/{name}") for name in ("results.csv", "report/tables/accuracy.tex")}
    assert "results.csv has been changed" in refused("sync", "study")
    refused(*RUN)
    follow(refused("report", "study"))
    assert "Kept" not in succeed(*RUN, "protocol.repeats=2", "report=true")
    assert all(Path(f"study/{name}.mine").read_bytes() == content for name, content in edited.items())
    assert [path.read_text() for path in foreign] == ["mine"] * 3
    assert len(results()) == 4


def test_fit_keeps_an_edited_label_file_and_foreign_files():
    succeed(*FIT)
    notes = put("mine/model/notes.txt")
    assert "Kept" not in succeed(*FIT, "classifier=logistic")
    assert notes.read_text() == "mine"
    edit("mine/labels.csv")
    assert "labels.csv has been changed" in refused(*FIT)


def test_an_edit_during_the_work_loses_neither_it_nor_the_work(monkeypatch):
    succeed(*RUN)
    succeed(*FIT)
    edited = {}

    def editing(module, function, *names):
        work = getattr(module, function)
        monkeypatch.setattr(module, function, lambda *a: (edited.update({n: edit(n) for n in names}), work(*a))[1])

    editing(runner, "run_folds", "study/results.csv")
    editing(fitting, "fit_method", "mine/labels.csv", "mine/model/model.json")
    assert "Results:  study/results.new.csv" in succeed(*RUN, "protocol.repeats=2")
    assert "Model:  mine/model.new" in succeed(*FIT, "classifier=logistic")
    assert {name: Path(name).read_bytes() for name in edited} == edited
    assert (len(pd.read_csv("study/results.new.csv")), len(pd.read_csv("mine/labels.new.csv"))) == (4, 80)
    assert "Logistic" in fewlabel.load_model("mine/model.new").settings["classifier"]["_target_"]


def test_predictions_hold_nothing_stale_and_spare_their_input():
    bags = write_slides(n=12)
    succeed("fit", *OWN_SLIDES, "method=ad_mil", "trainer.max_epochs=1", "out=mine")
    Path("two").mkdir()
    for name in list(bags)[:2]:
        shutil.copy(f"slides/{name}.h5", "two")
    succeed("predict", "mine", "two", "--out", "two/p.csv")
    notes = put("two/p_heatmaps/mine.png")
    first, second = sorted(Path("two").glob("*.h5"))
    assert "your input" in refused("predict", "mine", "two", "--out", first)
    first.unlink()
    succeed("predict", "mine", "two", "--out", "two/p.csv")
    assert {path.stem for path in notes.parent.glob("*.png")} == {second.stem, "mine"}
    put("new_attention.csv")
    assert "new_attention.csv was not" in refused("predict", "mine", "two", "--out", "new.csv")

    succeed(*FIT)
    succeed(*PREDICT, "--out", "two/p.csv")
    assert list(notes.parent.glob("*.png")) == [notes]
    shutil.copy("cases.csv", "new_attention.csv")
    succeed("predict", "mine", "new_attention.csv", "--out", "new.csv")
    assert list(Path().rglob("*_attention.csv")) == [Path("new_attention.csv")]


def test_a_study_without_a_ledger_is_rerun_and_nothing_is_lost(released):
    shutil.copytree(released / "study", "study")
    edit("study/results.csv"), edit("study/report/tables/accuracy.tex"), put("study/report/figures/mine.png")
    before = files("study")
    del before[Path("study/report/.state")]
    assert "Kept" in succeed("report", "study")
    assert set(before.values()) <= set(files("study").values())
    assert Path("study/report/figures/mine.png").exists()
    assert "Kept" not in succeed("report", "study")


def test_a_table_that_matches_its_records_needs_no_copy():
    succeed(*RUN)
    Path("study", LEDGER).unlink()
    assert "Kept" not in succeed(*RUN, "protocol.repeats=2")


def test_a_model_and_predictions_without_a_ledger_are_replaced_and_kept(released):
    shutil.copytree(next(released.glob("models/*/predictions_heatmaps")).parent, "mine")
    before = files("mine")
    assert "Kept" in succeed(*FIT)
    assert "Kept" in succeed(*PREDICT, "--out", "mine/predictions.csv")
    assert {path: Path(f"{path}.old").read_bytes() for path in before} == before
    assert not [*Path("mine").rglob("*.png"), *Path("mine").glob("*attention.csv")]


@pytest.mark.parametrize("step", range(4))
def test_a_crash_while_writing_leaves_no_file_disowned_and_no_mixed_model(step, monkeypatch):
    succeed(*FIT)
    replace, steps = Path.replace, iter(range(99))

    def crashing(path, target):
        if next(steps) >= step:
            raise OSError("The disk is gone.")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", crashing)
        assert cli(*FIT, "classifier=logistic").status == 1
    if Path("mine/model/model.json").exists():
        model = fewlabel.load_model("mine")
        assert "Logistic" not in model.settings["classifier"]["_target_"] + repr(model.method)
    assert "Kept" not in succeed(*FIT)


def test_two_commands_share_a_folder():
    def write(number):
        outputs = Outputs(Path("out"))
        for turn in range(15):
            both = [Output(Path("out/shared.csv")), Output(Path(f"out/{number}.csv"))]
            outputs.check(both)
            for output in both:
                outputs.write(output, f"{number} {turn}".encode())
        return outputs.notes

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(write, range(3))) == [[]] * 3
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == ["0.csv", "1.csv", "2.csv", "shared.csv"]


def test_a_damaged_ledger_vouches_for_nothing():
    Outputs(Path()).write(Output(Path("a.csv")), b"a")
    put(LEDGER, "[1")
    with pytest.raises(InputError, match="not written by fewlabel"):
        Outputs(Path()).check([Output(Path("a.csv"))])


def test_predictions_inside_a_folder_of_image_bags_are_not_taken_for_a_bag():
    for bag, number in np.ndindex(4, 2):
        Path(f"tiles/b{bag}").mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), 60 * bag + number).save(f"tiles/b{bag}/t_{number}_0.png")
    Path("slides.csv").write_text("slide,label\nb0,a\nb1,a\nb2,b\nb3,b\n")
    succeed("fit", "dataset=bags", "dataset.path=tiles", "dataset.labels=slides.csv", "trainer.max_epochs=1", "out=m")
    for _ in range(2):
        succeed("predict", "m", "tiles", "--out", "tiles/p.csv")
        assert list(pd.read_csv("tiles/p.csv").id) == ["b0", "b1", "b2", "b3"]
