"""From a job to its dataset and its folds."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from fewlabel.config.embeddings import encoder_for_picking
from fewlabel.config.job import Job
from fewlabel.config.nodes import RESERVED, Node
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.data.dataset import Source
from fewlabel.labelling.rounds import Rounds
from fewlabel.parts.base import FrozenEmbedding
from fewlabel.parts.building import build
from fewlabel.readers.inputs import dataset_inputs
from fewlabel.readers.split_files import split_files
from fewlabel.readers.tables.table_files import existing
from fewlabel.study.designs import Design, given_splits, sites_in_turn
from fewlabel.study.splits import Protocol


def load_source(node: Node) -> Source:
    """Read the dataset that a config describes."""
    source = build({key: value for key, value in node.items() if key not in RESERVED["dataset"]})
    if not isinstance(source, Source):
        raise InputError(f"{node['_target_']} must return a fewlabel.data.dataset.Dataset.")
    return source


class JobData:
    """Makes the sources and protocols of several jobs. What they share is read only once.

    The cases that `suggest` picked in the folder `study` are marked as such.
    """

    def __init__(self, study: Path | None) -> None:
        self._marked = cache(Rounds.read(study).marking) if study else None
        self._sources: dict[str, Source] = {}
        self._encoders: dict[str, FrozenEmbedding] = {}
        self._design = cache(_design)

    def source(self, job: Job) -> Source:
        """Return the job's data."""
        source = job.objects.dataset
        if source is None:
            key = json.dumps(job.settings["dataset"], sort_keys=True)
            if key not in self._sources:
                self._sources[key] = load_source(job.settings["dataset"])
            source = self._sources[key]
        return self._marked(source) if self._marked else source

    def protocol(self, job: Job, source: Source) -> Protocol:
        """Return how the job cross-validates its data."""
        asked = job.settings["protocol"]
        protocol = Protocol(asked["folds"], asked["seed"], asked["labels"], asked["sampling"])
        if protocol.sampling == "chosen":
            protocol = replace(protocol, embedding=self._picking_encoder(job, source))
        if not job.has_design:
            return protocol
        design = self._design(source, asked["splits"], asked["overlap"])
        return replace(protocol, folds=len(design.test), design=design)

    def _picking_encoder(self, job: Job, source: Source) -> FrozenEmbedding | None:
        """Return one object for equal encoders, so that their jobs share their picks."""
        encoder = encoder_for_picking(job, source)
        return encoder and self._encoders.setdefault(repr(encoder.get_params()), encoder)


def named_files(jobs: Sequence[Job]) -> list[Path]:
    """Return the files that the jobs' settings name. A user's own loader does not list those that it reads."""
    nodes = [job.settings["dataset"] for job in jobs if "dataset" in job.settings]
    distinct_nodes = {repr(node): node for node in nodes}.values()
    paths = [path for node in distinct_nodes for path in dataset_inputs(node)]
    for splits in {job.settings["protocol"]["splits"] for job in jobs} - {None}:
        paths += split_files(Path(splits).expanduser())
    return paths


def _design(source: Source, splits: str | None, overlap: str) -> Design:
    if (dataset := source.fixed) is None:
        setting = Setting("protocol.holdout" if splits is None else "protocol.splits")
        raise InputError("Leave out ", setting, f": the bags of {source.name} are drawn anew for each fold.")
    if splits is None:
        return sites_in_turn(dataset)
    return given_splits(dataset, existing(splits, "protocol.splits"), overlap)
