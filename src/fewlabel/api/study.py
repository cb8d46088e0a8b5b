"""A study's folder, read back."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Phrase
from fewlabel.core.outputs import Outputs
from fewlabel.core.wording import counted
from fewlabel.labelling.rounds import Rounds
from fewlabel.records.results_table import refresh_results, results_file, results_frame
from fewlabel.records.schema import CellResult
from fewlabel.records.store import Store
from fewlabel.report.answers import Answers
from fewlabel.report.folder import FRAMES, ReportFolder
from fewlabel.report.names import name_in_rounds
from fewlabel.report.paper_tables import Rows
from fewlabel.report.tables import comparison_frame, verdict_frame
from fewlabel.stats.findings import Findings
from fewlabel.stats.verdicts import Verdict, Verdicts, named_verdicts, twin_verdicts


class Study:
    """The current results in one folder, whichever calls or commands computed them.

    Attributes
    ----------
    folder : Path
    answer : DataFrame
        For each dataset and number of labels, the method to use and its expected score.
    results : DataFrame
        A row for each configuration and fold, as in results.csv.
    summary, verdicts : DataFrame
        Each configuration's scores with their 95% intervals, and its gain from unlabelled data.
    forecast, rounds, confusion, sites, subgroups, calibration, out_of_fold, pooled_predictions : DataFrame
        As the report's CSV files of these names.
    summary_by_group, out_of_fold_by_group, summary_at_these_sites : DataFrame
        Likewise, as is each other CSV file of the report.
    """

    def __init__(self, store: Store, cells: Sequence[CellResult]) -> None:
        self.store, self.cells, self.folder = store, cells, store.folder
        self.findings = Findings(cells, store.earlier_rounds)

    def __repr__(self) -> str:
        return f"<Study of {counted(len(self.cells), 'configuration')} in {self.folder}>"

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each cell and fold."""
        return results_frame(self.cells)

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in FRAMES:
            raise AttributeError(f"A Study has no attribute {name!r}")
        return getattr(self.findings, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *FRAMES]

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """Each method's gain over its twin."""
        return verdict_frame(self.against_twins.given)

    @cached_property
    def against_twins(self) -> Verdicts:
        """The objects from which `verdicts` is made, and the reasons for those that are withheld."""
        return self._with_head_to_heads(twin_verdicts(self.cells))

    def in_words(self) -> Answers:
        """Return what puts the answers into words."""
        return Answers(self.findings, self.against_twins, self.folder)

    def between(self, method: str, other: str) -> Verdicts:
        """Return the objects from which `compare` makes its table."""
        return self._with_head_to_heads(named_verdicts(self.cells, method, other))

    def _with_head_to_heads(self, verdicts: Verdicts) -> Verdicts:
        rounds = Rounds.read(self.folder)

        def with_head_to_head(verdict: Verdict) -> Verdict:
            names = [
                name_in_rounds(cell.method, cell.classifier, cell.variant) for cell in (verdict.cell, verdict.other)
            ]
            return replace(verdict, head_to_head=rounds.head_to_head_of(verdict.cell.dataset, names))

        return replace(verdicts, given=list(map(with_head_to_head, verdicts.given)))

    def compare(self, method: str, other: str) -> pd.DataFrame:
        """Return the gain of one method over another wherever they share their folds, as in comparisons.csv.

        Each side is a method's name, which a classifier or settings may narrow down: `"supervised+svm labels=50"`.
        """
        return comparison_frame(self.between(method, other).given)

    def report(
        self, compare: Sequence[tuple[str, str]] = (), outputs: Outputs | None = None, *, rows: Rows = ()
    ) -> Path:
        """Write results.csv and the report, which also tests these pairs of methods, and return the page's path.

        `rows` chooses, orders and renames the rows of the tables for a paper: `{"auto": "Ours", "supervised": "SVM"}`.
        """
        from fewlabel.report.build import build_report

        outputs = outputs or Outputs(self.folder)
        compared = [self.between(*pair) for pair in compare]
        outputs.check([results_file(self.store), *ReportFolder(self.folder / "report").claimed()])
        refresh_results(self.store, outputs)
        return build_report(self.store, self.findings, self.against_twins, outputs, compared, rows)


def load_study(out: str | PathLike[str], superseded: bool = False) -> Study:
    """Read a study from its stored records. Nothing is computed or written.

    Parameters
    ----------
    out : path
        The `out` of `run`, from Python or the command.
    superseded : bool
        Whether to include the cells of older data or code.
    """
    store = Store(Path(out).expanduser())
    if not (cells := store.results(include_superseded=superseded)):
        run = Phrase("`fewlabel run`", "`run`")
        raise InputError(f"{store.folder} holds no study. Give the folder that ", run, " had as out=.")
    return Study(store, cells)
