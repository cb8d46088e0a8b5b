"""What a study's folder remembers of its picks, so that labels may be typed into any copy of the data."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import bdtrc

from fewlabel.core.errors import InputError
from fewlabel.core.files import replacing
from fewlabel.core.wording import counted, some
from fewlabel.data.dataset import Dataset, Source
from fewlabel.data.picks import SHEET, TEACH, Picks
from fewlabel.labelling.case_lists import CaseList, Places
from fewlabel.stats.settling import HeadToHead

FILE, FORMAT_VERSION = "rounds.json", 2
MAX_RANKED = 1000
MAX_P_VALUE = 0.01  # below which new labels are taken to follow `label_next`


@dataclass(frozen=True)
class Round:
    """One batch of picks, with the kind of each: teach, check or settle."""

    number: int
    cases: CaseList
    kinds: list[str]
    head_to_head: HeadToHead | None = None  # if its picks are to settle one
    sheet: str | None = None  # the name of the file that marks them

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        """Return a round from its fields in rounds.json."""
        head_to_head = fields["duel"] and HeadToHead(**fields["duel"])
        return cls(fields["number"], CaseList(**fields["cases"]), fields["kinds"], head_to_head, fields.get("sheet"))

    def stored(self) -> dict[str, Any]:
        """Return its fields as rounds.json has them."""
        fields = asdict(self)
        fields["duel"] = fields.pop("head_to_head")
        return fields


@dataclass(frozen=True)
class Ranking:
    """The top of a fit's `label_next`, kept to notice if the next labels follow it."""

    cases: CaseList
    n_labelled: int
    n_unlabelled: int


