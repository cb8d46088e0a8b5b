"""A study's folder, read back."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path

import pandas as pd

from fewlabel.checks import check_choice
from fewlabel.core.errors import InputError, in_python_terms
from fewlabel.core.outputs import Outputs
from fewlabel.report.folder import ReportFolder
from fewlabel.report.tables import verdict_frame
from fewlabel.stats.out_of_fold import out_of_fold_frame
from fewlabel.stats.records import CellResult
from fewlabel.stats.summary import summary_frame
from fewlabel.stats.verdicts import Verdicts, method_verdicts, twin_verdicts
from fewlabel.study.results_table import refresh_results, results_file, results_frame
from fewlabel.study.store import Store


class Study:
    """The current cells of one folder, whichever calls or commands computed them.

    Attributes
    ----------
    folder : Path
    results : DataFrame
        A row for each cell and fold, as in results.csv.
    summary : DataFrame
        A row for each cell and metric, with the `estimate` and its 95% interval from `low` to `high`.
    verdicts : DataFrame
        Each method's gain over its twin, as in verdicts.csv.
    out_of_fold : DataFrame
        A row for each cell and labelled case, with the predictions of the models that did not train on it.
    """

    def __init__(self, store: Store, cells: Sequence[CellResult]) -> None:
        self.store, self.cells, self.folder = store, cells, store.folder

    def __repr__(self) -> str:
        return f"<Study of {len(self.cells)} cells in {self.folder}>"

    @cached_property
    def results(self) -> pd.DataFrame:
        return results_frame(self.cells)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summary_frame(self.cells)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        return verdict_frame(self.against_twins.given)

    @cached_property
    def out_of_fold(self) -> pd.DataFrame:
        return out_of_fold_frame(self.cells)

    @cached_property
    def against_twins(self) -> Verdicts:
        return twin_verdicts(self.cells)

    def between(self, method: str, other: str) -> Verdicts:
        for name in (method, other):
            check_choice("A method to compare", name, sorted({result.cell.method for result in self.cells}))
        return method_verdicts(self.cells, method, other)

    def compare(self, method: str, other: str) -> pd.DataFrame:
        """Return the gain of one method over another wherever they share their folds, as in comparisons.csv."""
        return verdict_frame(self.between(method, other).given).rename(columns={"twin": "against"})

    def report(self, compare: Sequence[tuple[str, str]] = (), outputs: Outputs | None = None) -> Path:
        """Write results.csv and the report, which also tests these pairs of methods, and return the page's path."""
        from fewlabel.report.build import build_report

        outputs = outputs or Outputs(self.folder)
        compared = [self.between(*pair) for pair in compare]
        outputs.check([results_file(self.store), *ReportFolder(self.folder).claimed()])
        refresh_results(self.store, outputs)
        return build_report(self.store, self.cells, self.against_twins, outputs, compared)


def open_study(folder: Path, superseded: bool = False) -> Study:
    store = Store(folder)
    if not (cells := store.results(include_superseded=superseded)):
        raise InputError(f"{folder} holds no study. Give the folder that `fewlabel run` had as out=.")
    return Study(store, cells)


@in_python_terms
def load_study(out: str | PathLike[str], superseded: bool = False) -> Study:
    """Read a study from its stored records. Nothing is computed or written.

    Parameters
    ----------
    out : path
        The `out` of `run`, from Python or the command.
    superseded : bool
        Whether to include the cells of older data or code.
    """
    return open_study(Path(out).expanduser(), superseded)
