"""Tables and slides whose number or survival follows from known features."""

from pathlib import Path

import numpy as np
import pandas as pd

NUMBER = ["dataset=table", "dataset.path=cases.csv", "dataset.label=ki67", "dataset.drop=[months,died]"]
SURVIVAL = [
    "dataset=table",
    "dataset.path=cases.csv",
    "dataset.label=months",
    "dataset.event=died",
    "dataset.drop=[ki67]",
]
BOTH = {"number": NUMBER, "survival": SURVIVAL}


def outcomes(score, rng):
    """Ki-67 is linear in the score, and the hazard is e^score / 30 a month."""
    event, lost = rng.exponential(30 * np.exp(-score)), rng.uniform(10, 120, len(score))
    ki67 = 40 + 10 * score + 4 * rng.normal(size=len(score))
    return {"ki67": ki67.round(1), "months": np.minimum(event, lost).round(1), "died": (event <= lost).astype(int)}


def patients(n=160, labelled=100, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 3)).round(3), columns=["a", "b", "c"])
    labels = pd.DataFrame(outcomes(table.a.to_numpy() + 0.5 * table.b.to_numpy(), rng))
    return table.join(labels[:labelled].astype({"died": "Int64"}))


def write_slides(n=40, labelled=32, folder="slides", seed=0):
    """Each patient has two slides, which show one half of the score. The column `stage` holds the other."""
    rng = np.random.default_rng(seed)
    seen, stage = rng.normal(size=(2, n))
    table = pd.DataFrame({"case_id": [f"{folder}-P{number:03}" for number in range(n)], "stage": stage.round(2)})
    table = table.join(pd.DataFrame(outcomes(seen + stage, rng))[:labelled]).loc[np.arange(2 * n) // 2]
    table["slide_id"] = [f"{rng.integers(2**40):x}s" for _ in range(2 * n)]
    Path(folder).mkdir()
    for patient, name in zip(table.index, table.slide_id, strict=True):
        np.save(
            f"{folder}/{name}.npy", rng.normal(size=(rng.integers(3, 7), 4)) + seen[patient] * np.array([2, 2, 0, 0])
        )
    table.to_csv(f"{folder}.csv", index=False)
    return table


def slide_settings(kind):
    label = ["dataset.label=ki67"] if kind == "number" else ["dataset.label=months", "dataset.event=died"]
    return ["dataset=bags", "dataset.path=slides", "dataset.labels=slides.csv", *label]
