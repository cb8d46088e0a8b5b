"""From `protocol.splits` and `protocol.holdout` to the folds that they ask for."""

from dataclasses import replace
from functools import cache

from fewlabel.config.compose import Job
from fewlabel.core.errors import InputError
from fewlabel.data.dataset import Source
from fewlabel.readers.tables.table_files import existing
from fewlabel.study.designs import Design, given_splits, sites_in_turn
from fewlabel.study.splits import Protocol


def has_design(job: Job) -> bool:
    return any(job.settings["protocol"][key] is not None for key in ("splits", "holdout"))


class Designs:
    """Puts the splits or held-out sites that a job asks for in place of random folds. Each design is made once."""

    def __init__(self) -> None:
        self._design = cache(_design)

    def applied(self, protocol: Protocol, job: Job, source: Source) -> Protocol:
        if not has_design(job):
            return protocol
        asked = job.settings["protocol"]
        design = self._design(source, asked["splits"], asked["overlap"])
        return replace(protocol, folds=len(design.test), design=design)


def _design(source: Source, splits: str | None, overlap: str) -> Design:
    if (dataset := source.fixed) is None:
        setting = "protocol.holdout" if splits is None else "protocol.splits"
        raise InputError(f"Leave out {setting}: the bags of {source.name} are drawn anew for each fold.")
    return (
        sites_in_turn(dataset)
        if splits is None
        else given_splits(dataset, existing(splits, "protocol.splits"), overlap)
    )
