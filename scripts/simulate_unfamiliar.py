"""How often `unfamiliar` marks ordinary cases, rows with a column in the wrong unit, and slides of another organ.

Tables: each draw trains on 60 random rows, or on those and half of the others as unlabelled rows. The rest are new.
A unit trial multiplies one column of the new rows by a factor. The column is drawn from those with more than two
values in training, since one of yes and no has no unit. Rows whose value is 0 or empty do not change and do not count.
Slides: kidney patients are split alike, and every breast slide is new. Needs FEWLABEL_DATA.
"""

import argparse
import os
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from fewlabel.data.examples import Bags, Table
from fewlabel.datasets.suite import suite_task
from fewlabel.novelty.familiarity import Familiarity
from fewlabel.readers.bags.folder_bags import bag_paths, scan_bags

LABELLED = 60
FACTORS = (2.2, 2.54, 10, 18, 88.4, 100, 1000)
FILE_ROWS, SMALL_FILE_ROWS = 200, 20
DESIGNS = ("60 rows", "60 + unlabelled")


def split(n, design, rng):
    order = rng.permutation(n)
    return np.split(order, [LABELLED if design == DESIGNS[0] else (n + LABELLED) // 2])


def ordinary_trials(familiarity, new, y):
    judged = familiarity.compare(new)
    yield "marked", judged.unfamiliar.mean()
    yield "files with a shift", any("shifted" in text or "another unit" in text for text in judged.sentences)
    yield "marked, one class", familiarity.compare(new.take(np.flatnonzero(y == y[0]))).unfamiliar.mean()


def unit_trials(familiarity, new, column, factor):
    """Yield the share of changed rows that are marked: in a whole file, in a small one, and each judged alone."""
    changed = (new.frame[column].fillna(0) != 0).to_numpy()
    wrong = Table(new.frame.assign(**{column: new.frame[column] * factor}))
    for name, size in (("file", FILE_ROWS), ("small file", SMALL_FILE_ROWS)):
        rows = np.arange(min(size, len(wrong)))
        if changed[rows].any():
            yield name, familiarity.compare(wrong.take(rows)).unfamiliar[changed[rows]].mean()
    if changed.any():
        test = familiarity.shift_test_
        familiarity.shift_test_ = test | {"chance": 0.0}  # no column can shift, as in a file of one row
        yield "alone", familiarity.compare(wrong).unfamiliar[changed].mean()
        familiarity.shift_test_ = test


def table_trials(name, draws):
    dataset = suite_task(name, {name: []})
    for design in DESIGNS:
        for draw in range(draws):
            rng = np.random.default_rng(draw)
            training, new = split(len(dataset.y), design, rng)
            groups = None if dataset.groups is None else dataset.groups[training]
            familiarity = Familiarity().fit(dataset.examples.take(training), groups)
            about = {"table": name, "design": design}
            for trial, share in ordinary_trials(familiarity, dataset.examples.take(new), dataset.y[new]):
                yield about | {"trial": trial, "share": float(share)}
            numbers = dataset.examples.frame.iloc[training].select_dtypes("number")
            columns, file = numbers.columns[numbers.nunique() > 2], dataset.examples.take(new[:FILE_ROWS])
            for factor in FACTORS if len(columns) else ():
                for sign, power in (("x", 1), ("/", -1)):
                    for trial, share in unit_trials(familiarity, file, rng.choice(columns), factor**power):
                        yield about | {"trial": trial, "sign": sign, "factor": factor, "share": share}


def slide_means(data, organ):
    """Return each slide as a bag of its mean, which is all that is judged, and each slide's patient."""
    with tempfile.TemporaryDirectory() as folder, tarfile.open(data / f"pathology/tcga_hipt/{organ}.tar.gz") as tar:
        tar.extractall(folder, filter="data")
        found = scan_bags(Path(folder), bag_paths(Path(folder)), None)
        means = Bags.from_list([bag.mean(axis=0, keepdims=True) for bag in found.bags])
    return means, np.array([name[:12] for name in found.ids])


def slide_trials(data, draws):
    (kidney, patients), (breast, _) = (slide_means(data, organ) for organ in ("tcga_kidney", "tcga_brca"))
    names, sites = np.unique(patients), np.array([name[5:7] for name in patients])
    for draw in range(draws):
        rng = np.random.default_rng(draw)
        trains = {design: np.isin(patients, names[split(len(names), design, rng)[0]]) for design in DESIGNS}
        trains["90% of patients"] = np.isin(patients, rng.permutation(names)[len(names) // 10 :])
        trains["6 sites left out"] = ~np.isin(sites, rng.permutation(np.unique(sites))[:6])
        for design, inside in trains.items():
            familiarity = Familiarity().fit(kidney.take(np.flatnonzero(inside)), patients[inside])
            new = {"kidney": kidney.take(np.flatnonzero(~inside)), "breast": breast}
            yield {"design": design} | {
                organ: familiarity.compare(bags).unfamiliar.mean() for organ, bags in new.items()
            }


def show(title, shares):
    print(f"\n{title}, %\n{(100 * shares).round(1).to_string()}", flush=True)


def main():
    data = Path(os.environ["FEWLABEL_DATA"])
    names = sorted(path.stem for path in (data / "suite/tables").glob("*.csv"))
    tables = {"all": names, "development": names[::2], "others": names[1::2], "none": []}
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--draws", type=int, default=5)
    options.add_argument("--tables", choices=tables, default="all")
    options.add_argument("--slide-draws", type=int, default=20)
    arguments = options.parse_args()
    if trials := [row for name in tables[arguments.tables] for row in table_trials(name, arguments.draws)]:
        found = pd.DataFrame(trials)
        ordinary, units = found[found.factor.isna()], found.dropna()
        by_table = ordinary.pivot_table("share", "table", ["design", "trial"])
        show("Ordinary new cases", pd.concat([by_table, by_table.mean().to_frame("mean").T]))
        show("Changed rows marked", units.pivot_table("share", ["factor", "sign"], ["design", "trial"]))
        large = units[units.factor >= 10]
        show("Factors from 10, by table", large.pivot_table("share", "table", ["design", "trial"], margins=True))
        headline = pd.concat([ordinary[ordinary.trial == "marked"], large])
        headline = headline.assign(tables=np.where(headline.table.isin(names[::2]), "development", "others"))
        show("By half of the tables", headline.pivot_table("share", "tables", ["design", "trial"]))
    if arguments.slide_draws:
        slides = pd.DataFrame(slide_trials(data, arguments.slide_draws))
        show("Slides marked by a kidney model", slides.groupby("design").agg(["mean", "min", "max"]))


if __name__ == "__main__":
    main()
