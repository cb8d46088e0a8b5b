"""Scoring a saved model on a labelled cohort."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fewlabel.calibration.base import Rule
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Option, for_python, joined
from fewlabel.core.outputs import Outputs
from fewlabel.core.wording import counted, some
from fewlabel.data.dataset import Dataset
from fewlabel.labelling.rounds import Rounds
from fewlabel.models.model import Model, PredictedCases
from fewlabel.novelty.seen import Overlap
from fewlabel.readers.cohort import Cohort
from fewlabel.readers.columns.subgroups import UNFAMILIAR
from fewlabel.records.schema import COLUMNS_ALONE, Cell, CellResult, FoldRecord
from fewlabel.report.facts import about_calibration, against_guessing, weaknesses
from fewlabel.report.folder import ReportFolder
from fewlabel.report.names import CI, Fact, with_interval
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.findings import Findings
from fewlabel.stats.intervals import Estimate
from fewlabel.study.evidence import worst_previews

FRAMES = ("summary", "classes", "confusion", "sites", "subgroups", "calibration", "summary_by_group")
KEEP_SEEN = Option("keep_seen", True)
NO_PICKS = (
    "No picks are known among these cases. If `suggest` chose any, they score, and are harder than others: give "
    "to_label.csv, or a table with its columns pick and pick_round."
)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `fewlabel.evaluate` returns.

    Attributes
    ----------
    summary, classes, confusion, sites, subgroups, calibration, summary_by_group : DataFrame
        As those of a study.
    predictions, predictions_by_group : DataFrame
        As `Model.predict` and `predict_groups` give them. The first also has each case's `label`.
    answer, notes : list of str
        What the command prints: the scores in words, and what was left out or is unlike the training data.
    """

    model: Model
    name: str
    cohort: Cohort
    predicted: PredictedCases

    def __repr__(self) -> str:
        return for_python(joined("\n", [*self.answer, *self.notes]))

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in FRAMES:
            raise AttributeError(f"An Evaluation has no attribute {name!r}")
        return getattr(self._findings, name)

    @property
    def predictions(self) -> pd.DataFrame:
        """Each case's prediction, with its `label`."""
        return self.predicted.table.assign(**self.model.outcome.label_columns(self.cohort.y))

    @property
    def predictions_by_group(self) -> pd.DataFrame | None:
        """Each group's prediction, or None if no group has several cases."""
        return self.predicted.by_group

    @property
    def notes(self) -> list[str]:
        """Sentences on what was left out, and on what is unlike the training data."""
        return [*self.cohort.notes, *self.cohort.cases.doubts, *self.predicted.notes]

    @property
    def answer(self) -> list[str]:
        """The scores in words."""
        return [self.heading, *(fact.sentence for fact in self.facts)]

    @property
    def heading(self) -> str:
        """The first line of the answer, with the headline score."""
        assessment, key = self._assessment, self._assessment.headline
        score = f"{assessment.metric(key).name} {with_interval(assessment.estimates[key], CI)}"
        return f"On {counted(len(self.cohort.y), 'case')} of {self.name}: {score}."

    @cached_property
    def facts(self) -> list[Fact]:
        """Its other lines."""
        assessment = self._assessment
        scores = {key: with_interval(estimate, CI) for key, estimate in assessment.estimates.items()}
        calibration = self.predicted.rule.on_cohort(self.predicted.calibrated, self.cohort.y, scores)
        return [
            *against_guessing(assessment, assessment.estimates[assessment.headline]),
            *self._against_the_card(),
            *(Fact("Calibration", sentence) for sentence in calibration[:1]),
            *(Fact("", sentence) for sentence in calibration[1:]),
            *about_calibration(assessment),
            *weaknesses(assessment),
        ]

    def write(self, outputs: Outputs) -> Path:
        """Write the page and its files to the folder of `outputs`, and return the page's path."""
        from fewlabel.report.page import Page

        page, cases = Page(), self.cohort.cases
        frames = {name: getattr(self, name) for name in (*FRAMES, "predictions", "predictions_by_group")}
        page.add_frames({name: frame for name, frame in frames.items() if frame is not None and len(frame)})
        as_read = replace(_as_dataset(self.cohort, self.model), name=self.name, groups=cases.groups)
        html = page.html(
            "evaluation.html",
            name=self.name,
            heading=self.heading,
            facts=self.facts,
            problems=self.notes,
            data="\n  ".join([as_read.description().partition("\n")[0], *cases.notes]),
            details=page.add_details(self._assessment, self.name),
        )
        return ReportFolder(outputs.folder).replace(page.files, html, outputs)

    def _against_the_card(self) -> list[Fact]:
        """Give the card's headline score, and that of the outcome's first metric if the cohort's is clearly worse."""
        assessment, texts = self._assessment, []
        expected = self.model.card.expected if self.model.card else {}
        for key in expected.keys() & {assessment.headline, next(iter(assessment.outcome.metrics))}:
            metric, promised, found = assessment.metric(key), Estimate(*expected[key]), assessment.estimates[key]
            lower, higher = (found, promised) if metric.higher_is_better else (promised, found)
            margin = np.hypot(higher.value - higher.low, lower.high - lower.value)
            text = f"{metric.name} {with_interval(promised)}"
            if higher.value - lower.value > margin:
                texts.append(f"{text}: this cohort's is clearly {'lower' if metric.higher_is_better else 'higher'}")
            elif key == assessment.headline:
                texts.append(text)
        return [Fact("Its card expects", text) for text in sorted(texts)]

    @property
    def _assessment(self) -> Assessment:
        return self._findings.complete[0]

    @cached_property
    def _findings(self) -> Findings:
        """The cohort as a study of one cell with one fold. A repeated id is numbered, to count as another case."""
        cases, settings = self.cohort.cases, self.model.settings
        repetition = pd.Series(cases.ids).groupby(cases.ids).cumcount()
        evidence = worst_previews(cases.examples, self.model.outcome, self.cohort.y, self.predicted.calibrated)
        if (of_columns := self.predicted.of_method.of_columns) is not None:
            evidence[COLUMNS_ALONE] = of_columns
        ids = [f"{name} ({n + 1})" if n else str(name) for name, n in zip(cases.ids, repetition, strict=True)]
        record = FoldRecord(
            repeat=0,
            fold=0,
            n_labelled=0,
            n_unlabelled=0,
            ids=np.array(ids),
            groups=cases.ids if cases.groups is None else cases.groups,
            sites=cases.sites,
            y_true=self.cohort.y,
            predictions=self.predicted.calibrated,
            scores={},
            seconds=0.0,
            evidence=evidence,
        )
        named = {"dataset": self.name, "method": settings.get("name", ""), **settings.get("cell", {})}
        subgroups, novelty = dict(cases.subgroups), self.predicted.novelty
        if novelty and novelty.unfamiliar.any():
            subgroups[UNFAMILIAR] = np.where(novelty.unfamiliar, "yes", "no")
        named["subgroups"] = {column: dict(zip(ids, one.tolist(), strict=True)) for column, one in subgroups.items()}
        cell = Cell.of_one_test(self.model.schema.kind, self.model.outcome, **named)
        return Findings([CellResult(cell, [record], rule=self.predicted.rule.decide).rescored()])


