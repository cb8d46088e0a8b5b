import compileall
import gc
import os
import sys
from functools import cache
from pathlib import Path

import pytest

os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "MPLBACKEND": "Agg"}
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")  # the suite itself runs on every core
if "FEWLABEL_DATA" in os.environ:
    os.environ["FEWLABEL_DATA"] = str(Path(os.environ["FEWLABEL_DATA"]).resolve())
gc.set_threshold(100_000)  # as the command does


def pytest_collection_finish():
    """Spare each test what is the same for all of them."""
    gc.freeze()
    # With PYTHONDONTWRITEBYTECODE, each process that a test starts would compile the package again.
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=2)
    # Each of Lightning's Trainers would read the entry points of every installed package.
    if registry := sys.modules.get("lightning_fabric.utilities.registry"):
        registry.entry_points = cache(registry.entry_points)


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


@pytest.fixture
def blank_pictures(monkeypatch):
    """For tests that look at no picture: figures are made, but an empty one is written in the place of each."""
    from matplotlib.figure import Figure

    save = Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda _, *where, **how: save(Figure(figsize=(0.1, 0.1)), *where, **how))


@pytest.fixture(autouse=True)
def wide_screen(monkeypatch):
    """Lines are not broken, so a test can look for a phrase. tests/report/test_screen.py has the real width."""
    monkeypatch.setattr("fewlabel.core.screen.WIDTH", 10_000)
