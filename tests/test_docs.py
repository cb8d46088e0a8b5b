"""The manual: its tutorial runs, its links lead somewhere, and its generated pages are current."""

import re
import runpy
import shlex
from pathlib import Path

import pandas as pd
import pytest
from helpers import ROOT, succeed

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.usefixtures("blank_pictures")
def test_the_tutorial_works():
    page, printed = text_of(ROOT / "docs/tutorial.md"), []
    for name, code in re.findall(r"`(\w+\.py)`:\n\n```python\n(.*?)```", page, re.DOTALL):
        Path(name).write_text(code)
    for program, line in re.findall("^(python|fewlabel) (.*)$", page, re.MULTILINE):
        if program == "python":
            runpy.run_path(line)
        else:
            briefly = ["protocol.repeats=1", "workers=1", "tracker=none"] if line.startswith(("run", "fit")) else []
            printed.append(succeed(*shlex.split(line), *briefly))
    _, first, _, second, fitted, _, evaluated, digits = printed
    assert all(label in first for label in ("Balanced accuracy", "Unlabelled data", "With 80 labels"))
    assert "Rounds so far" in second and "Fitted auto with 60 labels" in fitted
    assert float(re.search(r"balanced accuracy (\S+)", evaluated)[1]) > 0.9
    assert "help auto" in digits
    assert ",".join(pd.read_csv("predictions.csv")) in page


def test_the_generated_pages_are_current():
    for name, make in runpy.run_path(str(ROOT / "scripts/write_reference.py"))["PAGES"].items():
        assert text_of(ROOT / "docs" / name) == make(), "Run scripts/write_reference.py"


def anchors(page):
    headings = re.findall("^#+ (.*)$", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert set(re.findall(r"docs/([\w-]+\.md)", text_of(PAGES[0]))) == {page.name for page in PAGES[2:]}