def evaluate_model(
    model: Model, name: str, cohort: Cohort, rule: Rule, keep_seen: bool, rounds: Sequence[Rounds]
) -> Evaluation:
    """Score a model on a cohort, without the cases that trained it and those that a model chose for labelling.

    `rounds` are those of the folders that may know of picks among these cases.
    """
    overlap = model.seen.overlap(cohort.cases) if model.seen else None
    cohort = _with_picks(model, _without_seen(cohort, overlap, keep_seen), rounds)
    overlaps = overlap is not None and (overlap.seen | overlap.unlabelled | overlap.alike).any()
    if overlaps and cohort.picks is None and _may_have_picks(model, rounds):
        cohort = replace(cohort, notes=[*cohort.notes, NO_PICKS])
    cohort = _without_chosen(cohort)
    return Evaluation(model, name, cohort, model.apply(cohort.cases, rule))


def _without_seen(cohort: Cohort, overlap: Overlap | None, keep_seen: bool) -> Cohort:
    cases, notes = cohort.cases, list(cohort.notes)
    if overlap is None:
        notes.append("This model does not know its training cases, so any among these go unnoticed. Refit it.")
        return replace(cohort, notes=notes)
    kinds = {
        "are labelled cases that it was trained on": overlap.same_values,
        "belong to a patient or group that it was trained on": overlap.same_group,
        "have the id of a case that it was trained on, with other values": overlap.same_id,
    }
    found = "; ".join(f"{mask.sum()} {what} ({some(cases.ids[mask], 3)})" for what, mask in kinds.items() if mask.any())
    if overlap.seen.all() and not keep_seen:
        raise InputError(
            f"No case is new to the model, so its score would be too high: {found}. Give another cohort. If the two "
            "only number their cases alike, or to score them all the same, add: ",
            KEEP_SEEN,
        )
    if found and keep_seen:
        notes.append(f"The scores are too high, since the model has seen some cases: {found}.")
    elif found:
        left_out = f"Left out {counted(overlap.seen.sum(), 'case')} that the model has seen: {found}. "
        notes.append(Message(left_out, KEEP_SEEN, " scores them too."))
    if overlap.unlabelled.any():
        notes.append(f"{overlap.unlabelled.sum()} cases were in training without their labels. They are scored.")
    if overlap.alike.any():
        notes.append(
            f"{overlap.alike.sum()} cases have the values of a labelled training case, as different cases may where "
            "the values are so few. They are scored. Ids that name the cases would tell them apart."
        )
    return cohort.take(np.flatnonzero(~overlap.seen | keep_seen), notes)


def _as_dataset(cohort: Cohort, model: Model) -> Dataset:
    return Dataset("", cohort.cases.examples, cohort.y, (), cohort.cases.ids, picks=cohort.picks, outcome=model.outcome)


def _with_picks(model: Model, cohort: Cohort, rounds: Sequence[Rounds]) -> Cohort:
    n_labelled = len(cohort.y) + (len(model.seen.ids_) if model.seen else 0)
    for known in rounds:
        cohort = replace(cohort, picks=known.picks_among(_as_dataset(cohort, model), n_labelled))
    return cohort


def _may_have_picks(model: Model, rounds: Sequence[Rounds]) -> bool:
    """Tell by the rounds whether any case was picked. Without any, tell whether the fit left a case unlabelled."""
    if any(known.rounds or known.rankings for known in rounds):
        return any(known.rounds for known in rounds)
    return model.seen is not None and model.seen.n_cases_ > len(model.seen.ids_)


def _without_chosen(cohort: Cohort) -> Cohort:
    if cohort.picks is None:
        return cohort
    none = np.zeros(len(cohort.y), dtype=bool)  # a cohort lacks its unlabelled subjects
    chosen = cohort.picks.chosen(cohort.cases.groups, none)
    if chosen.all():
        raise InputError("A model chose all these cases, so they cannot score one. Label cases that are marked check.")
    note = f"Left out {counted(chosen.sum(), 'case')} that a model chose for labelling, as hard cases."
    return cohort.take(np.flatnonzero(~chosen), [*cohort.notes, note]) if chosen.any() else cohort
