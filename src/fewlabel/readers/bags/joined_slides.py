"""`dataset.bag` on a folder: joining each patient's slides into one bag, which gets one prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest
from fewlabel.core.messages import Setting
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags, Table
from fewlabel.readers.bags.found_bags import refuse_bags, rows_by_value
from fewlabel.readers.options import Options


@dataclass(frozen=True, eq=False)
class _Joined(Sequence[np.ndarray]):
    """Reads a patient's slides when its bag is asked for."""

    slides: Bags
    members: list[np.ndarray]

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, position: Any) -> Any:
        return np.concatenate(list(self.slides.take(self.members[position])))


def by_patient(options: Options) -> Options:
    """Return the options by which the slides are read, before they are joined: the patients are their groups."""
    if options.group is not None and options.group is not options.bag and str(options.group) != str(options.bag):
        raise InputError("Leave out ", Setting("dataset.group"), ": ", Setting("dataset.bag"), " names the patients.")
    return replace(options, group=options.bag, bag=None)


def joined_bags(slides: Bags, members: list[np.ndarray]) -> Bags:
    """Return a bag for each list of slides. It has, of each clinical column, the first value that they give."""
    clinical = None
    if slides.clinical is not None:
        owners = np.repeat(np.arange(len(members)), list(map(len, members)))
        clinical = Table(slides.clinical.frame.take(np.concatenate(members)).groupby(owners).first())
    sizes, whole = np.array([slides.sizes[own].sum() for own in members]), digest(slides.digest(), *members)
    positions = np.arange(len(members))
    return replace(
        slides,
        source=_Joined(slides, members),
        coords=None,  # those of two slides would overlap
        positions=positions,
        sizes=sizes,
        source_digest=whole,
        clinical=clinical,
    )


def with_joined_slides(dataset: Dataset) -> Dataset:
    """Return a case for each group of slides, with the label that any of them has."""
    assert isinstance(dataset.examples, Bags)
    members = rows_by_value(dataset.ids if dataset.subjects is None else dataset.subjects)
    texts, known = dataset.outcome.texts(dataset.y), dataset.labelled
    labels = {name: sorted(set(texts[own]) - {""}) for name, own in members.items()}
    conflicts = [f"{name} ({' and '.join(own)})" for name, own in labels.items() if len(own) > 1]
    refuse_bags(dataset.name, {"slides of one patient with different labels": conflicts})
    has_pick = np.zeros(len(known), dtype=bool) if dataset.picks is None else dataset.picks.kinds != ""
    firsts, picked = (np.array([own[marks[own].argmax()] for own in members.values()]) for marks in (known, has_pick))
    patient_of = {dataset.ids[slide]: name for name, own in members.items() for slide in own}
    sheet = dataset.sheet and dataset.sheet.with_rows_for(dataset.ids)
    sheet = sheet and replace(sheet, cases=np.array([patient_of.get(slide, "") for slide in sheet.cases], dtype=object))
    return replace(
        dataset,
        examples=joined_bags(dataset.examples, list(members.values())),
        y=dataset.y[firsts],
        ids=np.array(list(members)),
        groups=None if dataset.timeline is None or dataset.groups is None else dataset.groups[firsts],
        timeline=None,
        sites=None if dataset.sites is None else dataset.sites[firsts],
        picks=dataset.picks and dataset.picks.take(picked),
        sheet=sheet,
        notes=(*dataset.notes, f"Joined {len(known)} slides into {len(members)} bags, one for each patient."),
        reading=replace(dataset.reading, joins_slides=True),
    )
