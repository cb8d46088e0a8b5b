"""Write docs/settings.md and docs/api.md, from the configs' comments and the docstrings."""

import inspect
import re
from pathlib import Path

import fewlabel
from fewlabel.core.conf import GROUPS, builtin_options
from fewlabel.evaluation.evaluation import Evaluation
from fewlabel.models.model import Model

ROOT = Path(__file__).resolve().parents[1]
GENERATED = "<!-- Written by scripts/write_reference.py. Change the code, and run that. -->"
SETTING = re.compile(r"( *)(\w+):(?: (\S.*?))?(?:  # (.*))?")
PARAMETER = re.compile(r"^(\w[\w, ]*?)(?: : .*)?\n((?:    .*\n?)+)", re.MULTILINE)
CALLS = ("read_table", "read_images", "read_bags", "load_dataset", "suggest", "run", "fit", "evaluate")
METHODS_OF_A_MODEL = ("predict", "predict_proba", "predict_groups", "attention", "save")


def commented_settings(file, prefix=""):
    """Yield a line for each setting of a config that has a comment."""
    parent = ""
    for line in (ROOT / "conf" / file).read_text(encoding="utf-8").splitlines():
        if found := SETTING.fullmatch(line):
            indent, name, default, comment = found.groups()
            parent = parent if indent else f"{name}."
            if default and comment:
                shown = "" if "${" in default else f"={default}"
                yield f"- `{prefix}{parent if indent else ''}{name}{shown}`: {comment}."


def documented(thing, section):
    """Return the entries of a docstring's section, by their names."""
    text = inspect.getdoc(thing).partition(f"{section}\n{'-' * len(section)}\n")[2].partition("\n\n")[0]
    return {names: " ".join(words.split()) for names, words in PARAMETER.findall(text)}


def reader_settings(reader, leave_out=()):
    for names, words in documented(reader, "Parameters").items():
        if names not in (*leave_out, "to_label") and not words.startswith("As for"):
            yield f"- {', '.join(f'`{name}`' for name in names.split(', '))}: {words}"


def settings_page():
    shared = ("name", "group", "site", "order", "site, order", "label", "label, id")
    parts = [
        "# Settings",
        GENERATED,
        "Give a setting as `name=value`, and a list as `name=[a,b]`. Defaults are shown. `--cfg` prints a method's "
        "settings, and `fewlabel <command> --help` a command's options.",
        "## Choices",
        [f"- `{group}=`: {', '.join(builtin_options(group))}" for group in GROUPS if group != "method"],
        "The [methods](methods.md) have their own page.",
        "## The study",
        commented_settings("config.yaml"),
        "## Tables",
        "Each starts with `dataset.` on the command line, and is an argument of `read_table` in Python.",
        reader_settings(fewlabel.read_table),
        "## Bags",
        "These differ from a table's.",
        reader_settings(fewlabel.read_bags, shared),
        "## Images",
        reader_settings(fewlabel.read_images, shared),
        "## Pretrained encoders",
        commented_settings("embedding/pretrained.yaml", "embedding."),
    ]
    return page(parts)


def entry(name, thing):
    """Return a call's arguments, and the first paragraph of its docstring."""
    arguments = [one for one in inspect.signature(thing).parameters.values() if one.name not in ("self", "outputs")]
    bare = [one.replace(annotation=one.empty) for one in arguments if one.kind == one.POSITIONAL_OR_KEYWORD]
    names = [*map(str, bare), *(["..."] if len(bare) < len(arguments) else [])]
    return f"- `{name}({', '.join(names)})`: {summary(thing)}"


def summary(thing):
    return " ".join(inspect.getdoc(thing).partition("\n\n")[0].split())


def attributes(cls, leave_out=()):
    for names, words in documented(cls, "Attributes").items():
        if names not in leave_out:
            yield f"- {', '.join(f'`{name}`' for name in names.split(', '))}: {words}"


def api_page():
    others = [name for name in fewlabel.__all__ if name not in (*CALLS, "Study")]
    parts = [
        "# Python API",
        GENERATED,
        "These are in the package `fewlabel`. `...` stands for further arguments, mostly [settings](settings.md). "
        "`help(fewlabel.run)` describes each, and [From Python](python.md) has examples.",
        [entry(name, getattr(fewlabel, name)) for name in (*CALLS, "load_study", "load_model")],
        [f"- `{name}`: {summary(getattr(fewlabel, name))}" for name in others if not name.startswith("load_")],
        "## Study",
        [*attributes(fewlabel.Study), *(entry(name, getattr(fewlabel.Study, name)) for name in ("compare", "report"))],
        "## Model",
        [
            *attributes(Model, ("schema", "settings", "decider, familiarity, seen", "folder")),
            *(entry(name, getattr(Model, name)) for name in METHODS_OF_A_MODEL),
        ],
        "## Evaluation",
        attributes(Evaluation),
    ]
    return page(parts)


def page(parts):
    return "\n\n".join(part if isinstance(part, str) else "\n".join(part) for part in parts) + "\n"


PAGES = {"settings.md": settings_page, "api.md": api_page}

if __name__ == "__main__":
    for name, make in PAGES.items():
        (ROOT / "docs" / name).write_text(make(), encoding="utf-8")
