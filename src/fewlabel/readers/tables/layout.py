"""Finding the table among a file's rows: below titles, around empty rows and columns, above totals and remarks."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.core.checks import some
from fewlabel.core.errors import InputError
from fewlabel.data.spelling import NUMBER_GAPS
from fewlabel.readers.tables.margins import count_extra_headers, is_remark, rows_aside
from fewlabel.readers.tables.numbers import looks_numeric
from fewlabel.readers.tables.raw import RawTable, distinct_names, name_key
from fewlabel.readers.tables.transposed import ask_if_transposed, transposed

Row = tuple[int, list[str]]  # its number in the file, and its cells
HEAD_ROWS = 100
CHUNK_CELLS = 500_000


def to_cells(rows: Iterable[Row], width: int) -> pd.DataFrame:
    """Return the rows as stripped text, cut or padded to `width`. Few are held as Python's strings at a time."""
    rows, padding = iter(rows), [""] * width
    numbers: list[int] = []
    chunks = []
    while chunk := list(itertools.islice(rows, CHUNK_CELLS // width + 1)):
        numbers += [number for number, _ in chunk]
        by_column = zip(
            *(cells if len(cells) == width else (cells + padding)[:width] for _, cells in chunk), strict=True
        )
        texts = pa.array(list(itertools.chain.from_iterable(by_column)), pa.large_string())
        chunks.append((pc.utf8_trim_whitespace(texts), len(chunk)))
    columns = {
        position: pd.arrays.ArrowStringArray(pa.concat_arrays([texts.slice(position * n, n) for texts, n in chunks]))
        for position in range(width if chunks else 0)
    }
    return pd.DataFrame(columns, index=numbers, copy=False)


def find_table(rows: Iterable[Row], source: str, names: Sequence[str], transpose: bool | None = None) -> RawTable:
    """`names` are columns that the table should have. Unless `transpose` says which way it lies, a doubt is raised."""
    empty: list[int] = []
    filled = _filled(rows, empty)
    head = list(itertools.islice(filled, HEAD_ROWS))
    if not head:
        raise InputError(f"{source} is empty.")
    keys = {name_key(name) for name in names if not looks_numeric(name)}
    start = _first_row(head, set() if transpose else keys)
    notes = [f"Skipped the rows above row {head[start][0]}, where the table starts."] if start else []
    (number, header), below = head[start], [cells for _, cells in head[start + 1 :]]
    header = [cell.strip() for cell in header]
    if _lacks_a_name_for_row_names(header, below):
        header.insert(0, "")
    has_header = bool(transpose) or _is_header(header, below, keys)
    by_rows = has_header and not transpose and not any(_is_a_named_row(cells, keys) for cells in below[:3])
    n_extra = count_extra_headers(below) if by_rows else 0
    if extra := [number for number, _ in head[start + 1 :][:n_extra]]:
        notes.append(f"Left out as more header rows: row {some(extra)}.")

    width = _extent(header) if has_header else max(map(_extent, [header, *below]))
    body = itertools.chain(head[start + has_header + n_extra :], filled)
    remarks: list[int] = []
    cells = to_cells(_of_width(body, width, remarks, source, number), width)
    aside = sorted(remarks + rows_aside(cells, header[:width] if has_header else None))
    if aside:
        notes.append(f"Left out as remarks, totals or repeated headers: row {some(aside)}.")
        cells = cells.drop(index=aside, errors="ignore")
    if cells.empty:
        raise InputError(f"{source} has a header and no rows.")
    if transpose:
        return transposed(header[:width], cells, source, notes)
    if transpose is None:
        ask_if_transposed(header[:width], cells, source, keys)

    top = max([number - (not has_header), *extra])
    if has_header:
        used = [position for position in range(width) if header[position] or (cells[position] != "").any()]
        cells = cells if len(used) == width else cells[used]
        cells.columns = distinct_names((header[position] for position in used), source)
    else:
        cells.columns = list(map(str, range(width)))
        notes.append("No header: columns are numbered from 0.")
    between = [number for number in empty if top < number < cells.index[-1]]
    return RawTable(source, cells, has_header, notes=notes, top=top, empty_rows=between)


def _filled(rows: Iterable[Row], empty: list[int]) -> Iterator[Row]:
    """Pass over rows that hold nothing, or only rule a line. A - is a value in a file that also has a +."""
    rows = iter(rows)
    head = list(itertools.islice(rows, HEAD_ROWS))
    rule = "" if any("+" in cells for _, cells in head) else "-–—"
    for number, cells in itertools.chain(head, rows):
        if any(cell.strip().strip(rule) for cell in cells):
            yield number, cells
        elif cells:
            empty.append(number)


def _of_width(rows: Iterable[Row], width: int, remarks: list[int], source: str, first: int) -> Iterator[Row]:
    for number, cells in rows:
        if len(cells) < width and (cells[0].startswith("#") or is_remark(cells)):
            remarks.append(number)
        elif len(cells) < width or (len(cells) > width and _extent(cells) > width):
            raise InputError(
                f"{source}, row {number} has {_extent(cells) if len(cells) > width else len(cells)} cells, and row "
                f"{first} has {width}. Give every column a name and every row a cell, if only an empty one, in each "
                "column, and put quotes around cells that hold the separator."
            )
        else:
            yield number, cells


def _extent(cells: list[str]) -> int:
    return next((position for position in range(len(cells), 0, -1) if cells[position - 1].strip()), 0)


def _count(cells: list[str]) -> int:
    return sum(map(bool, map(str.strip, cells)))


def _first_row(head: list[Row], keys: set[str]) -> int:
    """Return the position of the header, or of the first row of data. A title has few cells, or starts with #."""
    rows = [cells for _, cells in head]
    counts = list(map(_count, rows))
    usual = Counter(counts[len(rows) // 2 :]).most_common(1)[0][0]
    wide = [i for i, count in enumerate(counts) if 2 * count > usual and count >= min(2, usual)]
    matches = {i: len(keys & set(map(name_key, rows[i]))) for i in wide}
    matches = {i: count for i, count in matches.items() if count and not _is_a_named_row(rows[i], keys)}
    if matches:
        return max(matches, key=lambda i: (matches[i], not rows[i][0].startswith("#")))
    length = Counter(map(len, rows)).most_common(1)[0][0]
    whole = [i for i in wide if len(rows[i]) >= length - 1 and not rows[i][0].startswith("# ")] or wide
    plain = next((i for i in whole if not rows[i][0].startswith("#")), whole[0])
    return plain if plain == whole[0] or _is_header(rows[plain], rows[plain + 1 :], keys) else whole[0]


def _is_a_named_row(cells: list[str], keys: set[str]) -> bool:
    """Tell whether an expected name starts a row of values, as it does where the cases are columns."""
    values = [cell for cell in cells[1:] if cell.strip()] if name_key(cells[0]) in keys else []
    are_numbers = sum(map(looks_numeric, values)) > len(values) / 2 and any("." in cell for cell in values)
    return len(values) > 1 and (len(set(values)) <= len(values) / 2 or are_numbers)


def _lacks_a_name_for_row_names(header: list[str], below: list[list[str]]) -> bool:
    """R's write.table starts each row with its name, and leaves the header one cell short."""
    return (
        all(len(cells) == len(header) + 1 for cells in below)
        and any(cells[-1].strip() for cells in below)
        and len({cells[0] for cells in below}) == len(below)
        and not any(re.fullmatch(r"-?\d*[.,]\d\d+", cells[0]) for cells in below)
    )


def _is_header(first: list[str], below: list[list[str]], keys: set[str]) -> bool:
    if keys & set(map(name_key, first)):
        return True
    named = [cell for cell in first if cell]
    if len(named) > 2 and np.array_equal(named, np.arange(len(named)).astype(str)):  # as pandas writes an array
        return True
    recurs = False
    for position, cell in enumerate(first):
        if looks_numeric(cell):
            recurs = True
            continue
        values = [row[position].strip() for row in below if len(row) > position]
        values = [value for value in values if value.casefold() not in NUMBER_GAPS]
        if cell.casefold() not in NUMBER_GAPS and values and all(map(looks_numeric, values)):
            return True
        recurs |= cell in values
    return not recurs
