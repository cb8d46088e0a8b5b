import os
from pathlib import Path

import pytest

os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "MPLBACKEND": "Agg"}
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")  # the suite itself runs on every core
if "FEWLABEL_DATA" in os.environ:
    os.environ["FEWLABEL_DATA"] = str(Path(os.environ["FEWLABEL_DATA"]).resolve())


@pytest.fixture(scope="session")
def real_data():
    """The FEWLABEL_DATA folder. Tests that need it skip without it, except in CI."""
    folder = Path(os.environ.get("FEWLABEL_DATA", ""))
    if not (folder / "uci").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("FEWLABEL_DATA does not hold the real data")
    return folder


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["FEWLABEL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
