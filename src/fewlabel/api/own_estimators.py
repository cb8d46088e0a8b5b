"""The estimators that `run` was given in this session, so that the `fit` call that it prints can name them.

They are not stored with the study: reading one back would run whatever code a study's files name.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

from sklearn.base import clone

from fewlabel.config.compose import Job
from fewlabel.config.nodes import OBJECT
from fewlabel.config.objects import ESTIMATOR_GROUPS, printed_name
from fewlabel.core.errors import InputError
from fewlabel.records.store import Store

_BY_STUDY: dict[Path, dict[tuple[str, str], Any]] = defaultdict(dict)


def remember(folder: Path, jobs: list[Job]) -> None:
    """Keep a copy of each of the jobs' estimators, as it is now."""
    for job in jobs:
        for group in ESTIMATOR_GROUPS:
            if OBJECT in (node := job.settings[group] or {}):
                _BY_STUDY[folder.resolve()][group, printed_name(job, group)] = {job.choices[group]: clone(node[OBJECT])}


def recalled(folder: Path, group: str, choice: Any) -> Any:
    """Return the estimator that `choice` names in the study in `folder`, or else `choice` itself."""
    if not isinstance(choice, str):
        return choice
    if found := _BY_STUDY[folder.resolve()].get((group, choice)):
        return found
    for cell in Store(folder).cells():
        if "class" in cell.settings.get(group, {}) and cell.fit_arguments.get(group) == choice:
            raise InputError(
                f"{choice!r} names a {cell.settings[group]['class']} that run was given in another session. Give the "
                "estimator itself in its place, or first call run again, which reuses the stored folds."
            )
    return choice
