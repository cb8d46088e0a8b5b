"""What each released format stored must still open. Running this file stores the current one in formats/."""

import contextlib
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from helpers import OWN_SLIDES, cases, own_table, results, run, succeed, write_slides

from fewlabel.evaluation import store
from fewlabel.models import storage

FORMATS = Path(__file__).resolve().parent / "formats"
CURRENT = FORMATS / f"records{store.FORMAT_VERSION}_models{storage.FORMAT_VERSION}.zip"
BRIEFLY = "trainer.max_epochs=2"
MODELS = {
    "auto": ("cases.csv", own_table()),
    "topological": ("cases.csv", [*own_table(), "method=wasserstein_t0.8", "classifier=svm"]),
    "mlp": ("cases.csv", [*own_table(), "method=poisson", "classifier=mlp", BRIEFLY]),
    "attention": ("slides", [*OWN_SLIDES, "method=ad_mil", BRIEFLY]),
}


def write_inputs():
    cases(40, 20).to_csv("cases.csv", index=False)
    write_slides(n=12)


def test_the_current_format_is_kept():
    assert CURRENT.exists()


@pytest.mark.parametrize("archive", sorted(FORMATS.glob("*.zip")), ids=lambda path: path.stem)
def test_a_stored_study_and_models_open_whole(archive):
    shutil.unpack_archive(archive, "kept")
    write_inputs()
    before = results("kept/study")
    Path("kept/study/results.csv").unlink()
    succeed("report", "kept/study")
    pd.testing.assert_frame_equal(results("kept/study")[before.columns], before)
    assert list(Path("kept/study/report/figures").glob("attention*"))
    for name, (data, _) in MODELS.items():
        succeed("predict", f"kept/{name}/model", data)
        pd.testing.assert_frame_equal(pd.read_csv("predictions.csv"), pd.read_csv(f"kept/{name}.csv"), atol=1e-5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_inputs()
        run(*own_table(), "method=poisson", "out=kept/study")
        run(*OWN_SLIDES, "method=ad_mil", BRIEFLY, "out=kept/study")
        for name, (data, settings) in MODELS.items():
            succeed("fit", *settings, f"out=kept/{name}")
            succeed("predict", f"kept/{name}/model", data, "--out", f"{name}.csv")
            shutil.move(f"{name}.csv", "kept")
        shutil.make_archive(str(CURRENT.with_suffix("")), "zip", "kept")
