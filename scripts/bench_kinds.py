"""Time `auto` on bags, images, text, numbers and survival, small and large, through the command and from Python.

    python scripts/bench_kinds.py --kinds bags text

The inputs are made up. A command's floor is a process that imports scikit-learn and pandas and reads the files' bytes,
and a call's is that reading and one random forest on 60 labels. The encoders' vectors are cached first, since
bench_encoders.py times those.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measure import command, seconds
from PIL import Image
from sklearn.ensemble import RandomForestClassifier

import fewlabel

N_LABELS = 60
READ_ALL = "import pathlib; [one.read_bytes() for one in pathlib.Path('data').rglob('*.*')]"
SENTENCE = "the scan of her left lung shows a small dense mass with no fluid and his heart is clear"


def given(values):
    """Return the labels of the first cases, and blanks."""
    return pd.Series(values).astype(object).where(np.arange(len(values)) < N_LABELS)


def names(n, rng):
    return [f"{number:x}c" for number in rng.integers(2**44, size=n)]


def write_bags(n, rng, shape):
    ids = names(n, rng)
    for number, name in enumerate(ids):
        np.save(f"data/{name}.npy", rng.standard_normal(shape, np.float32) + np.float32(0.02 * (number % 2)))
    pd.DataFrame({"slide": ids, "label": given(np.arange(n) % 2)}).to_csv("labels.csv", index=False)
    return "bags", {"path": "data", "labels": "labels.csv"}


def write_pictures(n, rng, per_case):
    ids = names(n, rng)
    for number, name in enumerate(ids):
        paths = [Path(f"data/{name}/{at}.png") for at in range(per_case)] if per_case else [Path(f"data/{name}.png")]
        paths[0].parent.mkdir(exist_ok=True)
        for path in paths:
            pixels = rng.integers(0, 200 + 40 * (number % 2), (9, 9, 3), np.uint8)
            Image.fromarray(pixels).resize((27, 27) if per_case else (64, 64)).save(path)
    pd.DataFrame({"case": ids, "label": given(np.arange(n) % 2)}).to_csv("labels.csv", index=False)
    return "bags" if per_case else "images", {"path": "data", "labels": "labels.csv"}


def write_text(n, rng):
    texts = [" ".join(rng.choice(SENTENCE.split()[4 * (number % 2) :], 14)) for number in range(n)]
    pd.DataFrame({"report": texts, "label": given(np.arange(n) % 2)}).to_csv("data/cases.csv", index=False)
    return "table", {"path": "data/cases.csv"}


def write_scores(n, rng, width, has_event):
    table = pd.DataFrame(rng.normal(size=(n, width)).round(4)).add_prefix("x")
    table["label"] = given(rng.exponential(np.exp(table.x0)).round(3))
    if has_event:
        table["event"] = given(rng.integers(0, 4, n).clip(max=1))
    table.to_csv("data/cases.csv", index=False)
    return "table", {"path": "data/cases.csv"} | ({"event": "event"} if has_event else {})


KINDS = {
    "bags": {100: partial(write_bags, shape=(30, 192)), 1000: partial(write_bags, shape=(200, 384))},
    "image_bags": {300: partial(write_pictures, per_case=10)},
    "images": dict.fromkeys((100, 1000), partial(write_pictures, per_case=0)),
    "text": dict.fromkeys((300, 5000), write_text),
    "number": {n: partial(write_scores, width=width, has_event=False) for n, width in ((500, 20), (20_000, 50))},
    "survival": {n: partial(write_scores, width=width, has_event=True) for n, width in ((500, 20), (20_000, 50))},
}


def time_kind(kind, n):
    """Return the seconds of each command and call, over its floor's."""
    Path("data").mkdir()
    reader, settings = KINDS[kind][n](n, np.random.default_rng(n))
    data = [f"dataset={reader}", *(f"dataset.{key}={value}" for key, value in settings.items()), "out=study"]
    read = partial(getattr(fewlabel, f"read_{reader}"), **settings)
    fewlabel.suggest(read(), verbose=False)  # which fills the caches
    lines = {"inspect": data, "suggest": data}
    calls = {"read()": read, "suggest()": partial(fewlabel.suggest, read(), verbose=False)}
    if kind != "image_bags":  # whose networks bench_mil.py times
        brief = ["method=auto", "protocol.folds=2", "protocol.repeats=1", "tracker=none", "report=false"]
        lines |= {"run": [*data, *brief], "fit": data, "predict": ["study/model", settings["path"]]}
        fit = partial(fewlabel.fit, read(), estimate=False, verbose=False)
        calls |= {"fit()": fit, "predict()": partial(fit().predict, settings["path"])}
    process = seconds(subprocess.run, [sys.executable, "-c", f"import pandas, sklearn; {READ_ALL}"], rounds=2)
    rows = np.random.default_rng(0).normal(size=(N_LABELS, 50))
    call = seconds(exec, READ_ALL) + seconds(RandomForestClassifier().fit, rows, np.arange(N_LABELS) % 2, rounds=2)
    times = {name: (command(name, *words)[0], process) for name, words in lines.items()}
    times |= {name: (seconds(function), call) for name, function in calls.items()}
    return {name: f"{took:.1f} ({took / floor:.0f})" for name, (took, floor) in times.items()}


def main():
    warnings.simplefilter("ignore")
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    rows = {}
    for kind in options.parse_args().kinds:
        for n in KINDS[kind]:
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                os.environ["FEWLABEL_CACHE"] = str(Path(folder, "cache"))
                rows[kind, n] = time_kind(kind, n)
    print("Seconds, and the multiple of the floor:", pd.DataFrame(rows).T.fillna("").to_string(), sep="\n")


if __name__ == "__main__":
    main()
