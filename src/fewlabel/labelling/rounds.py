"""What a study's folder remembers of its picks, so that labels may be typed into any copy of the data."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import bdtrc

from fewlabel.core.errors import InputError
from fewlabel.core.files import replacing
from fewlabel.data.dataset import Dataset, Source
from fewlabel.data.labels import UNLABELED
from fewlabel.data.picks import TEACH, Picks
from fewlabel.labelling.case_lists import CaseList
from fewlabel.stats.settling import Duel

FILE, FORMAT_VERSION = "rounds.json", 1
SHEET = "to_label"  # the stem of the tables that are filled in
MAX_RANKED = 1000
NO_ACCIDENT = 0.01  # the chance below which new labels are taken to follow `label_next`


@dataclass(frozen=True)
class Round:
    number: int
    cases: CaseList
    kinds: list[str]
    duel: Duel | None = None  # if its picks are to settle one


@dataclass(frozen=True)
class Ranking:
    """The top of a fit's `label_next`."""

    cases: CaseList
    n_labelled: int
    n_unlabelled: int


@dataclass
class Rounds:
    folder: Path
    rounds: list[Round] = field(default_factory=list)
    rankings: list[Ranking] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (path := folder / FILE).is_file():
            return cls(folder)
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT_VERSION:
                raise InputError(f"{path} has format {stored['format']}, from a newer fewlabel. Upgrade to read it.")
            rounds = [
                Round(one["number"], CaseList(**one["cases"]), one["kinds"], one["duel"] and Duel(**one["duel"]))
                for one in stored["rounds"]
            ]
            rankings = [Ranking(**one | {"cases": CaseList(**one["cases"])}) for one in stored["rankings"]]
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged, and it says which cases a model chose. Restore it, or remove it and use the last "
                "to_label.csv as the data."
            ) from error
        return cls(folder, rounds, rankings)

    def write(self) -> None:
        lists = {"rounds": list(map(asdict, self.rounds)), "rankings": list(map(asdict, self.rankings))}
        with replacing(self.folder / FILE) as draft:
            draft.write_text(json.dumps({"format": FORMAT_VERSION, **lists}), encoding="utf-8")

    def marking(self, source: Source) -> Source:
        return self.marked(source) if isinstance(source, Dataset) and not source.public else source

    def marked(self, dataset: Dataset) -> Dataset:
        """Return the data with the picks that this folder knows, where their own table marks none."""
        if not (self.rounds or self.rankings):
            return dataset
        picks = Picks.none(len(dataset.y))
        for one in self.rounds:
            places = one.cases.found_in(dataset)
            self._check_found(one, places, dataset)
            picks.kinds[places[places >= 0]] = np.array(one.kinds, dtype=object)[places >= 0]
            picks.rounds[places[places >= 0]] = one.number
        picks = picks if dataset.picks is None else dataset.picks.over(picks)
        for ranking, n_later in zip(self.rankings, self._labels_after_each(dataset), strict=True):
            followed = _followed(ranking, ranking.cases.found_in(dataset), dataset.y, picks, n_later)
            picks.kinds[followed] = TEACH
        name = self.rounds[0].cases.dataset if self.rounds and dataset.name.startswith(SHEET) else dataset.name
        return replace(dataset, name=name, picks=picks) if (picks.kinds != "").any() else dataset

    def add_round(
        self, number: int, dataset: Dataset, positions: np.ndarray, kinds: list[str], duel: Duel | None
    ) -> None:
        """An earlier round of that number was never labelled, but stays known in case a copy of its file is."""
        if (new := Round(number, CaseList.of(dataset, positions), kinds, duel)) not in self.rounds:
            self.rounds.append(new)

    def note_labels(self, dataset: Dataset) -> bool:
        """Give the duels the labels that their cases now have, and tell whether any has changed."""
        before = list(self.rounds)
        for number, one in enumerate(before):
            if one.duel and one.cases.dataset == dataset.name:
                places = one.cases.found_in(dataset)
                labels = np.array([*dataset.classes, ""])[np.where(places >= 0, dataset.y[places], UNLABELED)]
                self.rounds[number] = replace(one, duel=replace(one.duel, labels=labels.tolist()))
        return self.rounds != before

    def duel_of(self, dataset: str, names: list[str]) -> Duel | None:
        """Return the last duel of these two that has labels, with them in this order."""
        duels = [one.duel for one in self.rounds if one.duel and one.cases.dataset == dataset and any(one.duel.labels)]
        return next((way for duel in reversed(duels) for way in (duel, duel.turned()) if way.names == names), None)

    def add_ranking(self, dataset: Dataset, best_first: np.ndarray) -> None:
        n_labelled = int(np.count_nonzero(dataset.y != UNLABELED))
        new = Ranking(CaseList.of(dataset, best_first[:MAX_RANKED]), n_labelled, len(best_first))
        self.rankings = [*(one for one in self.rankings if one != new), new]

    def _check_found(self, one: Round, places: np.ndarray, dataset: Dataset) -> None:
        if one.cases.dataset == dataset.name and dataset.picks is None and (places < 0).mean() > 0.5:
            raise InputError(
                f"{self.folder / FILE} knows {len(places)} picks of round {one.number} in {dataset.name}, and "
                f"{(places < 0).sum()} of them can no longer be found by id or by values, so cases that a model chose "
                f"might score it. Copy the columns pick and pick_round from {SHEET}.csv into your table. If these are "
                "other data, choose another out=."
            )

    def _labels_after_each(self, dataset: Dataset) -> list[int]:
        """Return how many labels came between each ranking and the next that had more, or now."""
        counts = [*(one.n_labelled for one in self.rankings), int(np.count_nonzero(dataset.y != UNLABELED))]
        return [min((n - one.n_labelled for n in counts if n > one.n_labelled), default=0) for one in self.rankings]


def _followed(ranking: Ranking, places: np.ndarray, y: np.ndarray, picks: Picks, n_new: int) -> np.ndarray:
    """Return the cases at the top of a ranking that have been labelled since, if they are too many for chance."""
    top = places[: 2 * n_new]
    hits = top[(top >= 0) & (y[top] != UNLABELED) & (picks.kinds[top] == "")]
    chance = min(len(top) / ranking.n_unlabelled, 1.0)
    is_run = len(hits) > 1 and np.array_equal(hits, places[: len(hits)]) and len(hits) == n_new
    return hits if is_run or (len(hits) and bdtrc(min(len(hits), n_new) - 1, n_new, chance) < NO_ACCIDENT) else hits[:0]
