"""Folds that are not drawn at random: the user's own splits, and each site left out in turn."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest
from fewlabel.core.messages import Message, Setting, Settings, joined
from fewlabel.core.wording import counted, some
from fewlabel.data.dataset import Dataset
from fewlabel.readers.split_files import GivenSplit, read_splits
from fewlabel.readers.tables.sources import TableSource
from fewlabel.readers.tables.table_files import stem

OVERLAPS = ("refuse", "drop", "allow")  # what to do about a patient on both sides of a given split


@dataclass(frozen=True, eq=False)
class Design:
    """Fixed folds of one dataset. A case may be on neither side of a fold, and may be tested in several."""

    kind: str  # "given" or "sites"
    train: np.ndarray  # (folds, cases) bool
    test: np.ndarray  # (folds, cases) bool; labelled cases alone
    fold_names: list[str]  # for messages
    variant: list[str]  # the settings that name its cells
    notes: list[str]

    @cached_property
    def key(self) -> str:
        """Depends on the folds alone, and not on the name or form of their files."""
        return digest(self.kind, self.train, self.test)

    def test_ratio(self, labelled: np.ndarray) -> float:
        """Return the test cases over the labelled training cases, in all the folds together."""
        return float(self.test.sum() / self.train[:, labelled].sum())


def sites_in_turn(dataset: Dataset) -> Design:
    """Test on each site that has labels. Nothing of that site or of its subjects trains, labelled or not."""
    if dataset.sites is None:
        raise InputError(
            Settings({"protocol.holdout": "site"}),
            f" needs the sites of {dataset.name}. Name their column with ",
            Setting("dataset.site"),
            ".",
        )
    labelled = dataset.scorable
    names = np.setdiff1d(dataset.sites[labelled], [""])
    if len(names) < 2:
        found = f"all at the site {str(names[0])!r}" if len(names) else "at no known site"
        raise InputError(f"Leaving a site out takes two with labels, and the labels of {dataset.name} are {found}.")
    at_site = dataset.sites == names[:, None]
    held_out = np.array([_with_their_subjects(cases, dataset) for cases in at_site])
    notes = [f"Each of {len(names)} sites is left out in turn."]
    if n_elsewhere := (held_out & ~at_site).any(axis=0).sum():
        notes.append(f"{n_elsewhere} cases do not train while another site of their subject is tested.")
    if n_unknown := np.count_nonzero(labelled & (dataset.sites == "")):
        notes.append(f"{n_unknown} labelled cases with no known site train, and are never tested.")
    fold_names = [f"the fold that leaves out the site {str(name)!r}" for name in names]
    return Design("sites", ~held_out, at_site & labelled, fold_names, ["protocol.holdout=site"], notes)


def given_splits(dataset: Dataset, source: TableSource, overlap: str) -> Design:
    """Follow the user's splits. Unlabelled cases that a split does not list train too, but for its test subjects'."""
    splits, labelled = read_splits(source, dataset), dataset.scorable
    listed_train, listed_test = map(np.array, zip(*(_sides(split, dataset) for split in splits), strict=True))
    of_test_subjects = np.array([_with_their_subjects(cases, dataset) for cases in listed_test])
    train = listed_train | ~(labelled | of_test_subjects)
    shared = listed_train & of_test_subjects
    notes = _notes(splits, labelled & ~(listed_train | listed_test).any(axis=0), dataset)
    if shared.any():
        notes.append(_about_overlap(splits, shared, dataset, overlap))
    if overlap == "drop":
        train &= ~shared
    test = listed_test & labelled
    name = f"{stem(source) if isinstance(source, Path) else 'table'}@{digest(train, test)[:6]}"
    variant = [f"protocol.splits={name}"]
    if shared.any():
        variant.append(f"protocol.overlap={overlap}")
    return Design("given", train, test, [split.name for split in splits], variant, notes)


def _sides(split: GivenSplit, dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return the cases that train and those that test. Methods validate within their training labels."""
    train, test = (split.train | split.val, split.test) if split.has_test else (split.train, split.val)
    if (both := train & test).any():
        raise InputError(f"{split.name} both trains and tests on {some(dataset.ids[both], 5)}. Correct it.")
    if not dataset.scorable[test].any():
        raise InputError(f"{split.name} tests no labelled case of {dataset.name}. Label some, or remove that split.")
    return train, test


def _with_their_subjects(cases: np.ndarray, dataset: Dataset) -> np.ndarray:
    return cases if dataset.subjects is None else np.isin(dataset.subjects, dataset.subjects[cases])


def _notes(splits: list[GivenSplit], unused: np.ndarray, dataset: Dataset) -> list[str]:
    notes = [f"{counted(len(splits), 'given split')}: {some((split.name for split in splits), 3)}."]
    if any(split.val.any() and split.has_test for split in splits):
        notes.append("Their validation cases train.")
    if not all(split.has_test for split in splits):
        notes.append("Where a split lists no test cases, its validation cases are tested.")
    if unknown := sorted(set().union(*(split.unknown for split in splits))):
        notes.append(f"{len(unknown)} names in the splits are not in {dataset.name}: {some(unknown, 3)}.")
    if unused.any():
        notes.append(
            f"{unused.sum()} labelled cases are in no split, and are left out: {some(dataset.ids[unused], 3)}."
        )
    return notes


def _about_overlap(splits: list[GivenSplit], shared: np.ndarray, dataset: Dataset, overlap: str) -> str:
    """Return a note on the training cases of test subjects, or refuse them."""
    assert dataset.subjects is not None
    patients = {
        split.name: [name.removeprefix("(alone) ") for name in np.unique(dataset.subjects[cases])]
        for split, cases in zip(splits, shared, strict=True)
        if cases.any()
    }
    n_patients = len(set().union(*patients.values()))
    found = f"{n_patients} patients have cases in both training and test, in {len(patients)} of {len(splits)} splits"
    if overlap == "allow":
        return f"{found}, so the scores may be too high."
    if overlap == "drop":
        return f"{found}. There their training cases are left out."
    lines = [f"{found}, so a model could pass by recognising the patient."]
    lines += [f"  {name}: {some(names)}" for name, names in patients.items()][:10]
    lines.append(Message("  To leave those patients out of training, add: ", Settings({"protocol.overlap": "drop"})))
    lines.append(Message("  To use the splits as they are, add: ", Settings({"protocol.overlap": "allow"})))
    raise InputError(joined("\n", lines))
