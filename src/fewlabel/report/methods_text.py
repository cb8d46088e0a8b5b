"""The methods paragraph of a paper, made from what a study really ran."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

import pandas as pd

from fewlabel.core.wording import WARNING, some
from fewlabel.data.timeline import BLOCK_PREFIX
from fewlabel.methods.choice import CHOSEN
from fewlabel.records.cell_columns import swept_settings
from fewlabel.records.schema import OF_THE_DATA, Cell
from fewlabel.report import references as papers
from fewlabel.report.export import latex_text, markdown_text
from fewlabel.report.method_words import PROPORTIONAL_HAZARDS, Words, about_embedding, classifier_words, how_it_works
from fewlabel.report.names import METRIC_NAMES, capitalised
from fewlabel.report.overview import Overview, grouped
from fewlabel.report.references import Reference
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.findings import Findings
from fewlabel.stats.verdicts import Verdicts

MAX_VALUES = 10  # of one setting
MAX_DESCRIBED = 3  # datasets; more are only named
SAMPLINGS = {
    "balanced": "drawn at random and spread equally over the classes",
    "proportional": "drawn at random by stratum, in proportion",
    "chosen": "chosen by active learning",
}


class MethodsText:
    """Describes the finished cells of a study, in plain text, Markdown and LaTeX."""

    def __init__(self, findings: Findings, verdicts: Verdicts, overview: Overview) -> None:
        complete = findings.complete
        sentences = [*_data(complete), *_protocols(complete), *_methods(complete, overview)]
        sentences += [*_statistics(findings, verdicts), *_software(complete)] if complete else []
        self.words: Words = [part for sentence in dict.fromkeys(map(tuple, sentences)) for part in (*sentence, " ")]
        self.references = sorted(
            {part for part in self.words if isinstance(part, Reference)}, key=lambda one: one.entry
        )

    @property
    def text(self) -> str:
        """The paragraph, with authors and years."""
        return plain_text(self.words)

    def files(self) -> dict[str, bytes]:
        """Return the content of each of its files, by name."""
        listed = "".join(f"- {markdown_text(one.entry)}\n" for one in self.references)
        latex = _rendered(self.words, latex_text, lambda cited: f"~\\cite{{{','.join(one.key for one in cited)}}}")
        latex = re.sub(r'"([^"]*)"', r"``\1''", latex)
        texts = {
            "methods.md": f"{markdown_text(self.text)}\n\n## References\n\n{listed}",
            "methods.tex": f"{latex}\n",
            "references.bib": "\n".join(one.bibtex for one in self.references),
        }
        return {name: text.encode(errors="replace") for name, text in texts.items()} if self.words else {}


def plain_text(words: Words) -> str:
    """Return words with their citations as authors and years."""
    return _rendered(words, str, lambda cited: f" ({'; '.join(one.citation for one in cited)})")


def _rendered(words: Words, escape: Callable[[str], str], cite: Callable[[list[Reference]], str]) -> str:
    runs = groupby(words, lambda part: isinstance(part, Reference))
    return "".join(cite(list(run)) if is_cited else escape("".join(run)) for is_cited, run in runs).strip()  # type: ignore[arg-type]


def _listed(names: Iterable[object]) -> str:
    *first, last = dict.fromkeys(map(str, names))
    return f"{', '.join(first)} and {last}" if first else last


def _data(assessments: Sequence[Assessment]) -> Iterator[Words]:
    cells = {one.cell.dataset: one.cell for one in assessments}
    if len(cells) > MAX_DESCRIBED:
        yield [f"We used {len(cells)} datasets: {_listed(cells)}."]
        return
    for name, cell in cells.items():
        described = cell.data_text.partition("\n")[0].removeprefix(f"{name}: ").replace(" rows x ", " rows of ")
        yield [f"The dataset {name} had {described}." if described else f"We used the dataset {name}."]


def _protocols(assessments: Sequence[Assessment]) -> Iterator[Words]:
    """Say each thing once, and name the datasets if it does not hold for all."""
    n_datasets = len({one.cell.dataset for one in assessments})
    same_data = grouped(assessments, lambda one: one.cell.dataset)
    for describe in (_folds, _pooling, _groups, _untested, _budget):
        texts = {name: ", or in other runs ".join(dict.fromkeys(describe(same))) for name, same in same_data.items()}
        for text, names in grouped(filter(texts.get, texts), texts.__getitem__).items():
            yield [f"{capitalised(text)}." if len(names) == n_datasets else f"For {_listed(names)}, {text}."]


def _folds(same: Sequence[Assessment]) -> Iterator[str]:
    for one in same:
        cell, times = one.cell, f", repeated {one.cell.repeats} times" if one.cell.repeats > 1 else ""
        if cell.design == "sites":
            yield f"each of {cell.folds} sites was left out of training in turn and tested{times}"
        elif cell.design == "given":
            yield f"methods were tested on {cell.folds} predefined split{'s' if cell.folds > 1 else ''}{times}"
        elif cell.n_labels is None and "drawn for each fold" in cell.data_text:
            yield f"methods were tested in {cell.folds} folds{times}, each with newly drawn training and test bags"
        else:
            yield f"methods were tested by stratified {cell.folds}-fold cross-validation{times}"


def _pooling(same: Sequence[Assessment]) -> Iterator[str]:
    if any(one.result.pooled for one in same):
        yield "the test folds were too small to be scored alone, so each repeat's predictions were pooled"


def _groups(same: Sequence[Assessment]) -> Iterator[str]:
    for one in same:
        groups = one.held_out.of_examples("groups")
        if str(groups[0]).startswith(BLOCK_PREFIX):
            yield "each test fold was a contiguous block of time"
        elif len(set(groups)) < len(groups) and one.cell.design != "given":
            yield "the cases of one subject, and any copies of a case, were kept on one side of each fold"


def _untested(same: Sequence[Assessment]) -> Iterator[str]:
    for one in same:
        if one.cell.labels is None and one.cell.design != "given" and one.n_cases < (one.cell.n_labels or 0):
            yield f"{one.n_cases} of the {one.cell.n_labels} labelled cases were tested, and the others only trained"


def _budget(same: Sequence[Assessment]) -> Iterator[str]:
    for sampling, cells in grouped((one.cell for one in same if one.cell.labels), _sampling).items():
        budgets = _listed(sorted(cell.labels or 0 for cell in cells)).replace(" and ", " or ")
        yield f"each fold kept {budgets} training labels, {sampling}, and hid the others"


def _sampling(cell: Cell) -> str:
    asked = cell.settings.get("protocol", {}).get("sampling", "balanced")
    return SAMPLINGS["proportional" if asked == "balanced" and not cell.outcome.is_discrete else asked]


def _methods(assessments: Sequence[Assessment], overview: Overview) -> Iterator[Words]:
    cells = [one.cell for one in assessments if not overview.is_twin(one.cell)]
    yield from filter(None, (about_embedding(cell.settings) for cell in cells))
    classifiers = dict.fromkeys(classifier_words(node) for cell in cells if (node := cell.settings.get("classifier")))
    has_one = len(classifiers) == 1
    for words, same in grouped(cells, lambda cell: tuple(how_it_works(cell.settings, cell.kind, has_one))).items():
        names = dict.fromkeys(cell.method for cell in same)
        subject = f"The method {_listed(names)}" if len(names) == 1 else f"Each of the methods {_listed(names)}"
        yield [f"{subject} ", *words, "."]
    if len(classifiers) > 1:
        yield [f"The classifiers were {_listed(classifiers)}."]
    epochs = set(filter(None, map(_epochs, cells)))
    if epochs:
        yield [f"Networks trained for up to {_listed(sorted(epochs)).replace(' and ', ' or ')} epochs."]
    if any(one.of_columns for one in assessments):
        yield ["A regression on the other columns was weighed against the method on held-out training labels."]
    if any(cell.outcome.kind == "survival" for cell in cells):
        yield [PROPORTIONAL_HAZARDS]
    yield from _settings(cells)
    notes = (note for one in assessments for record in one.result.records for note in record.notes)
    if any(note.startswith(CHOSEN) for note in notes):
        yield ["Where a list is given, each fold chose from it on held-out training labels."]
    for one in (one for one in assessments if not overview.is_twin(one.cell)):
        for note in {note for record in one.result.records for note in record.notes if note.startswith(WARNING)}:
            yield [f"In some folds, {one.cell.method} gave this warning: {note.removeprefix(WARNING)}"]


def _settings(cells: Sequence[Cell]) -> Iterator[Words]:
    """Name each setting that was changed, with all its values and the methods that it was changed for."""
    swept, of_cells = swept_settings(cells), [dict(one.partition("=")[::2] for one in cell.variant) for cell in cells]
    keys = dict.fromkeys(
        key for own in of_cells for key in own if not key.startswith(OF_THE_DATA) or "validation" in key
    )
    for key in keys:
        methods = dict.fromkeys(cell.method for cell, own in zip(cells, of_cells, strict=True) if key in own)
        rows = [number for number, cell in enumerate(cells) if cell.method in methods]
        usual = swept.get(key, {})
        values = dict.fromkeys(of_cells[row].get(key) or _default_text(usual.get(row)) for row in rows)
        yield [f"For {_listed(methods)}, {key} {_values_text(list(values))}."]
    if cells:
        has_own = any("class" in node for cell in cells for node in cell.settings.values() if isinstance(node, dict))
        yield [f"{'Other settings' if keys or has_own else 'Settings'} were the defaults."]


def _default_text(value: object) -> str:
    return "the default" if pd.isna(value) else str(value).removesuffix(".0")


def _values_text(values: list[str]) -> str:
    if len(values) > 1:
        return f"took {len(values)} values in separate runs: {some(values, MAX_VALUES)}"
    return f"was {values[0]}"


def _epochs(cell: Cell) -> int | None:
    nodes = (cell.settings.get(group) or {} for group in ("method", "classifier"))
    trainers = [node["trainer"] for node in nodes if "trainer" in node and node.get("image_network", True)]
    return trainers[0].get("max_epochs") if trainers else None


def _statistics(findings: Findings, verdicts: Verdicts) -> Iterator[Words]:
    metrics = _listed(METRIC_NAMES[one.headline] for one in findings.complete)
    units = _listed(map(_unit, findings.complete)).replace(" and ", " or ")
    yield [
        f"The main score was {metrics}. Its 95% confidence intervals allow for the variance over {units}, and for that "
        "between the trained models."
    ]
    if verdicts.given:
        yield [
            "Each method that used unlabelled data was compared with the same method without them, on the same folds "
            "and labels, by a two-sided paired t-test with Holm's correction",
            papers.HOLM,
            " within each dataset, classifier, number of labels and metric.",
        ]
    if any(answer.n_cells > 1 for answer in findings.answers):
        yield [
            "The best configuration was picked by its test score, and its expected score was corrected for that by a "
            "first-order approximation to a bootstrap",
            papers.BOOTSTRAP,
            ".",
        ]


def _unit(assessment: Assessment) -> str:
    if assessment.cell.design == "sites":
        return "sites"
    return "subjects" if assessment.held_out.subjects.max() + 1 < assessment.n_cases else "cases"


def _software(assessments: Sequence[Assessment]) -> Iterator[Words]:
    def version(package: str) -> str:
        return _listed(one.cell.versions.get(package, "") for one in assessments)

    has_networks = any(record.device for one in assessments for record in one.result.records)
    torch = f" and PyTorch {version('torch')}" if has_networks else ""
    seeds = _listed(sorted(one.cell.seed for one in assessments))
    yield [
        f"We used fewlabel {version('fewlabel')} with scikit-learn {version('scikit-learn')}",
        papers.SCIKIT_LEARN,
        f"{torch}, and the random seed{'s' if ' ' in seeds else ''} {seeds}.",
    ]
