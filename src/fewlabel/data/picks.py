"""Why a case was picked for labelling, which decides whether it may score a model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

TEACH, CHECK, SETTLE = "teach", "check", "settle"
CHOSEN = (TEACH, SETTLE)  # by a model, so they are harder than other cases, and never score one
PICK, ROUND = "pick", "pick_round"  # the columns
SHEET = "to_label"  # the stem of the tables that have them


@dataclass(frozen=True)
class Picks:
    """For each case, whether it was picked to teach, to check or to settle, and in which round."""

    kinds: np.ndarray  # (n,) text; blank for a case that was not picked
    rounds: np.ndarray  # (n,) from 1, or 0

    @classmethod
    def none(cls, n: int) -> "Picks":
        """Return the picks of `n` cases of which none was picked."""
        return cls(np.full(n, "", dtype=object), np.zeros(n, dtype=int))

    def chosen(self, groups: np.ndarray | None, labelled: np.ndarray) -> np.ndarray:
        """Mark the cases that a model chose, and the other cases of their subjects, which are labelled with them.

        Once no subject is left untouched, picks go to those that had labels before, and then only the picks count.
        """
        picks = np.isin(self.kinds, CHOSEN)
        touched = labelled | (self.kinds != "")
        if groups is None or np.isin(groups, groups[touched]).all():
            return picks
        return np.isin(groups, groups[picks]) & (self.kinds != CHECK)

    def take(self, positions: np.ndarray) -> "Picks":
        """Return the picks of some cases. A position of -1 gives no pick."""
        return Picks(np.append(self.kinds, "")[positions], np.append(self.rounds, 0)[positions])

    def over(self, others: "Picks") -> "Picks":
        """Return these picks, and the others' where these have none."""
        own = self.kinds != ""
        return Picks(np.where(own, self.kinds, others.kinds), np.where(own, self.rounds, others.rounds))


@dataclass(frozen=True, eq=False)
class Sheet:
    """The user's table that holds the labels, as it was written."""

    cells: pd.DataFrame
    cases: np.ndarray  # (rows,) the id of each row's case, or blank
    label: str  # its column
    id: str | None = None  # the column that names the cases, if this table lies beside their features
    picks: Picks | None = None  # (rows,)

    def with_rows_for(self, ids: np.ndarray) -> "Sheet":
        """Return a table of labels with a row for each of these cases that it lacks."""
        if not (self.id and len(unlisted := ids[~pd.Index(ids).isin(self.cases)])):
            return self
        cells = pd.concat([self.cells.astype(object), pd.DataFrame({self.id: unlisted})], ignore_index=True)
        return Sheet(cells, np.r_[self.cases, unlisted], self.label, self.id)

    def picks_of(self, ids: np.ndarray) -> Picks | None:
        """Return the picks of the cases with these ids. Of a case's rows, the first with a pick counts."""
        if self.picks is None:
            return None
        picked = pd.Series(range(len(self.cases)), self.cases)[self.picks.kinds != ""]
        return self.picks.take(picked.groupby(level=0).first().reindex(ids, fill_value=-1).to_numpy())
