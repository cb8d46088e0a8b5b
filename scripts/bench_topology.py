"""The fast engine against ripser + persim and against SciPy's cdist, and the slides' time per point."""

import numpy as np
import persim
from measure import peak_growth, seconds
from ripser import ripser
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from fewlabel import TopologicalLabeler, load_dataset
from fewlabel.preprocessing.encoding import TableEncoder
from fewlabel.study.splits import Protocol, whole_split
from fewlabel.tabular.propagation import LabelPropagation

DISTANCES = ("bottleneck", "wasserstein")


def two_classes(per_class, n_features, n_unlabelled):
    y = np.concatenate([np.arange(2 * per_class) % 2, np.full(n_unlabelled, -1)])
    X = np.random.default_rng(0).normal(size=(len(y), n_features))
    X[:, 0] += 2 * (np.arange(len(y)) % 2)
    return X, y


def by_definition(X, y, distance):
    """The plain way, with none of this package's code."""
    for code in (0, 1):
        before = ripser(X[y == code], maxdim=0)["dgms"][0][:-1]
        for x in X[y == -1]:
            getattr(persim, distance)(before, ripser(np.vstack([X[y == code], x]), maxdim=0)["dgms"][0][:-1])


def against_ripser():
    print("25 points a class, 8 features, one thread: microseconds a point")
    for distance in DISTANCES:
        slow = seconds(by_definition, *two_classes(25, 8, 200), distance, rounds=3) / 200
        fast = seconds(TopologicalLabeler(distance, n_jobs=1).fit, *two_classes(25, 8, 100_000), rounds=3) / 100_000
        print(f"  {distance:12} ripser + persim {1e6 * slow:8.0f}   fast {1e6 * fast:5.2f}   {slow / fast:6,.0f} x")


def against_cdist():
    print("1,000,000 rows x 32 features against 500 points a class, one thread")
    X, y = two_classes(500, 32, 1_000_000)
    bare = seconds(lambda: [cdist(chunk, X[:1000]).shape for chunk in np.array_split(X[1000:], 1000)])
    for distance in DISTANCES:
        fit, times = TopologicalLabeler(distance, n_jobs=1).fit, []
        memory = peak_growth(lambda: times.append(seconds(fit, X, y)))  # noqa: B023
        print(f"  {distance:12} {times[0]:5.1f} s, {times[0] / bare:.2f} x cdist ({bare:.1f} s), {memory:.2f} GiB more")


def time_per_point():
    print("The slides' tables with 50 labels: milliseconds a point, serial / parallel")
    for name in ("banknote", "breast_cancer", "ionosphere", "pima", "sonar"):
        dataset = load_dataset(name)
        split = whole_split(dataset, Protocol(labels=50))
        X, y = TableEncoder().fit_transform(dataset.examples.take(split.train)), split.y_train
        each = 1e3 / (len(y) - 50)
        line = f"  {name:14}"
        for engine in ("ripser", "fast"):
            for distance in DISTANCES:
                fits = [TopologicalLabeler(distance, engine=engine, n_jobs=n_jobs).fit for n_jobs in (1, -1)]
                times = "/".join(f"{each * seconds(fit, X, y, rounds=2):.3g}" for fit in fits)
                line += f"  {engine} {distance} {times}"
        print(f"{line}  label_propagation {each * seconds(LabelPropagation().fit, X, y, rounds=3):.3g}")


if __name__ == "__main__":
    with threadpool_limits(1):
        against_ripser()
        against_cdist()
        time_per_point()
