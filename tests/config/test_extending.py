"""docs/extending.md, followed as a new user would."""

import re
import shlex
from pathlib import Path

import pytest
from helpers import BRIEF, ROOT, cli, forked, results
from sklearn.datasets import load_iris

PAGE = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
OWN = ["run", "-m", "--config-dir", "mine", *BRIEF, "dataset=iris"]


@pytest.fixture(autouse=True)
def mine():
    for name, content in re.findall(r"`(mine/\S+)`\n```\w+\n(.*?)```", PAGE, re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


def edit(old, new):
    Path("mine/my_lab.py").write_text(Path("mine/my_lab.py").read_text().replace(old, new))


def test_the_pages_commands_work():
    for line in re.findall("^fewlabel (.*)$", PAGE, re.MULTILINE):
        done = forked(*shlex.split(line), "workers=1", "tracker=none", "report=false")
        assert done.status == 0, done.err
    table = results("runs/radii")
    assert table.groupby("method").size().to_dict() == {"centroids": 20, "supervised": 10}
    assert table.accuracy.mean() > 0.8
    load_iris(as_frame=True).data.to_csv("new.csv")
    assert "--config-dir" in cli("predict", "runs/iris/model", "new.csv").err
    assert forked("predict", "runs/iris/model", "new.csv", "--config-dir", "mine").status == 0


def test_changed_code_is_recomputed_and_nothing_else_is():
    assert "4 to compute" in forked(*OWN, "method=centroids").out
    edit("lie within", "are within")
    assert "0 to compute" in forked(*OWN, "method=centroids").out
    edit("<= self.radius", "<= 2 * self.radius")
    assert "2 already done, 2 to compute" in forked(*OWN, "method=centroids").out


def test_a_cell_that_raises_or_crashes_stops_no_other():
    faults = "assert self.radius != 2, 'too wide'\n        self.radius == 3 and __import__('os')._exit(9)\n        "
    edit("centres = ", f"{faults}centres = ")
    done = forked(*OWN, "method=centroids", "method.radius=1.0,2,3", "workers=2")
    assert done.status == 1
    assert "2 of 2 folds: AssertionError: too wide" in done.err
    assert "2 of 2 folds: Its process was killed or crashed" in done.err
    assert len(results()) == 4


def test_a_config_named_like_a_built_in_one_is_refused():
    Path("mine/method/centroids.yaml").rename("mine/method/poisson.yaml")
    assert "Rename it" in cli(*OWN, "method=poisson").err
