"""The versions that records and models name, read without importing the libraries."""

import platform
from functools import cache
from importlib.metadata import version


@cache
def versions() -> dict[str, str]:
    """Return the version of Python and of each library that a result depends on."""
    packages = ("fewlabel", "numpy", "scipy", "scikit-learn", "numba", "torch", "pytorch-lightning")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}
