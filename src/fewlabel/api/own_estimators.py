"""The estimators that `run` was given in this session, so that the calls that it prints can name them.

They are not stored with the study: reading one back would run whatever code a study's files name.
"""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator, clone

from fewlabel.config.estimators import OwnEstimator
from fewlabel.core.conf import builtin_options
from fewlabel.core.errors import InputError
from fewlabel.records.store import Store

# By study, group and printed name: the estimator under its own name, as `run` takes it.
_REMEMBERED: dict[tuple[Path, str, str], dict[str, BaseEstimator]] = {}


def remember(folder: Path, estimators: Mapping[str, OwnEstimator]) -> None:
    """Keep a copy of each group's estimator, as it is now."""
    for group, own in estimators.items():
        _REMEMBERED[folder.resolve(), group, own.printed_name] = {own.name: clone(own.estimator)}


def recalled(out: str | PathLike[str] | None, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Return each group's choice, with the estimator in place of a name that stands for one in the study `out`."""
    if out is None:
        return dict(chosen)
    return {group: _recalled(Path(out).expanduser().resolve(), group, choice) for group, choice in chosen.items()}


def _recalled(folder: Path, group: str, choice: Any) -> Any:
    if not isinstance(choice, str) or choice in builtin_options(group):
        return choice
    if found := _REMEMBERED.get((folder, group, choice)):
        return found
    for cell in Store(folder).cells():
        if "class" in cell.settings.get(group, {}) and cell.fit_arguments.get(group) == choice:
            raise InputError(
                f"{choice!r} names a {cell.settings[group]['class']} that run was given in another session. Give the "
                "estimator itself in its place, or first call run again with it, which reuses the stored folds."
            )
    return choice
