"""A digest of the code that a cell uses, so that changed code is recomputed and nothing else is."""

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from importlib.metadata import version
from importlib.util import resolve_name
from pathlib import Path

from fewlabel.core.hashing import digest

# Upgrading one of these can change results, so its major and minor version count as code.
LIBRARIES = {"sklearn": "scikit-learn", "torch": "torch", "timm": "timm"}


def code_fingerprint(modules: Iterable[str]) -> str:
    """Digest these modules and what they import, leaving out comments, docstrings and other installed packages."""
    parts: dict[str, str] = {}
    waiting = list(modules)
    own = {"fewlabel"} | {name.partition(".")[0] for name in waiting}
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        if name in parts or name == "fewlabel" or package in sys.stdlib_module_names:
            continue
        if package in LIBRARIES:
            parts[package] = _version(package)
        elif (path := _source_file(name)) and (
            package in own or not {"site-packages", "dist-packages"} & {*path.parts}
        ):
            parts[name], imports = _read(name, path)
            waiting += imports
    return digest(parts)


@cache
def _source_file(name: str) -> Path | None:
    """Find a module's file without importing it."""
    package, *inner = name.split(".")
    homes = [Path(__file__).parents[2]] if package == "fewlabel" else map(Path, sys.path)
    stems = (home.joinpath(package, *inner) for home in homes)
    return next(
        (file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py")) if file.is_file()), None
    )


@cache
def _version(package: str) -> str:
    return ".".join(version(LIBRARIES[package]).split(".")[:2])


@cache
def _read(name: str, path: Path) -> tuple[str, list[str]]:
    tree = ast.parse(path.read_bytes())
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return digest(ast.unparse(tree)), list(_imports(tree, package))


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            for alias in node.names:
                lazy = getattr(import_module("fewlabel"), alias.name, None) if module == "fewlabel" else None
                yield getattr(lazy, "__module__", f"{module}.{alias.name}")
