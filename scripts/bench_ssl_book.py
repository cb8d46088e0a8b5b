"""Accuracy on the benchmarks of Chapelle, Schölkopf and Zien, beside scikit-learn's semi-supervised learners.

As in the book, each of the 12 official splits is scored on its unlabelled rows. Needs FEWLABEL_DATA.
"""

import argparse

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.io import loadmat
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

from fewlabel.datasets.fetch import find
from fewlabel.tabular.auto import AutoRows
from fewlabel.tabular.committee import Committee
from fewlabel.tabular.propagation import PoissonLabeler
from fewlabel.tabular.svm import SoftmaxSVC
from fewlabel.topology.rounds import GrowingLabeler

SETS = {1: "Digit1", 2: "USPS", 3: "COIL2", 4: "BCI", 5: "g241c", 6: "COIL", 7: "g241d"}


def then_svm(labeler, X, y):
    """Keep a labeller's labels, and let an SVM that is trained on them fill in where it abstains."""
    labels = labeler.fit(X, y).transduction_
    known = labels != -1
    return np.where(known, labels, SoftmaxSVC().fit(X[known], labels[known]).predict(X))


# scikit-learn's learners get the settings that this package's own versions have. Its default RBF graph underflows.
SPREADING = {"n_neighbors": 10, "alpha": 0.9, "max_iter": 1000}
METHODS = {
    "svm_rbf": lambda X, y: SoftmaxSVC().fit(X[y != -1], y[y != -1]).predict(X),
    "LabelSpreading": lambda X, y: LabelSpreading("knn", **SPREADING).fit(X, y).transduction_,
    "SelfTraining": lambda X, y: SelfTrainingClassifier(LogisticRegression(max_iter=1000), 0.9).fit(X, y).predict(X),
    "poisson": lambda X, y: then_svm(PoissonLabeler(), X, y),
    "wasserstein_rounds": lambda X, y: then_svm(GrowingLabeler(), X, y),
    "committee": lambda X, y: Committee().fit(X, y).predict(X),
    "auto_twin": lambda X, y: AutoRows().fit(X[y != -1], y[y != -1]).predict(X),
    "auto": lambda X, y: AutoRows().fit(X, y).predict(X),
}


def accuracies(number, labels, split):
    data = loadmat(find(f"ssl_book/data{number}.mat"))
    given = loadmat(find(f"ssl_book/splits{number}-labeled{labels}.mat"))["idxLabs"][split].astype(int) - 1
    X, truth = StandardScaler().fit_transform(data["X"]), np.unique(data["y"].ravel(), return_inverse=True)[1]
    y = np.full(len(truth), -1)
    y[given] = truth[given]
    return {name: 100 * (method(X, y) == truth)[y == -1].mean() for name, method in METHODS.items()}


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--jobs", type=int, default=-1)
    parallel = Parallel(options.parse_args().jobs)
    if not find("ssl_book"):
        raise SystemExit("FEWLABEL_DATA must hold ssl_book/, from http://olivier.chapelle.cc/ssl-book/benchmarks.html.")
    for labels in (10, 100):
        splits = {name: parallel(delayed(accuracies)(n, labels, i) for i in range(12)) for n, name in SETS.items()}
        table = pd.DataFrame({name: pd.DataFrame(found).mean() for name, found in splits.items()})
        print(f"{labels} labels\n{table.assign(Mean=table.mean(axis=1)).round(1).to_string()}", flush=True)


if __name__ == "__main__":
    main()
