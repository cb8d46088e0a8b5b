"""WEKA's ARFF. SciPy's reader refuses string attributes, in which ids are kept, and names beyond ASCII."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from fewlabel.core.errors import InputError
from fewlabel.readers.tables.layout import to_cells
from fewlabel.readers.tables.raw import RawTable, distinct_names

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_UNCOMMENTED = re.compile(rf"(?:{_QUOTED}|[^%])*")
_CELL = re.compile(rf"(?:^|,\s*|\t\s*) *({_QUOTED}|[^,\t]*?) *(?:\t\s*(?=,))?(?=[,\t]|$)")
_SPARSE_CELL = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]*)")
_WEIGHT = re.compile(r"\s*[,\t]\s*\{[\d.eE+-]+\}$")


@dataclass
class _Header:
    names: list[str] = field(default_factory=list)  # with those inside a relational attribute in its place
    nominal: set[str] = field(default_factory=set)
    unlisted: list[str] = field(default_factory=list)  # each attribute's value in a sparse row that does not list it
    relation: int | None = None  # the position of the relational attribute


def read_arff(text: str, source: str) -> RawTable:
    """Read a table. A relational attribute gives a row for each instance, with the bag's other values repeated."""
    lines = _lines(text)
    header = _read_header(lines)
    rows, weighted = [], False
    for number, line in lines:
        line, n_weights = _WEIGHT.subn("", line)
        weighted |= n_weights > 0
        place = f"{source}, row {number}"
        cells = _sparse_cells(line, header, place) if line.startswith("{") else _cells(line)
        for row in _instances(cells, header.relation, place):
            if len(row) != len(header.names):
                raise InputError(f"{place} has {len(row)} values for {len(header.names)} attributes.")
            rows.append((number, row))
    if not rows:
        raise InputError(f"{source} has no rows after an @data line.")
    table = to_cells(rows, len(header.names)).set_axis(distinct_names(header.names), axis=1)
    notes = ["The rows' weights are not used."] if weighted else []
    return RawTable(source, table, nominal=header.nominal, notes=notes)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.splitlines(), start=1):
        if line := (_UNCOMMENTED.match(line)[0] if "%" in line else line).strip():  # type: ignore[index]
            yield number, line


def _read_header(lines: Iterator[tuple[int, str]]) -> _Header:
    header, in_relation = _Header(), False
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if line.lower().startswith("@end"):
            in_relation = False
        if not (match := _ATTRIBUTE.match(line)):
            continue
        name, kind = _unquote(match[1]), match[2]
        if not in_relation and kind.startswith("{"):
            header.unlisted.append(_cells(kind.strip("{}"))[0])
            header.nominal.add(name)
        elif not in_relation:
            header.unlisted.append("0")
        if kind.lower().startswith("relational"):
            header.relation, in_relation = len(header.names), True
        else:
            header.names.append(name)
    return header


def _instances(cells: list[str], relation: int | None, place: str) -> list[list[str]]:
    if relation is None or relation >= len(cells):
        return [cells]
    if not cells[relation]:
        raise InputError(f"{place}: the bag {cells[0]} is empty.")
    instances = cells[relation].removesuffix(r"\n").split(r"\n")
    return [[*cells[:relation], *_cells(instance), *cells[relation + 1 :]] for instance in instances]


def _sparse_cells(line: str, header: _Header, place: str) -> list[str]:
    cells = list(header.unlisted)
    for position, cell in _SPARSE_CELL.findall(line):
        if int(position) >= len(cells):
            raise InputError(f"{place} has a value for attribute {position}, and the last is {len(cells) - 1}.")
        cells[int(position)] = _value(cell)
    return cells


def _cells(line: str) -> list[str]:
    return list(map(_value, _CELL.findall(line)))


def _value(cell: str) -> str:
    return "" if cell.strip() == "?" else _unquote(cell.strip())


def _unquote(text: str) -> str:
    return re.sub(r"\\(['\"%\\])", r"\1", text[1:-1]) if text[:1] in ("'", '"') else text
