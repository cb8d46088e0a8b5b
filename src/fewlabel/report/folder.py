"""Which files of <study>/report are fewlabel's."""

import re
from pathlib import Path

from fewlabel.core.outputs import Output, written_in
from fewlabel.report.names import METRIC_NAMES

# The names that are known before a report is made. Any other is known from the ledger, once it has been written.
_NAMES = re.compile(
    r"index\.html|(summary|verdicts|comparisons)\.csv"
    rf"|tables/(verdicts|verdicts_other_metrics|comparisons|time_per_point|{'|'.join(METRIC_NAMES)})\.(csv|md|tex)"
    r"|figures/(gains|roc|coverage|learning_curves|(ranks|attention|reconstructions|plane|persistence)_\d+)\.(png|pdf)"
)


class ReportFolder:
    def __init__(self, study: Path) -> None:
        self.path = study / "report"
        self.page = self.path / "index.html"
        # A page of ours that no ledger lists vouches for the files that go with it.
        self._unlisted = (
            self.page.is_file() and self.page not in written_in(self.path) and b"fewlabel run" in self.page.read_bytes()
        )

    def output(self, name: str) -> Output:
        return Output(self.path / name, lambda path: self._unlisted and bool(_NAMES.fullmatch(name)))

    def present(self) -> list[Output]:
        """Return the files that a new report would replace or remove."""
        folders = [self.path, self.path / "tables", self.path / "figures"]
        listed = {path for folder in folders for path in written_in(folder)}
        found = {path.relative_to(self.path).as_posix(): path for folder in folders for path in folder.glob("*")}
        return [self.output(name) for name, path in sorted(found.items()) if path in listed or _NAMES.fullmatch(name)]

    def claimed(self) -> list[Output]:
        """Return what must be free before a report is begun."""
        return [*self.present(), *map(self.output, ("index.html", "tables/accuracy.csv", "figures/gains.png"))]
