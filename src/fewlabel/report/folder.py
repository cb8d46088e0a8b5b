"""Which files in the folder of a report or an evaluation are fewlabel's."""

import re
from pathlib import Path

from fewlabel.core.outputs import Output, Outputs, written_in
from fewlabel.report.names import METRIC_NAMES

# The names that are known before a report is made. Any other is known from the ledger, once it has been written.
_NAMES = re.compile(
    r"index\.html|(summary|verdicts|comparisons)\.csv"
    rf"|tables/(verdicts|verdicts_other_metrics|comparisons|time_per_point|{'|'.join(METRIC_NAMES)})\.(csv|md|tex)"
    r"|figures/(gains|roc|coverage|learning_curves|(ranks|attention|reconstructions|plane|persistence)_\d+)\.(png|pdf)"
)


FRAMES = (
    "answer",
    "forecast",
    "rounds",
    "summary",
    "classes",
    "confusion",
    "sites",
    "subgroups",
    "calibration",
    "summary_at_these_sites",
    "summary_by_group",
    "out_of_fold",
    "pooled_predictions",
    "out_of_fold_by_group",
)
_OTHER_FRAMES = ("multipliers", "predictions", "predictions_by_group")
_TEXTS = ("methods.md", "methods.tex", "references.bib")


class ReportFolder:
    """The folder of one page and its files. Only what fewlabel wrote there is replaced or removed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.page = self.path / "index.html"
        # A page of ours that no ledger lists vouches for the files that go with it.
        self._unlisted = (
            self.page.is_file() and self.page not in written_in(self.path) and b"fewlabel run" in self.page.read_bytes()
        )

    def output(self, name: str) -> Output:
        """Return one of its files, with how to tell that an earlier version wrote it."""
        return Output(self.path / name, lambda path: self._unlisted and bool(_NAMES.fullmatch(name)))

    def present(self) -> list[Output]:
        """Return the files that a new report would replace or remove."""
        folders = [self.path, self.path / "tables", self.path / "figures"]
        frames = {self.path / f"{name}.csv" for name in (*FRAMES, *_OTHER_FRAMES)}  # other commands may write here too
        frames |= {self.path / name for name in _TEXTS}
        listed = {path for folder in folders for path in written_in(folder) if folder != self.path or path in frames}
        found = {path.relative_to(self.path).as_posix(): path for folder in folders for path in folder.glob("*")}
        return [self.output(name) for name, path in sorted(found.items()) if path in listed or _NAMES.fullmatch(name)]

    def claimed(self) -> list[Output]:
        """Return what must be free before a report is begun."""
        usual = ("index.html", "summary.csv", "classes.csv", "tables/accuracy.csv", "figures/overview.png", *_TEXTS)
        return [*self.present(), *map(self.output, usual)]

    def replace(self, files: dict[str, bytes], page: str, outputs: Outputs) -> Path:
        """Write the page last, and remove what no longer applies. Return where the page went."""
        new = {self.page, *(self.path / name for name in files)}
        outputs.remove(output for output in self.present() if output.path not in new)
        for name, content in files.items():
            outputs.write(self.output(name), content)
        return outputs.write(self.output(self.page.name), page.encode(errors="replace"))
