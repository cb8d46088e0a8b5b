"""The five classic multiple-instance benchmarks."""

import numpy as np
import pandas as pd

from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags
from fewlabel.datasets.fetch import Remote, fetch
from fewlabel.datasets.tables import UCI
from fewlabel.readers.bags.mat_bags import read_mat_bags

ANDREWS = "http://www.cs.columbia.edu/~andrews/mil/data/MIL-Data-2002-Musk-Corel-Trec9-MATLAB.tgz"

FILES = {
    "musk1": Remote(
        "mil/musk_uci/clean1.data",
        f"{UCI}/74/musk+version+1.zip",
        "sha256:59e3be669d645a72b2de7e7baa21e7d4e537be918e4320e8dea6aadc9227f379",
        "clean1.data.Z",
    ),
    "musk2": Remote(
        "mil/musk_uci/clean2.data",
        f"{UCI}/75/musk+version+2.zip",
        "sha256:8dee8e1946b6939ad96cc0d30560ae7e71c60886dd41d794a878f38a0c1a6a9f",
        "clean2.data.Z",
    ),
} | {
    animal: Remote(f"mil/andrews_mat/{file}", ANDREWS, f"sha256:{checksum}", file)
    for animal, checksum in {
        "elephant": "b871820b5df11ef9050e0c0ec73e3d4d95b3e59b64bac237ec115548a5024a13",
        "fox": "9c550a12a4417f99eb81ad6fd16506ab1772a18dcb5fcb2e7a555a99f07c7ad2",
        "tiger": "b37a443b25ed98089d86900db6dc3774ce4293e56c186337518e977ffff0b817",
    }.items()
    for file in [f"{animal}_100x100_matlab.mat"]
}


def musk(version: str, name: str) -> Dataset:
    """Read molecules as bags of conformations. A molecule's name gives away its label, so it is only an id."""
    molecules = pd.read_csv(fetch(FILES[version]), header=None).copy().groupby(0, sort=False)  # a copy is in one piece
    bags = Bags.from_list([rows.iloc[:, 2:-1].to_numpy() for _, rows in molecules])
    y = np.array([rows.iloc[0, -1] for _, rows in molecules], dtype=int)
    return Dataset(name, bags, y, ("non-musk", "musk"), np.array([key for key, _ in molecules]), public=True)


def animal(animal: str, name: str) -> Dataset:
    """Read photographs as bags of segments."""
    found = read_mat_bags(fetch(FILES[animal]))
    y = np.array([label == "1" for label in found.labels], dtype=int)
    return Dataset(name, found.bags, y, (f"no {animal}", animal), np.array(found.ids), public=True)
