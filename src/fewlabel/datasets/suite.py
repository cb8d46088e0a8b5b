"""The tables, bags, images and texts on which the defaults were developed. They are read as a user's files are."""

import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from fewlabel.checks import check_choice
from fewlabel.core.cache import cache_folder
from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest
from fewlabel.data.dataset import Dataset
from fewlabel.datasets.fetch import find
from fewlabel.readers.user_bags import read_bags
from fewlabel.readers.user_images import read_images
from fewlabel.readers.user_table import read_table

LONG_TABLES = ("corel_african", "mutagenesis1", "newsgroups2")
IMAGES = ("cifar10", "colorectal", "eurosat", "magnetic_tiles", "malaria")
TEXTS = ("ag_news", "banking77", "customer_reviews", "sms_spam", "sst5", "trec", "tweet_emotion")
NUMBERS = (
    *("abalone", "biomass", "ca_schools", "car_prices", "concrete", "energy"),
    *("power_plant", "protein", "sacramento", "wage", "wine_red", "wine_white"),
)
COHORTS = (
    *("actg", "colon", "dataovarian1", "flchain", "gbsg2", "leuksurv"),
    *("phpl04k8a", "rott2", "support2", "uis", "whas500"),
)
SLIDES = {"tcga_digestive": ["STAD", "COADREAD", "ESCA"], "tcga_squamous": ["HNSC", "CESC", "BLCA"]}


def suite_task(task: str, labels: Mapping[str, Sequence[int]]) -> Dataset:
    """Read one task. `labels` has the budgets of every task, by name."""
    check_choice("dataset.task", task, list(labels))
    if task in SLIDES:
        slides = _unpacked(_file("bags/tcga_six.tar.gz"))
        dataset = read_bags(slides, _file("bags/tcga_six.csv"), label="label", classes=SLIDES[task], name=task)
    elif task in LONG_TABLES:
        dataset = read_bags(_file(f"bags/{task}.csv.gz"), bag="bag", label="label", name=task)
    elif task in IMAGES:
        dataset = read_images(_unpacked(_file(f"images/{task}.tar.gz")) / task)
    elif task in TEXTS:
        dataset = read_table(_file(f"text/{task}.csv.gz"), "label", name=task)
    elif task in NUMBERS:
        dataset = read_table(_file(f"regression/{task}.csv"), "target", outcome="number", name=task)
    elif task in COHORTS:
        dataset = read_table(_file(f"survival/{task}.csv"), "time", event="event", name=task)
    else:
        dataset = read_table(_file(f"tables/{task}.csv"), "label", name=task)
    return replace(dataset, public=True, settings={})


def _file(path: str) -> Path:
    if found := find(f"suite/{path}"):
        return found
    raise InputError(f"The suite is not downloaded. Set FEWLABEL_DATA to a folder that holds suite/{path}.")


def _unpacked(archive: Path) -> Path:
    """Return the folder in the cache that holds this archive's files."""
    folder = cache_folder() / f"suite_{digest(str(archive.resolve()), archive.stat().st_mtime_ns)}"
    with FileLock(cache_folder() / "download.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, tarfile.open(archive) as tar:
                tar.extractall(Path(scratch, "files"), filter="data")
                Path(scratch, "files").rename(folder)
    return folder
