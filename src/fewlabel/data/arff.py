"""WEKA's ARFF. SciPy's reader refuses string attributes, in which ids are kept, and names beyond ASCII."""

import re

from fewlabel.data.grid import Grid, distinct_names
from fewlabel.data.layout import to_cells
from fewlabel.errors import InputError

_VALUE = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_VALUE}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CELL = re.compile(rf"(?:^|,)\s*({_VALUE}|[^,]*)\s*(?=,|$)")


def read_arff(text: str, source: str) -> Grid:
    """Read a table. A relational attribute gives a row for each instance, with the bag's other values repeated."""
    lines = ((number, line.strip()) for number, line in enumerate(text.splitlines(), start=1))
    lines = ((number, line) for number, line in lines if line and not line.startswith("%"))
    names: list[str] = []
    nominal, start, end = set(), None, None
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if line.lower().startswith("@end"):
            end = len(names)
        elif (match := _ATTRIBUTE.match(line)) and match[2].lower().startswith("relational"):
            start = len(names)
        elif match:
            names.append(_unquote(match[1]))
            nominal |= {names[-1]} if match[2].startswith("{") and (start is None or end is not None) else set()
    rows = []
    for number, line in lines:
        if line.startswith("{"):
            raise InputError(f"{source} is sparse ARFF. Save it densely, with WEKA's SparseToNonSparse filter.")
        cells = _cells(line)
        if start is not None and start < len(cells):
            instances = re.split(r"\\n", cells[start].removesuffix(r"\n"))
            if not cells[start]:
                raise InputError(f"{source}, row {number}: the bag {cells[0]} is empty.")
            found = [[*cells[:start], *_cells(instance), *cells[start + 1 :]] for instance in instances]
        for row in [cells] if start is None or start >= len(cells) else found:
            if len(row) != len(names):
                raise InputError(f"{source}, row {number} has {len(row)} values for {len(names)} attributes.")
            rows.append((number, row))
    if not rows:
        raise InputError(f"{source} has no rows after an @data line.")
    return Grid(source, to_cells(rows, len(names)).set_axis(distinct_names(names, source), axis=1), nominal=nominal)


def _cells(line: str) -> list[str]:
    return ["" if cell.strip() == "?" else _unquote(cell.strip()) for cell in _CELL.findall(line)]


def _unquote(text: str) -> str:
    return re.sub(r"\\(['\"%\\])", r"\1", text[1:-1]) if text[:1] in ("'", '"') else text
