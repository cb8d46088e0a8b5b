"""The five tables of the topological study, and two small ones for development."""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn import datasets

from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.datasets.fetch import Remote, fetch, find
from fewlabel.outcomes.classes import Classes

UCI = "https://archive.ics.uci.edu/static/public"

FILES = {
    "banknote": Remote(
        "uci/banknote/data_banknote_authentication.txt",
        f"{UCI}/267/banknote+authentication.zip",
        "sha256:d0539aaed2139ba7a587b3e34fb345ce503ff7d5d33dbf9912d8e195ce425cb9",
        "data_banknote_authentication.txt",
    ),
    "ionosphere": Remote(
        "uci/ionosphere/ionosphere.data",
        f"{UCI}/52/ionosphere.zip",
        "sha256:46d52186b84e20be52918adb93e8fb9926b34795ff7504c24350ae0616a04bbd",
        "ionosphere.data",
    ),
    "sonar": Remote(
        "uci/sonar/sonar.all-data",
        f"{UCI}/151/connectionist+bench+sonar+mines+vs+rocks.zip",
        "sha256:e90434cdbf00fcf93ffa911fe447ae25606979658e60f1d32e155c3b5240234d",
        "sonar.all-data",
    ),
    # UCI has withdrawn this table. OpenML has the same rows as ARFF.
    "pima": Remote(
        "uci/pima/dataset_37_diabetes.arff",
        "https://www.openml.org/data/download/37/dataset_37_diabetes.arff",
        "md5:3cbaa3e54586aa88cf6aacb4033e4470",
    ),
}
PIMA_FROM_UCI = "uci/pima/pima-indians-diabetes.data"
PIMA_COLUMNS = ["pregnancies", "glucose", "pressure", "skin_fold", "insulin", "bmi", "pedigree", "age"]

ClassNames = Sequence[object] | None


def uci_table(table: str, name: str, positive: object) -> Dataset:
    """Read a comma-separated table whose last column is the label."""
    frame = pd.read_csv(fetch(FILES[table]), header=None)
    return _dataset(name, Table.from_array(frame.iloc[:, :-1].to_numpy()), frame.iloc[:, -1], positive)


def pima(name: str, positive: object) -> Dataset:
    """Read the diabetes table, in which 0 stands for a missing measurement in five columns."""
    text = (find(PIMA_FROM_UCI) or fetch(FILES["pima"])).read_text()
    rows = text.rpartition("@data")[2].replace("tested_negative", "0").replace("tested_positive", "1")
    frame = pd.read_csv(io.StringIO(rows), header=None, comment="%")
    X = frame.iloc[:, :-1].to_numpy(dtype=float, copy=True)
    X[:, 1:6] = np.where(X[:, 1:6] == 0, np.nan, X[:, 1:6])
    return _dataset(name, Table.from_array(X, PIMA_COLUMNS), frame.iloc[:, -1], positive)


def bundled_table(table: str, name: str, positive: object = None, classes: ClassNames = None) -> Dataset:
    """Read a table that scikit-learn ships, such as `wine`."""
    bunch = getattr(datasets, f"load_{table}")()
    examples = Table.from_array(bunch.data, bunch.feature_names)
    return _dataset(name, examples, bunch.target_names[bunch.target], positive, classes)


def moons(name: str, n_rows: int, noise: float) -> Dataset:
    """Draw two interleaved half circles, the same each time."""
    X, y = datasets.make_moons(n_rows, noise=noise, random_state=0)
    return _dataset(name, Table.from_array(X), y, None)


def _dataset(name: str, table: Table, labels: np.ndarray, positive: object, classes: ClassNames = None) -> Dataset:
    outcome, y, kept, notes = Classes.read([str(label) for label in labels], name, positive=positive, classes=classes)
    return Dataset(name, table.take(kept), y, (), (kept + 1).astype(str), outcome=outcome, notes=notes, public=True)
