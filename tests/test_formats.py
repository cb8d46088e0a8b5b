"""What each released format stored must still open. store_formats.py writes the archives."""

import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from helpers import results, succeed
from store_formats import FORMATS

import fewlabel
from fewlabel.core.errors import InputError

ARCHIVES = sorted(FORMATS.glob("*.tar.xz"))


def stored_models():
    for archive in ARCHIVES:
        with tarfile.open(archive) as tar:
            for folder, about in json.load(tar.extractfile("./models.json")).items():
                yield pytest.param(archive, folder, about["data"], id=f"{archive.name} {' '.join(about.values())}")


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    folders = {archive: tmp_path_factory.mktemp("format") for archive in ARCHIVES}
    for archive, folder in folders.items():
        shutil.unpack_archive(archive, folder, filter="data")
    return folders


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_stored_study_opens_whole(archive, unpacked):
    kept = unpacked[archive] / "study"
    shutil.copytree(kept / "cells", "study/cells")
    succeed("report", "study")
    before = results(kept)
    pd.testing.assert_frame_equal(results()[before.columns], before)
    verdicts = pd.read_csv(kept / "report/verdicts.csv")
    pd.testing.assert_frame_equal(pd.read_csv("study/report/verdicts.csv")[verdicts.columns], verdicts)
    assert list(Path("study/report/figures").glob("attention*"))


@pytest.mark.parametrize(("archive", "folder", "data"), list(stored_models()))
def test_a_stored_model_predicts_as_it_did(archive, folder, data, unpacked):
    kept = unpacked[archive]
    succeed("predict", kept / folder / "model", kept / data)
    for path in (kept / folder).glob("predictions*.csv"):
        before = pd.read_csv(path)
        pd.testing.assert_frame_equal(pd.read_csv(path.name)[before.columns], before, atol=1e-5)


def test_a_format_1_model_refuses_a_column_unlike_its_own(unpacked):
    kept = unpacked[FORMATS / "records1_models1.tar.xz"]
    model, table = fewlabel.load_model(kept / "models/00"), pd.read_csv(kept / "cases.csv")
    for column, values in [("age", table.age * 365), ("marker", None), ("site", "Oslo")]:
        with pytest.raises(InputError, match=f"'{column}'"):
            model.predict(table.assign(**{column: values}))
