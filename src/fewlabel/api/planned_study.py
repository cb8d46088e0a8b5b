"""The core of `run`: planning a study's cells, computing the missing folds, and reporting them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from fewlabel.api.study import Study
from fewlabel.core.messages import joined
from fewlabel.core.outputs import Outputs, written_in
from fewlabel.data.dataset import Source
from fewlabel.labelling.rounds import Rounds
from fewlabel.records.results_table import refresh_results, results_file
from fewlabel.records.schema import CellResult
from fewlabel.records.store import Store
from fewlabel.report.folder import ReportFolder
from fewlabel.report.names import full_name
from fewlabel.stats.assessment import Assessment
from fewlabel.study.plan import Candidate, Plan, Planner, distinct
from fewlabel.study.protocol_checks import with_possible_folds
from fewlabel.study.runner import Executor, Runner, missing_folds
from fewlabel.study.splits import Protocol
from fewlabel.tracking.mirror import Mirror


@dataclass(frozen=True)
class Comparison:
    """One method to cross-validate on one dataset, against its twin if it has one."""

    source: Source
    candidate: Candidate
    protocol: Protocol
    repeats: int
    twins: bool = True  # whether the twin is computed too


@dataclass(frozen=True)
class RunOptions:
    """Where and how a study is computed. None of it changes a result."""

    store: Store
    workers: int | None = None
    report: bool = True
    mirror: Mirror | None = None  # to W&B
    launcher: Executor | None = None  # in place of this machine's workers
    in_session: bool = False  # of Python, in which modules can change after their import
    by: Sequence[str] = ()  # columns, in each of whose subgroups the cells are also scored


class PlannedStudy:
    """The cells of some comparisons, checked and keyed. Nothing is trained or written before `compute`.

    No output may replace the sources' own files, or the further `inputs`.
    """

    def __init__(self, comparisons: Sequence[Comparison], options: RunOptions, inputs: Iterable[Path] = ()) -> None:
        self.options, self.store = options, options.store
        planner = Planner(options.in_session, options.by)
        self._by_comparison = [_plans(one, planner) for one in comparisons]
        self.plans = distinct(chain(*self._by_comparison))
        self.sources = list(dict.fromkeys(plan.source for plan in self.plans))
        self.outputs = Outputs(self.store.folder, chain(inputs, *(one.inputs for one in self.sources)), "out=")
        self.runner = Runner(self.plans, self.store)
        self.results_path = results_file(self.store).path

    def description(self) -> list[str]:
        """Return the lines that say what data were read, and how any fixed folds were made."""
        designs = dict.fromkeys(plan.protocol.design for plan in self.plans)
        of_designs = [joined("\n  ", design.notes) for design in designs if design]
        return [source.description() for source in self.sources] + of_designs

    def check_outputs(self) -> None:
        """Refuse to go on if an output would replace an input, or a file of the user's."""
        report = ReportFolder(self.store.folder / "report").claimed()
        # Also with report=false: a later report does not know the inputs.
        self.outputs.check_no_input([self.store.folder / "cells", *(output.path for output in report)])
        self.outputs.check([results_file(self.store), *(report if self.options.report else [])])

    def compute(self, progress: bool = True) -> Study:
        """Compute the missing folds, write results.csv, and return all the folder's current cells."""
        self.check_outputs()
        self._note_labels()
        execute = self.options.launcher or self.runner.on_this_machine(self.options.workers)
        if self.results_path.exists() and self.results_path not in written_in(self.store.folder):
            refresh_results(self.store, self.outputs)  # one that matches the records so far is unedited, and not kept
        unfinished = {plan.cell.cell_id: plan.cell for plan, _, _ in self.runner.missing}
        mirror = self.options.mirror
        try:
            with mirror.live(list(unfinished.values())) if mirror else nullcontext():
                self.runner.run(execute, progress)
        finally:
            cells, self.results_path = refresh_results(self.store, self.outputs)
        return Study(self.store, cells)

    def own_results(self, study: Study) -> list[CellResult]:
        """Return the results of the planned cells alone, in their order."""
        stored = {result.cell.cell_id: result for result in study.cells}
        return [stored.get(plan.cell.cell_id) or self.store.result(plan.cell) for plan in self.plans]

    def assessments(self, study: Study) -> list[Assessment | None]:
        """Return that of each comparison's own cell, or None if the cell is not complete."""
        complete = {one.cell.cell_id: one for one in study.findings.complete}
        return [complete.get(plans[-1].cell.cell_id) for plans in self._by_comparison]

    def headline_scores(self, study: Study) -> list[float | None]:
        """Return the mean headline score of each of `assessments`."""
        return [None if one is None else one.mean(one.headline) for one in self.assessments(study)]

    def write_report(self, study: Study) -> Path | None:
        """Bring the report up to date and return its page, unless the options ask for none."""
        if not self.options.report:
            return None
        from fewlabel.report.build import refresh_report

        return refresh_report(self.store, study.findings, study.against_twins, self.outputs)

    def send_to_tracker(self, study: Study) -> None:
        """Send the planned cells and the study's summary, if there is a tracker."""
        if self.options.mirror:
            self.options.mirror.finish(self.own_results(study), study.findings, study.against_twins)

    def failures(self, study: Study) -> Iterator[str]:
        """Yield the lines that name each unfinished cell and its commonest causes."""
        for plan, result in zip(self.plans, self.own_results(study), strict=True):
            missing = [(repeat, fold) for _, repeat, fold in missing_folds(plan, result)]
            if not missing:
                continue
            causes = Counter(result.failures.get(place, "It was not run.") for place in missing)
            yield f"Failed: {full_name(plan.cell)}"
            for cause, count in causes.most_common(3):
                yield f"  {count} of {plan.cell.folds * plan.cell.repeats} folds: " + cause
            if (details := self.store.path(plan.cell.cell_id, *missing[0], ".failed")).exists():
                yield f"  Details: {details}"

    def first_error(self, study: Study) -> Exception | None:
        """Return the error of a fold that failed, with its traceback."""
        failed = ((one.cell.cell_id, *place) for one in self.own_results(study) for place in one.failures)
        return next((self.store.error_of(*fold) for fold in failed), None)

    def log_folder(self) -> Path | None:
        """Return the folder of Lightning's logs, if any of the planned cells wrote there."""
        has_logs = any((self.store.logs / self.store.log_name(plan.cell)).exists() for plan in self.plans)
        return self.store.logs if has_logs else None

    def _note_labels(self) -> None:
        """A report has only the folder, so the labels that settle a verdict are kept there."""
        with self.outputs.lock:
            rounds = Rounds.read(self.store.folder)
            changed = [rounds.note_labels(source.fixed) for source in self.sources if source.fixed]
            if any(changed):
                rounds.write()


def _plans(asked: Comparison, planner: Planner) -> list[Plan]:
    """Return the twin's cell, if there is one, and then the method's own."""
    protocol = with_possible_folds(asked.protocol, asked.source)
    return list(planner.plans(asked.candidate, asked.source, protocol, asked.repeats, asked.twins))
