"""What each released format stored must still open. store_formats.py writes the archives.

own_models1.tar.xz holds models of format 1 with a user's classes, whose code and configs are in its folder `mine`.
"""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest
import sklearn
from helpers import answers, cli, own_table, results, succeed
from numpy.testing import assert_allclose
from store_formats import FORMATS

import fewlabel
from fewlabel.core.errors import InputError
from fewlabel.methods.rows import RowLearning
from fewlabel.parts.catalogue import CATALOGUE
from fewlabel.prediction import files

# The networks in the archive of format 2 were rounded after they were saved.
pytestmark = pytest.mark.filterwarnings("ignore:.*weights.safetensors has changed since")
QUIETLY = {"workers": 1, "report": False, "verbose": False}
ARCHIVES = sorted(FORMATS.glob("*.tar.xz"))
FORMAT_1, OWN_FORMAT_1 = FORMATS / "records1_models1.tar.xz", FORMATS / "own_models1.tar.xz"
FORMAT_2 = FORMATS / "records2_models2.tar.xz"


def bring_encoders(kept):
    """Some models name the folder of their encoder."""
    for name in ("network", "reader"):
        if (kept / name).exists():
            Path(name).symlink_to(kept / name)


def stored_models():
    for archive in ARCHIVES:
        with tarfile.open(archive) as tar:
            for folder, about in json.load(tar.extractfile("./models.json")).items():
                # This user's class holds a fitted forest, which only the version that grew it can load.
                stranded = about["settings"] == "method=voters" and not sklearn.__version__.startswith("1.9.")
                marks = pytest.mark.xfail(stranded, reason="trees of scikit-learn 1.9", strict=True)
                name = f"{archive.name} {' '.join(about.values())}"
                yield pytest.param(archive, folder, about["data"], id=name, marks=marks)


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    folders = {archive: tmp_path_factory.mktemp("format") for archive in ARCHIVES}
    for archive, folder in folders.items():
        shutil.unpack_archive(archive, folder, filter="data")
    return folders


@pytest.mark.parametrize("archive", sorted(FORMATS.glob("records*.tar.xz")), ids=lambda path: path.name)
@pytest.mark.usefixtures("blank_pictures")
def test_a_stored_study_opens_whole(archive, unpacked):
    kept = unpacked[archive] / "study"
    shutil.copytree(kept / "cells", "study/cells")
    succeed("report", "study")
    before = results(kept)
    pd.testing.assert_frame_equal(results()[before.columns], before)
    # The gains are facts of the records. How sure they are is judged by today's test.
    verdicts = pd.read_csv(kept / "report/verdicts.csv").drop(columns=["low", "high", "p_value", "verdict"])
    today = pd.read_csv("study/report/verdicts.csv")
    pd.testing.assert_frame_equal(today[verdicts.columns], verdicts)
    assert today.eval("low <= gain <= high and 0 <= p_value <= 1").all()
    assert list(Path("study/report/figures").glob("attention*"))


@pytest.mark.parametrize(("archive", "folder", "data"), list(stored_models()))
def test_a_stored_model_predicts_as_it_did(archive, folder, data, unpacked, monkeypatch):
    monkeypatch.setattr(files, "_draw", lambda *_: b"no heatmap")
    kept = unpacked[archive]
    bring_encoders(kept)
    own_code = ["--config-dir", kept / "mine"] if archive == OWN_FORMAT_1 else []
    succeed("predict", kept / folder / "model", kept / data, *own_code)
    for path in [kept / folder / "predictions.csv", *(kept / folder).glob("predictions_*.csv")]:
        before = pd.read_csv(path)
        pd.testing.assert_frame_equal(pd.read_csv(path.name)[before.columns], before, atol=1e-5)


@pytest.mark.parametrize(("archive", "folder", "data"), list(stored_models()))
def test_a_stored_model_can_be_saved_in_todays_format(archive, folder, data, unpacked, monkeypatch):
    kept, trusted = unpacked[archive], ["old_lab", "old_network"]
    monkeypatch.syspath_prepend(kept / "mine")
    bring_encoders(kept)
    saved = fewlabel.load_model(kept / folder, trusted).save("saved")
    before = (
        pd.read_csv(kept / folder / "predictions.csv").filter(regex="^(p_|prediction$|risk$)").select_dtypes("float")
    )
    assert_allclose(fewlabel.load_model(saved, trusted).predict(kept / data)[before.columns], before, atol=1e-5)
    assert archive == OWN_FORMAT_1 or '"object"' not in (saved / "model.json").read_text()


@pytest.mark.filterwarnings("ignore:age lies outside")
@pytest.mark.parametrize("folder", ["models/00", "models/12"], ids=["supervised", "auto"])
def test_a_format_2_model_clips_an_extreme_value(folder, unpacked):
    model = fewlabel.load_model(unpacked[FORMAT_2] / folder)
    new = pd.DataFrame({"age": [50, 150, 1e4], "marker": 0.7, "site": "Lyon"})
    usual, high, wild = model.predict_proba(new)[:, 1]
    assert wild == high > usual
    assert_allclose(fewlabel.load_model(model.save("saved")).predict_proba(new)[:, 1], [usual, high, wild])


