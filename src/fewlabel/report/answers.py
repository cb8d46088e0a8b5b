"""The answer in plain words: which method to use, whether unlabelled data helped, and what to do next."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from fewlabel.core.messages import Message, Phrase
from fewlabel.core.wording import WARNING, counted, some
from fewlabel.records.schema import Cell
from fewlabel.report.facts import about_calibration, expectation, weaknesses
from fewlabel.report.more_labels import forecast_facts
from fewlabel.report.names import CI, METRIC_NAMES, Fact, budget, with_interval
from fewlabel.report.overview import Overview
from fewlabel.report.sentences import (
    gain_with_interval,
    head_to_head_sentence,
    settle_command,
    tally,
    why_no_verdict,
    with_folder,
)
from fewlabel.report.tables import TextTable
from fewlabel.stats.answer import Answer
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.by_class import ClassAssessment
from fewlabel.stats.findings import Findings
from fewlabel.stats.verdicts import Verdict, Verdicts

MAX_IN_WORDS = 3  # more answers than this make a table
MAX_NAMED = 2  # of the other methods, in one line
ABOUT_LEVEL = 0.02  # how far behind the best a method may be, and be called level with it
EFFECTS = {"helps": "help", "hurts": "hurt", "unclear": "no clear effect on"}


class Answers:
    """Puts a study's answers into words."""

    def __init__(self, findings: Findings, verdicts: Verdicts, folder: Path) -> None:
        self.findings, self.verdicts, self.folder = findings, verdicts, folder
        self.overview = Overview(findings.results)
        self.verdict_of = {verdict.cell.cell_id: verdict for verdict in verdicts.given if verdict.is_headline}

    def conclusion(self) -> str:
        """Say in a sentence or two what the whole study found."""
        answers, verdicts = self.findings.answers, list(self.verdict_of.values())
        sentences = []
        if len(answers) == 1 and answers[0].n_cells > 1:
            sentences.append(f"The best method is {self.overview.in_words(answers[0].best.cell)}.")
        if len(verdicts) == 1:
            effect = {"unclear": "have no clear effect on"}.get(verdicts[0].word) or EFFECTS[verdicts[0].word]
            gain = gain_with_interval(verdicts[0], CI, " points")
            sentences.append(f"Unlabelled data {effect} {self.overview.in_words(verdicts[0].cell)}: {gain}.")
        else:
            sentences.append(tally(verdicts) if verdicts else "This study does not test whether unlabelled data help.")
        return " ".join(sentences)

    def heading(self, answer: Answer) -> str:
        """Name the data and the method to use."""
        cell = answer.best.cell
        which = "Best method" if answer.n_cells > 1 else "Method"
        if self.to_train(answer) is not cell:
            which = "Best by cross-validation"
        return f"{which}: {self.overview.in_words(cell)} (dataset {self.overview.data(cell)}, {budget(cell)} labels)"

    def to_train(self, answer: Answer) -> Cell:
        """Return the best cell, unless the labels that were drawn to settle a verdict showed its rival to be better."""
        verdict, best = self.main_verdict(answer), answer.best.cell
        found = verdict.head_to_head.sign_test() if verdict and verdict.head_to_head else None
        if verdict is None or found is None or found.word == "unclear":
            return best
        winner, loser = (verdict.cell, verdict.other) if found.word == "helps" else (verdict.other, verdict.cell)
        return winner if loser.cell_id == best.cell_id else best

    def facts(self, answer: Answer) -> list[Fact]:
        """Return all that is said under the heading."""
        forecast = self.findings.forecasts.get(answer.best)
        return [
            *expectation(answer.best, answer.estimate, answer.n_cells),
            *self._about_unlabelled(answer),
            *self._about_others(answer),
            *weaknesses(answer.best),
            *self.warnings(answer),
            *(forecast_facts(forecast) if forecast else []),
            *self._about_multiplier(answer),
            *about_calibration(answer.best),
        ]

    def rivals(self, answer: Answer) -> list[Assessment]:
        """Return the cells that were run on the answer's folds and labels, the best first."""
        same = [one for one in self.findings.complete if one.cell.pairing == answer.best.cell.pairing]
        sign = answer.best.metric(answer.metric).sign
        return sorted(
            same, key=lambda one: (one.cell.saw_hidden_labels, one is not answer.best, -sign * one.mean(answer.metric))
        )

    def methods(self, answer: Answer) -> list[Assessment]:
        """Return those rivals that need a row of their own. A twin's score stands in its method's row."""
        rivals = self.rivals(answer)
        compared = {one.cell.twin_id for one in rivals if one.cell.cell_id in self.verdict_of}
        return [one for one in rivals if not (one.cell.cell_id in compared and self.overview.is_twin(one.cell))]

    def main_verdict(self, answer: Answer) -> Verdict | None:
        """Return the verdict on the best of the methods that use unlabelled data."""
        return next(filter(None, (self.verdict_of.get(one.cell.cell_id) for one in self.rivals(answer))), None)

    def table(self) -> TextTable:
        """Return a row for each answer."""

        def row(answer: Answer) -> Iterable[str]:
            best, weakest, verdict = answer.best, "", self.main_verdict(answer)
            names = self.overview.task(best.cell), self.overview.in_words(best.cell), METRIC_NAMES[answer.metric]
            if isinstance(best, ClassAssessment):
                code = best.weakest_class
                weakest = f'"{best.classes[code]}": {best.confusion[code, code] / best.class_sizes[code]:.2f}'
            others = f"{len(answer.not_beaten)} of {answer.n_cells - 1}"
            return *names, with_interval(answer.estimate), verdict.word if verdict else "", others, weakest

        header = ["Data", "Best method", "Metric", "Expected (95% CI)", "Use of unlabelled data"]
        header += ["Others not clearly worse", "Weakest class, recall"]
        note = "Each expected score is that of the fitted model, and allows for picking the best method."
        rows = map(row, self.findings.answers)
        return TextTable.plain("answer", "Which method to use", header, rows, note, n_names=3)

    def _about_unlabelled(self, answer: Answer) -> list[Fact]:
        if (verdict := self.main_verdict(answer)) is None:
            pairing = answer.best.cell.pairing
            withheld = [one for one in self.verdicts.withheld if one.cell.pairing == pairing]
            return [Fact("Unlabelled data", why_no_verdict(one, self.folder, is_named=False)) for one in withheld[:1]]
        name, (low, high) = self.overview.in_words(verdict.cell), verdict.interval
        text = f"{EFFECTS[verdict.word]} {name}: {gain_with_interval(verdict, CI, ' points')}"
        if verdict.word != "unclear":
            text = f"they {text}"
        if not verdict.comparison.margin:
            text = f"{name} scored the same with and without them, in every fold"
        if verdict.word == "unclear" and low * high > 0:
            text += f", which may be chance among {verdict.n_comparisons} comparisons"
        if verdict.repeats < verdict.cell.repeats:
            text += f", from only {verdict.repeats} of {verdict.cell.repeats} repeats"
        facts = [Fact("Unlabelled data", text)]
        sign_test = head_to_head_sentence(verdict.head_to_head) if verdict.head_to_head else None
        if sign_test:
            overruled = "" if self.to_train(answer) is answer.best.cell else " So the command below trains that one."
            facts.append(Fact("Direct comparison", sign_test + overruled))
        if command := settle_command(verdict, self.folder):
            facts.append(
                Fact("To find out", Message("label the cases that this picks: ", Phrase(command, command)), True)
            )
        return facts

    def _about_others(self, answer: Answer) -> list[Fact]:
        """Tell the methods that scored about as well from those that the study is merely too small to rule out."""
        if answer.n_cells == 1:
            return []
        if not answer.not_beaten:
            return [Fact("Other methods", "all clearly worse", True)]
        metric, best = answer.best.metric(answer.metric), answer.best.mean(answer.metric)
        gaps = {one: round(metric.gain(best, over=one.mean(metric.key)), 3) for one in answer.not_beaten}
        names = {one: self.overview.in_words(one.cell) for one in gaps}
        level = [names[one] for one, gap in gaps.items() if gap <= ABOUT_LEVEL]
        behind = [one for one, gap in gaps.items() if gap > ABOUT_LEVEL]
        within = f"within {100 * ABOUT_LEVEL:.0f} points"
        facts = [Fact("Close behind", f"{some(level, MAX_NAMED)}, {within}")] if level else []
        if behind:
            who = f"{names[behind[0]]} by" if len(behind) == 1 else f"{len(behind)} methods by up to"
            gap = f"{100 * max(gaps.values()):.1f} points"
            facts.append(Fact("Further behind", f"{who} {gap}, but the study is too small to be sure"))
        return facts

    def warnings(self, answer: Answer) -> list[Fact]:
        """Return each warning from the folds once, with the first method that has it."""
        found: dict[str, Fact] = {}
        for one in self.rivals(answer):
            records = one.result.records
            counts = Counter(note for record in records for note in record.notes if note.startswith(WARNING))
            for note, count in counts.items():
                where = f"{self.overview.in_words(one.cell)} ({count} of {counted(len(records), 'fold')})"
                is_of_a_twin = self.overview.is_twin(one.cell) and one is not answer.best
                found.setdefault(note, Fact("Warning", f"{where}: {note.removeprefix(WARNING)}", is_of_a_twin))
        return list(found.values())

    def _about_multiplier(self, answer: Answer) -> list[Fact]:
        """Say how many labels the unlabelled data saved the best method, at its smallest budget."""
        best = answer.best.cell
        own = [one for one in self.verdicts.multipliers if one.cell.curve == best.curve]
        if not own or self.findings.forecasts.get(answer.best) is None:
            return []
        first = min(own, key=lambda one: one.used)
        needed = f"{first.bound or 'about'} {first.needed:.0f}"
        text = f"{first.used:.0f} labels with unlabelled data are worth {needed} without"
        return [Fact("Labels saved", text, True)]


def fit_command(cell: Cell, folder: Path) -> str:
    """Return what trains this cell's method on all the data, or nothing if its records do not say."""
    return with_folder(cell.fit_command, folder) if cell.fit_command else fit_call(cell, folder)


def fit_call(cell: Cell, folder: Path) -> str:
    """Return the same in Python."""
    if not cell.fit_arguments:
        return with_folder(cell.fit_command, folder) if cell.fit_command else ""
    named = [f"{key}={value!r}" for key, value in cell.fit_arguments.items() if key != "method"]
    return f"fewlabel.fit(data, {', '.join([repr(cell.fit_arguments['method']), *named])}, out={str(folder)!r})"
