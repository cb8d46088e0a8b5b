"""The answer as a command prints it: each dataset's on one screen."""

from collections.abc import Sequence

from fewlabel.core.messages import Message, joined
from fewlabel.core.screen import WIDTH, aligned, height, wrapped
from fewlabel.core.wording import shortened
from fewlabel.records.schema import CellResult
from fewlabel.report.answers import MAX_IN_WORDS, Answers, fit_call, fit_command
from fewlabel.report.names import METRIC_NAMES, Fact, brief, budget, capitalised, full_name, status, with_interval
from fewlabel.report.overview import grouped
from fewlabel.report.sentences import gain_with_interval, mixed_devices
from fewlabel.stats.answer import Answer
from fewlabel.stats.assessment import Assessment

# A screen has 20 lines. Two follow an answer, on the report and on W&B, and three usually precede it.
USUAL_LINES, MOST_LINES = 15, 18
LEAST_ROWS = 3  # of the table, for which an answer may take more than the usual lines
NEVER_CUT = ("Caution", "Warning")
MAX_PROBLEMS = 3


def answers_text(
    answers: Answers, results: Sequence[CellResult], from_python: bool = False, verbose: bool = False
) -> Message:
    """Return the answers for these cells' data and protocols, from all the study's cells that have them."""
    wanted = {result.cell.pairing for result in results}
    own = [answer for answer in answers.findings.answers if answer.best.cell.pairing in wanted]
    by_data = grouped(own, lambda answer: answer.best.cell.task)
    if verbose:
        texts = [_one_screen(answers, [answer], from_python, verbose) for answer in own]
    elif len(by_data) > MAX_IN_WORDS:
        texts = [_many_answers(answers, own)]
    else:
        texts = [_one_screen(answers, budgets, from_python, verbose) for budgets in by_data.values()]
    return joined("\n", [joined("\n\n", texts), *_problems(results)] if texts else _problems(results))


def facts_text(facts: Sequence[Fact]) -> Message:
    """Return facts in two columns."""
    width = max((len(fact.label) for fact in facts), default=0)
    return joined("\n", (wrapped(fact.text, f"  {fact.label:{width}}  ") for fact in facts))


def _one_screen(answers: Answers, budgets: list[Answer], from_python: bool, verbose: bool) -> Message:
    """Return the answer for the last of a dataset's budgets, and a table of all.

    The main facts come first. The table's first rows, the details and its other rows follow while they fit.
    """
    answer, facts = budgets[-1], answers.facts(budgets[-1])
    command = (fit_call if from_python else fit_command)(answers.to_train(answer), answers.folder)
    table = _Table(answers, budgets)

    def text(shown: Sequence[Fact], n_rows: int) -> Message:
        top = joined("\n", [wrapped(answers.heading(answer)), facts_text([one for one in facts if one in shown])])
        is_cut = not verbose and (
            any(not one.is_detail and one not in shown for one in facts) or (table.rows and not n_rows)
        )
        rest = "\n\n".join(filter(None, [table.text(n_rows), command and f"Train it: {command}"]))
        return joined("\n  The report has more.\n" if is_cut else "\n\n", filter(None, [top, rest]))

    if verbose:
        return text(facts, 0)
    shown, n_rows = [fact for fact in facts if not fact.is_detail], 0
    for fact in reversed(shown[1:]):
        if fact.label not in NEVER_CUT and height(text(shown, 0)) > MOST_LINES:
            shown.remove(fact)
    while n_rows < min(LEAST_ROWS, len(table.rows)) and height(text(shown, n_rows + 1)) <= MOST_LINES:
        n_rows += 1
    if len(table.rows) == n_rows + 1 and height(text(shown, n_rows + 1)) <= MOST_LINES:
        n_rows += 1  # which takes the line that would have counted it
    for fact in facts:
        if fact.is_detail and height(text([*shown, fact], n_rows)) <= USUAL_LINES:
            shown.append(fact)
    while n_rows < len(table.rows) and height(text(shown, n_rows + 1)) <= USUAL_LINES:
        n_rows += 1
    return text(shown, n_rows)


