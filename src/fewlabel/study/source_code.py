"""A digest of users' modules as they are on disk. Comments and docstrings do not count."""

import ast
import sys
from collections.abc import Iterator
from functools import lru_cache
from importlib.util import resolve_name
from pathlib import Path

from fewlabel.core.hashing import digest

# These are known by their version, or fewlabel's parts by theirs, and their source is never read.
KNOWN_BY_VERSION = {"fewlabel", "numpy", "pandas", "scipy", "sklearn", *sys.stdlib_module_names}
KNOWN_BY_VERSION |= {"lightning_fabric", "pytorch_lightning", "timm", "torch"}


def source_digest(module: str) -> str:
    """Digest a module, the rest of its package that it imports, and the uninstalled modules that those import."""
    found: dict[str, str] = {}
    waiting, own_package = [module], module.partition(".")[0]
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        path = None if name in found or package in KNOWN_BY_VERSION else _source_file(name)
        if path and (package == own_package or not is_installed(path)):
            found[name], imports = _parse(
                path.read_bytes(), name if path.stem == "__init__" else name.rpartition(".")[0]
            )
            waiting += imports
    return digest(found)


def is_own_module(name: str) -> bool:
    """Tell whether a module is a file of the user's, as opposed to an installed library."""
    path = None if name.partition(".")[0] in ("", *KNOWN_BY_VERSION) else _source_file(name)
    return path is not None and not is_installed(path)


def is_installed(path: Path) -> bool:
    """Tell whether a file belongs to an installed package."""
    return bool({"site-packages", "dist-packages"} & {*path.parts})


def _source_file(name: str) -> Path | None:
    """Find a module's file without importing it."""
    if loaded := getattr(sys.modules.get(name), "__file__", None):
        return Path(loaded) if loaded.endswith(".py") and Path(loaded).is_file() else None
    stems = (Path(home).joinpath(*name.split(".")) for home in sys.path)
    files = (file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py")))
    return next(filter(Path.is_file, files), None)


@lru_cache(maxsize=1024)
def _parse(source: bytes, package: str) -> tuple[str, list[str]]:
    """Return the digest of a module's code, and the modules that it may import."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return digest(ast.unparse(tree)), list(_imports(tree, package))


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
