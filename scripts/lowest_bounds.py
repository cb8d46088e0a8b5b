"""Print each dependency at its lower bound, to test that the bounds are true.

python scripts/lowest_bounds.py > lowest.txt && make test VENV=.venv-lowest PIP_ARGS="-c lowest.txt"
"""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
for dependency in project["dependencies"]:
    print("{}=={}".format(*re.match(r"([\w-]+)>=([\d.]+)", dependency).groups()))
