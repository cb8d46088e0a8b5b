"""Finding the cells that a user names, and those that each can be tested against."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.wording import some, suggestion
from fewlabel.records.cell_columns import swept_settings
from fewlabel.records.schema import Cell, CellResult

SHORTEST_ID = 6


class Selection:
    """The cells that have every word of a name, such as `poisson`, `supervised + svm` or `ssmilvae method.alpha=30`."""

    def __init__(self, results: Sequence[CellResult], name: str) -> None:
        swept = swept_settings([result.cell for result in results]).to_dict("index")
        known = [_words_of(result.cell, swept[number]) for number, result in enumerate(results)]
        everything = set().union(*known)
        words = {name} if name in everything else set(re.findall(r"(?:[^\s()+]|(?<=\de)\+)+", name)) or {name}
        self.results = [result for result, own in zip(results, known, strict=True) if words <= own]
        names_a_budget = any(word.startswith(("labels=", "protocol.labels=")) for word in words)
        self.fixes_budget = names_a_budget or any(words & _ids_of(result.cell) for result in self.results)
        if not self.results:
            unknown, methods = sorted(words - everything), sorted({result.cell.method for result in results})
            cause = f"none has {unknown[0]!r}.{suggestion(unknown[0], everything)}" if unknown else "none has all that."
            raise InputError(
                f"No configuration fits {name!r}: {cause} The methods are {some(methods, 20)}. Narrow one down by a "
                "classifier or a setting, as in 'supervised+svm_rbf labels=50', or give a cell_id."
            )


def rivals_of(result: CellResult, others: Sequence[CellResult], across_budgets: bool) -> list[CellResult]:
    """Return those of `others` that were tested on the same folds and are most like `result`."""
    cell, others = result.cell, [other for other in others if other is not result]
    rivals = [other for other in others if other.cell.pairing == cell.pairing]
    if across_budgets and not rivals:
        rivals = [other for other in others if _tested_alike(result, other)]
    likenesses: list[Callable[[Cell], bool]] = [
        lambda other: other.method == cell.method,
        lambda other: other.classifier == cell.classifier or not (other.classifier and cell.classifier),
        lambda other: not (other.classifier and cell.classifier) or _shared_parts(other) == _shared_parts(cell),
        lambda other: (other.method, other.variant) == (cell.method, cell.variant),
    ]
    for is_alike in likenesses:
        rivals = [rival for rival in rivals if is_alike(rival.cell)] or rivals
    return rivals


def _words_of(cell: Cell, swept: dict[str, object]) -> set[str]:
    named = {"dataset": cell.dataset, "method": cell.method, "classifier": cell.classifier, "cell_id": cell.cell_id}
    budgets = [cell.labels] if cell.labels else ["null", "all", cell.n_labels]
    settings = {*cell.variant, *(f"{key}={value}".removesuffix(".0") for key, value in swept.items())}
    settings |= {f"protocol.labels={budget}" for budget in budgets} | {f"{k}={v}" for k, v in named.items()}
    short = {re.sub(r"^[^=]*\.", "", setting) for setting in settings}
    return {*named.values(), *_ids_of(cell), *settings, *short} - {""}


def _shared_parts(cell: Cell) -> set[str]:
    """Return the settings of the parts that two different methods can have in common."""
    return {setting for setting in cell.variant if setting.startswith(("classifier.", "embedding"))}


def _ids_of(cell: Cell) -> set[str]:
    return {cell.cell_id[:length] for length in range(SHORTEST_ID, len(cell.cell_id) + 1)}


def _tested_alike(first: CellResult, second: CellResult) -> bool:
    """Whether two cells differ at most in which training labels they were given."""
    data = [(r.cell.data_fingerprint, r.cell.seed, r.cell.folds, r.cell.design) for r in (first, second)]
    theirs = {(record.repeat, record.fold): record.ids for record in second.records}
    return data[0] == data[1] and all(
        np.array_equal(record.ids, theirs.get((record.repeat, record.fold), record.ids)) for record in first.records
    )