@pytest.mark.parametrize(
    ("archive", "age"),
    [(FORMAT_1, (1, None)), (FORMAT_2, (2, 1)), (None, (3, CATALOGUE["row_learning"].version))],
    ids=["format 1", "format 2", "today"],
)
def test_a_part_migrates_what_any_format_stored_of_it(archive, age, unpacked, monkeypatch):
    folder = unpacked[archive or FORMAT_2] / "models/00"
    if archive is None:
        folder = fewlabel.load_model(folder).save("saved")
    ages = []

    def migrate(stored):
        ages.append((stored.format, stored.version))
        assert "learner" in stored.settings
        stored.rename("learner_", "renamed_")
        stored.rename("never_stored_", "absent_")

    monkeypatch.setattr(RowLearning, "migrate", staticmethod(migrate))
    method = fewlabel.load_model(folder).method
    assert ages == [age]
    assert vars(method).keys() & {"learner_", "renamed_", "absent_"} == {"renamed_"}
    assert hasattr(method.renamed_, "predict_proba")


LOADING = """
import json, sys, numpy, fewlabel, sklearn.svm, sklearn.tree

sys.modules["skops"] = sklearn.tree.BaseDecisionTree.__setstate__ = sklearn.svm.SVC.__setstate__ = None
sys.addaudithook(lambda event, of: event == "open" and str(of[0]).endswith(".yaml") and print(of[0]))
of_format_1, of_table, networks = map(json.loads, sys.argv[1:])
print(len([fewlabel.load_model(folder) for folder in of_format_1]))
fewlabel.load_model(of_table[0]).predict(of_table[1])
print("torch" in sys.modules)
print(len([fewlabel.load_model(folder).predict(data) for folder, data in networks]))
"""


def test_tables_need_no_torch_and_no_model_needs_skops_fitted_scikit_learn_or_a_config(unpacked):
    def listed(archive):
        for folder, about in json.loads((unpacked[archive] / "models.json").read_text()).items():
            yield unpacked[archive] / folder, about["data"], about["settings"]

    def saved_today(data, ending):
        folder = next(one for one, its, settings in listed(FORMAT_2) if its == data and settings.endswith(ending))
        return str(fewlabel.load_model(folder).save(folder.name)), str(unpacked[FORMAT_2] / data)

    of_format_1 = [
        str(folder)
        for folder, data, settings in listed(FORMAT_1)
        if data in ("cases.csv", "three.csv") and not settings.endswith(("mlp", "ad_mil"))
    ]
    endings = ("=auto", "=ssmilvae", "=consistency_mil", "prelabel=poisson", "embedding=vae")
    networks = [*(saved_today("slides", ending) for ending in endings), saved_today("cases.csv", "=mlp")]
    arguments = map(json.dumps, [of_format_1, saved_today("cases.csv", "=auto"), networks])
    done = subprocess.run([sys.executable, "-c", LOADING, *arguments], capture_output=True, text=True)
    assert done.stdout.split() == ["21", "False", "6"], done.stderr


def test_a_format_1_model_with_a_users_class_needs_trust(unpacked):
    refusal = cli("predict", unpacked[OWN_FORMAT_1] / "models/00", unpacked[OWN_FORMAT_1] / "cases.csv").err
    assert answers(refusal) == [["--trust=old_lab"]]


def test_a_format_1_model_says_that_it_has_a_pretrained_encoder(unpacked):
    listed = json.loads((unpacked[FORMAT_1] / "models.json").read_text())
    says = {
        about["settings"]: "encoder timm/resnet18" in " ".join(fewlabel.load_model(unpacked[FORMAT_1] / folder).notes)
        for folder, about in listed.items()
        if about["data"] == "colour"
    }
    assert says == {settings: "pretrained" in settings for settings in says}
    assert set(says.values()) == {True, False}


def test_overwriting_a_format_1_model_leaves_none_of_its_files_in_use(unpacked):
    shutil.copytree(unpacked[OWN_FORMAT_1] / "models/04", "mine")
    words = ["method=supervised", "--no-estimate", "out=mine", "--overwrite"]
    succeed("fit", *own_table(unpacked[FORMAT_1] / "cases.csv"), *words)
    in_use = {path.name for path in Path("mine/model").glob("[!.]*") if path.suffix != ".old"}
    assert in_use == {"model.json", "weights.safetensors", "model_card.md"}
    assert fewlabel.load_model("mine").schema.kind == "table"


def test_a_format_1_model_refuses_a_column_unlike_its_own(unpacked):
    kept = unpacked[FORMAT_1]
    model, table = fewlabel.load_model(kept / "models/00"), pd.read_csv(kept / "cases.csv")
    for column, values in [("age", table.age * 365), ("marker", None), ("site", "Oslo")]:
        with pytest.raises(InputError, match=f"'{column}'"):
            model.predict(table.assign(**{column: values}))


@pytest.mark.parametrize("archive", sorted(set(ARCHIVES) - {FORMAT_1, OWN_FORMAT_1}), ids=lambda path: path.name)
def test_stored_picks_still_never_score(archive, unpacked):
    kept = unpacked[archive]
    shutil.copytree(kept / "loop", "loop")
    table, picks = (pd.read_csv(kept / name, dtype={"id": str}) for name in ("loop.csv", "loop_picks.csv"))
    table.sort_values("age").to_csv("loop.csv", index=False)
    study = fewlabel.run(
        fewlabel.read_table("loop.csv", "diagnosis"), "supervised", folds=2, repeats=1, out="loop", **QUIETLY
    )
    assert (picks.pick == "teach").sum() > 10
    assert set(study.out_of_fold.id) == set(table.id[table.diagnosis.notna() & (picks.pick != "teach")])