@dataclass
class Rounds:
    """A folder's rounds.json: the picks of `suggest` and the rankings of `fit`, for any data that were used there."""

    folder: Path
    rounds: list[Round] = field(default_factory=list)
    rankings: list[Ranking] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a folder's rounds. It has none if the file is not there."""
        if not (path := folder / FILE).is_file():
            return cls(folder)
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT_VERSION:
                raise InputError(f"{path} has format {stored['format']}, from a newer fewlabel. Upgrade to read it.")
            rounds = [Round.from_stored(one) for one in stored["rounds"]]
            rankings = [Ranking(**one | {"cases": CaseList(**one["cases"])}) for one in stored["rankings"]]
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged, and it says which cases a model chose. Restore it, or remove it and use the last "
                "to_label.csv as the data."
            ) from error
        return cls(folder, rounds, rankings)

    def write(self) -> None:
        """Replace the folder's file in one step."""
        lists = {"rounds": [one.stored() for one in self.rounds], "rankings": list(map(asdict, self.rankings))}
        with replacing(self.folder / FILE) as draft:
            draft.write_text(json.dumps({"format": FORMAT_VERSION, **lists}), encoding="utf-8")

    def marking(self, source: Source) -> Source:
        """Return `marked` data if they are a user's own, and built-in or generated data as they are."""
        return self.marked(source.fixed) if source.fixed and not source.public else source

    def marked(self, dataset: Dataset) -> Dataset:
        """Return the data with the picks that this folder knows, and a note on any that cannot be found."""
        if not (self.rounds or self.rankings):
            return dataset
        places = self._places(dataset)
        old_names = [one.cases.dataset for one, found in zip(self.rounds, places, strict=True) if _are_there(found)]
        name = old_names[0] if old_names and dataset.name.startswith(SHEET) else dataset.name
        notes = [] if dataset.picks else self._notes_on_lost_picks(places, dataset.name, old_names)
        picks = self._picks(dataset, places, dataset.n_labels)
        if picks is None and not notes:
            return dataset
        return replace(dataset, name=name, picks=picks, notes=(*dataset.notes, *notes))

    def picks_among(self, cohort: Dataset, n_labelled: int) -> Picks | None:
        """Return the picks among some of the cases, of which `n_labelled` now have labels in all."""
        return self._picks(cohort, self._places(cohort), n_labelled)

    def add_round(self, new: Round) -> None:
        """Remember a round. An earlier one of that number stays too, in case a copy of its sheet is labelled later."""
        if new not in self.rounds:
            self.rounds.append(new)

    def sheets_of_others(self, dataset: Dataset) -> set[str]:
        """Return the names of the sheets that were last written for other data."""
        last = {one.sheet: one for one in self.rounds if one.sheet}
        return {
            sheet
            for sheet, one in last.items()
            if one.cases.dataset != dataset.name and not _are_there(one.cases.found_in(dataset))
        }

    def note_labels(self, dataset: Dataset) -> bool:
        """Give the head-to-head tests the labels that their cases now have, and tell whether any has changed.

        A test moves to data of another name if these have more of its labels.
        """
        before = list(self.rounds)
        for number, one in enumerate(before):
            if not one.head_to_head or not _are_there(places := one.cases.found_in(dataset)):
                continue
            labels = np.where(places.found, dataset.outcome.texts(dataset.y[places.positions]), "").tolist()
            if one.cases.dataset == dataset.name or labels.count("") < one.head_to_head.labels.count(""):
                cases = replace(one.cases, dataset=dataset.name)
                self.rounds[number] = replace(one, cases=cases, head_to_head=replace(one.head_to_head, labels=labels))
        return self.rounds != before

    def head_to_head_of(self, dataset: str, names: list[str]) -> HeadToHead | None:
        """Return the last head-to-head test of these two that has labels, with them in this order."""
        for one in reversed(self.rounds):
            if one.head_to_head and one.cases.dataset == dataset and any(one.head_to_head.labels):
                for test in (one.head_to_head, one.head_to_head.swapped()):
                    if test.names == names:
                        return test
        return None

    def add_ranking(self, dataset: Dataset, best_first: np.ndarray) -> None:
        """Remember the order in which a fit advised labelling these cases."""
        new = Ranking(CaseList.of(dataset, best_first[:MAX_RANKED]), dataset.n_labels, len(best_first))
        self.rankings = [*(one for one in self.rankings if one != new), new]

    def _places(self, dataset: Dataset) -> list[Places]:
        all_places, taken = [], np.zeros(len(dataset.y), dtype=bool)
        for one in self.rounds:
            places = one.cases.found_in(dataset, taken)
            taken[places.positions[places.found]] = True
            all_places.append(places)
        return all_places

    def _picks(self, dataset: Dataset, places: list[Places], n_labelled: int) -> Picks | None:
        """Join the rounds' picks and the cases that followed a ranking. What the data's own table marks comes first."""
        picks = Picks.none(len(dataset.y))
        for one, of_round in zip(self.rounds, places, strict=True):
            positions = of_round.positions[of_round.found]
            picks.kinds[positions] = np.array(one.kinds, dtype=object)[of_round.found]
            picks.rounds[positions] = one.number
        picks = picks if dataset.picks is None else dataset.picks.over(picks)
        counts = [*(one.n_labelled for one in self.rankings), n_labelled]
        for ranking in self.rankings:
            # The labels that came between this ranking and the next that had more, or now.
            if n_new := min((n - ranking.n_labelled for n in counts if n > ranking.n_labelled), default=0):
                picks.kinds[_followed(ranking, dataset, picks, n_new)] = TEACH
        return picks if (picks.kinds != "").any() else dataset.picks

    def _notes_on_lost_picks(self, places: list[Places], name: str, old_names: list[str]) -> list[str]:
        """Say which picks are not found for sure, or stop if that is most of a round in data of this name.

        `old_names` are the names that these same data had in the rounds that are found.
        """
        path = self.folder / FILE
        advice = f"Copy the columns pick and pick_round from {SHEET}.csv into your table."
        lost, others = dict[str, None](), dict[str, None]()  # as ordered sets
        for one, of_round in zip(self.rounds, places, strict=True):
            n_picks, missing = len(one.kinds), np.array(one.cases.ids)[~of_round.found]
            if one.cases.dataset == name and len(missing) > n_picks / 2:
                raise InputError(
                    f"{path} knows {n_picks} picks of round {one.number} in {name}, and {len(missing)} of them "
                    f"can no longer be found by id or by values, so cases that a model chose might score it. {advice} "
                    "If these are other data, choose another out=."
                )
            if one.cases.dataset in (name, *old_names):
                lost |= dict.fromkeys(missing)
            elif not old_names:
                others[one.cases.dataset] = None
        notes = []
        if lost:
            notes.append(
                f"{path} knows {counted(len(lost), 'pick')} that cannot be found here, then named {some(lost, 5)}. "
                f"Any that was changed, and not removed, may now score. {advice}"
            )
        if others:
            notes.append(
                f"The picks that {path} knows of {some(others)} are not found in {name}. If these are the same cases, "
                f"those that a model chose now score. {advice}"
            )
        if n_guessed := sum(found.n_guessed for found in places):
            notes.append(
                f"Several labelled rows are equal to {counted(n_guessed, 'pick')}, and no id tells them apart, so one "
                f"of them at random stands for each. {advice}"
            )
        return notes


def _are_there(places: Places) -> bool:
    return bool(places.found.mean() >= 0.5)


def _followed(ranking: Ranking, dataset: Dataset, picks: Picks, n_new: int) -> np.ndarray:
    """Return the cases at the top of a ranking that have been labelled since, if they are too many for chance."""
    top = ranking.cases.found_in(dataset).positions[: 2 * n_new]
    hits = top[(top >= 0) & dataset.labelled[top] & (picks.kinds[top] == "")]
    is_a_choice = 1 < n_new < ranking.n_unlabelled  # to label all the cases is not to follow their order
    if not len(hits) or (is_a_choice and np.array_equal(hits, top[:n_new])):
        return hits
    chance = min(len(top) / ranking.n_unlabelled, 1.0)
    p_value = bdtrc(min(len(hits), n_new) - 1, n_new, chance)
    return hits if p_value < MAX_P_VALUE else hits[:0]
