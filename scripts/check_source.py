"""Check two rules of the design that no linter knows. `make lint` runs this.

1. `study/`, `config/` and `api/` ask the outcome, and never mention classes or the label -1.
2. A message names a setting by the terms of `core/messages.py`, so that Python and the command each print their own
   syntax. Only `cli/` and `config/`, which read the command line, may write one as plain text.
"""

import ast
import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src" / "fewlabel"
OUTCOME_FREE = ("study", "config", "api")
OF_THE_COMMAND = ("cli", "config", "launchers", "search")

CLASSES = re.compile(
    r"(?<!data)classes|class_(?:sizes|names)|per_class|(?:each|every|a rare) class\b|UNLABELED|probabilit", re.I
)
SETTING = re.compile(r"(?<![\w/.])(?:dataset|protocol)\.[a-z_]+\b|dataset=\w|(?<![\w-])--[a-z]{3}|`fewlabel [a-z]+`")


def mentions_of_classes(text):
    for number, line in enumerate(text.splitlines(), start=1):
        if found := CLASSES.search(line):
            yield number, f"{found[0]!r} belongs to one kind of outcome. Ask the outcome instead."
    tree = ast.parse(text)
    positions = {
        id(inner) for node in ast.walk(tree) if isinstance(node, ast.Subscript) for inner in ast.walk(node.slice)
    }
    for node in ast.walk(tree):
        if isinstance(node, ast.UnaryOp) and ast.unparse(node) == "-1" and id(node) not in positions:
            yield node.lineno, "-1 is one outcome's mark for no label. Use outcome.known or outcome.hide."


def settings_as_plain_text(text):
    tree, allowed = ast.parse(text), set()
    for node in ast.walk(tree):
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if is_docstring or (isinstance(node, ast.Call) and ast.unparse(node.func) == "Phrase"):
            allowed |= set(map(id, ast.walk(node)))
    for node in ast.walk(tree):
        is_sentence = isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value
        if is_sentence and id(node) not in allowed and (found := SETTING.search(node.value)):
            yield node.lineno, f"{found[0]!r} is the command's syntax. Use Setting, Settings, Option or Phrase."


def faults(path, package):
    text = path.read_text(encoding="utf-8")
    if package in OUTCOME_FREE:
        yield from mentions_of_classes(text)
    if package not in OF_THE_COMMAND:
        yield from settings_as_plain_text(text)


def main():
    found = [
        f"{path}:{line}: {fault}"
        for path in sorted(SOURCE.rglob("*.py"))
        for line, fault in faults(path, path.relative_to(SOURCE).parts[0])
    ]
    print(*found or ["The source keeps the design's rules."], sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
