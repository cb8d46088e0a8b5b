"""A cell of AD-MIL on one core, with its folds stacked and one by one, and perhaps with another version."""

import argparse
import os
import subprocess
import sys
import tempfile

from measure import OFFLINE, seconds

ONE_BY_ONE = "from fewlabel.mil import stacked; stacked.ON_CPU = 1; "


def cell_seconds(words, before="", source=None):
    code = before + "from fewlabel.cli.main import main; raise SystemExit(main())"
    environment = os.environ | OFFLINE | ({"PYTHONPATH": source} if source else {})
    with tempfile.TemporaryDirectory() as out:
        line = [sys.executable, "-c", code, "run", *words, "workers=1", "tracker=none", "report=false", f"out={out}"]
        return seconds(lambda: subprocess.run(line, env=environment, check=True, capture_output=True))


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("settings", nargs="*", default=["dataset=musk1"])
    options.add_argument("--against", metavar="SRC", help="the src folder of another version")
    asked = options.parse_args()
    words = ["method=ad_mil", *asked.settings]
    stacked = cell_seconds(words)
    others = {"one by one": cell_seconds(words, ONE_BY_ONE)}
    others |= {asked.against: cell_seconds(words, source=asked.against)} if asked.against else {}
    print(f"stacked: {stacked:.1f} s, imports included")
    for name, took in others.items():
        print(f"{name}: {took:.1f} s, {took / stacked:.2f} times as long")
