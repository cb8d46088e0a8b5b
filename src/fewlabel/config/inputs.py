"""The files that jobs read, which no output may replace."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fewlabel.config.compose import Job
from fewlabel.config.nodes import OBJECT
from fewlabel.data.dataset import Source
from fewlabel.readers.inputs import dataset_inputs
from fewlabel.readers.split_files import split_files


def job_inputs(jobs: Sequence[Job], sources: Iterable[Source]) -> Iterator[Path]:
    """A user's own loader does not list its files, so those that its settings name count too."""
    nodes = (job.settings["dataset"] for job in jobs if OBJECT not in job.settings["dataset"])
    for node in {repr(node): node for node in nodes}.values():
        yield from dataset_inputs(node)
    for splits in {job.settings["protocol"]["splits"] for job in jobs} - {None}:
        yield from split_files(Path(splits).expanduser())
    for source in sources:
        yield from source.inputs