class _Table:
    """A row for each method and budget. A method's twin is a column of its row."""

    def __init__(self, answers: Answers, budgets: list[Answer]) -> None:
        self.answers, self.has_budgets = answers, len(budgets) > 1
        self.rows: list[tuple[int, int, Assessment]] = []  # each with its rank and its budget's position
        for position, answer in enumerate(budgets):
            self.rows += [(rank, position, one) for rank, one in enumerate(answers.methods(answer))]
        if len(self.rows) == 1 and self.rows[0][2].cell.cell_id not in answers.verdict_of:
            self.rows = []  # it would repeat the answer

    def text(self, n_rows: int) -> str:
        """Return the best rows of each budget, `n_rows` in all."""
        if not n_rows:
            return ""
        best = sorted(self.rows, key=lambda row: (row[0], -row[1]))[:n_rows]
        rows = [self._row(one) for *_, one in sorted(best, key=lambda row: (row[1], row[0]))]
        columns = [name for name in rows[0] if any(row[name] for row in rows)]
        lines = _within_width([columns, *([row[name] for name in columns] for row in rows)], [columns.index("method")])
        if n_left := len(self.rows) - n_rows:
            lines.append(f"and {n_left} more in the report")
        return "\n".join(lines)

    def _row(self, one: Assessment) -> dict[str, str]:
        cell, verdict = one.cell, self.answers.verdict_of.get(one.cell.cell_id)
        score, without = verdict.scores if verdict else (one.mean(one.headline), None)
        return {
            "labels": budget(cell) if self.has_budgets else "",
            "method": self.answers.overview.in_words(cell),
            "score": f"{score:.3f}",
            "without unlabelled": "" if without is None else f"{without:.3f}",
            "gain in points (95% CI)": gain_with_interval(verdict) if verdict else "",
            "verdict": verdict.word if verdict else "",
        }


def _many_answers(answers: Answers, own: list[Answer]) -> Message:
    """Return a line for each answer, under a header for each metric."""
    lines, overview = [], answers.overview
    for metric, same in grouped(own, lambda answer: answer.metric).items():
        rows = [["data", "labels", "best method", f"{METRIC_NAMES[metric]} (95% CI)", "unlabelled data"]]
        for answer in same:
            cell, verdict = answer.best.cell, answers.main_verdict(answer)
            effect = {"helps": "help", "hurts": "hurt"}.get(verdict.word, verdict.word) if verdict else ""
            names = [overview.data(cell), budget(cell), overview.in_words(cell)]
            rows.append([*names, with_interval(answer.estimate), effect])
        lines += [*_within_width(rows, [0, 2]), ""]
    warned = [answer for answer in own if answers.warnings(answer)]
    if warned:
        lines.append(f"Training gave warnings for {len(warned)} of these.")
    return Message("\n".join([*lines, "The report has each answer in full, with the command that trains its method."]))


def _within_width(rows: list[list[str]], names_at: Sequence[int]) -> list[str]:
    """Align a table, and shorten the longest names in these columns as far as the screen needs."""
    rows = [[brief(text, WIDTH) if at in names_at else text for at, text in enumerate(row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for _ in range(sum(widths) + 2 * (len(widths) - 1) - WIDTH):
        widths[max(names_at, key=widths.__getitem__)] -= 1
    return aligned([list(map(shortened, row, widths)) for row in rows])


def _problems(results: Sequence[CellResult]) -> list[str]:
    """Name the cells that the answers leave out because they are unfinished, and those whose devices differ."""
    unfinished = [f"{capitalised(status(one))} of {full_name(one.cell)}." for one in results if status(one)]
    problems = [*unfinished, *mixed_devices(results)]
    if len(problems) > MAX_PROBLEMS:
        problems[MAX_PROBLEMS - 1 :] = [f"The report lists {len(problems) - MAX_PROBLEMS + 1} more such problems."]
    return list(map(wrapped, problems))
