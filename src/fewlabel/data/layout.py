"""Finding the table among a file's rows: below titles, around empty rows and columns, above totals and remarks."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import pandas as pd

from fewlabel.data.found_bags import some
from fewlabel.data.grid import TEXT, Grid, distinct_names, name_key
from fewlabel.data.numbers import MISSING, looks_numeric
from fewlabel.errors import InputError

Row = tuple[int, list[str]]  # its number in the file, and its cells
HEAD_ROWS = 100
CHUNK_CELLS = 500_000
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average", re.IGNORECASE)


def to_cells(rows: Sequence[Row], width: int) -> pd.DataFrame:
    frame = pd.DataFrame([cells[:width] for _, cells in rows], index=[number for number, _ in rows], dtype=TEXT)
    return frame.reindex(columns=range(width)).astype(TEXT).fillna("").apply(lambda column: column.str.strip())


def find_table(rows: Iterable[Row], source: str, names: Sequence[str]) -> Grid:
    filled = ((number, cells) for number, cells in rows if any(cell.strip().strip("-–—") for cell in cells))
    head = list(itertools.islice(filled, HEAD_ROWS))
    if not head:
        raise InputError(f"{source} is empty.")
    keys = {name_key(name) for name in names if not looks_numeric(name)}
    start = _first_row(head, keys)
    first = [cell.strip() for cell in head[start][1]]
    has_header = _is_header(first, [cells for _, cells in head[start + 1 :]], keys)
    notes = [f"Skipped the rows above row {head[start][0]}, where the table starts."] if start else []

    width = _extent(first) if has_header else max(_extent(cells) for _, cells in head[start:])
    body = itertools.chain(head[start + has_header :], filled)
    chunks, remarks = [], []
    while chunk := list(itertools.islice(body, CHUNK_CELLS // width + 1)):
        for number, cells in chunk:
            if len(cells) < width and _is_remark(cells):
                remarks.append(number)
            elif len(cells) < width or (len(cells) > width and _extent(cells) > width):
                raise InputError(
                    f"{source}, row {number} has {_extent(cells) if len(cells) > width else len(cells)} cells, and row "
                    f"{head[start][0]} has {width}. Give every column a name and every row a cell, if only an empty "
                    "one, in each column, and put quotes around cells that hold the separator."
                )
        chunks.append(to_cells(chunk, width))
    if not chunks:
        raise InputError(f"{source} has a header and no rows.")
    cells = pd.concat(chunks)
    aside = _rows_aside(cells, first[:width] if has_header else None, remarks)
    if aside:
        notes.append(f"Left out as remarks, totals or repeated headers: row {some(aside)}.")
    if len(aside) == len(cells):
        raise InputError(f"{source} has a header and no rows.")
    cells = cells.drop(index=aside)
    if not has_header:
        return Grid(source, cells.rename(columns=str), False, notes=[*notes, "No header: columns are numbered from 0."])
    used = [position for position in range(width) if first[position] or (cells[position] != "").any()]
    return Grid(source, cells[used].set_axis(distinct_names((first[i] for i in used), source), axis=1), notes=notes)


def _extent(cells: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell.strip()), default=0)


def _count(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_remark(cells: list[str]) -> bool:
    text = cells[0].strip()
    return text.startswith("#") or (_count(cells) == 1 and " " in text and not any(mark in text for mark in ";\t"))


def _first_row(head: list[Row], keys: set[str]) -> int:
    """Return the position of the header, or of the first row of data. A title has few cells."""
    usual = Counter(_count(cells) for _, cells in head[len(head) // 2 :]).most_common(1)[0][0]
    wide = [i for i, (_, cells) in enumerate(head) if 2 * _count(cells) > usual and _count(cells) >= min(2, usual)]
    matches = [len(keys & set(map(name_key, head[i][1]))) for i in wide]
    if any(matches):
        return wide[matches.index(max(matches))]
    length = Counter(len(cells) for _, cells in head).most_common(1)[0][0]
    return next((i for i in wide if len(head[i][1]) >= length - 1 and not head[i][1][0].startswith("# ")), wide[0])


def _is_header(first: list[str], below: list[list[str]], keys: set[str]) -> bool:
    if keys & set(map(name_key, first)):
        return True
    named = [cell for cell in first if cell]
    if len(named) > 2 and named == [str(position) for position in range(len(named))]:  # as pandas writes an array
        return True
    recurs = False
    for position, cell in enumerate(first):
        values = [row[position].strip() for row in below if len(row) > position]
        values = [value for value in values if value.casefold() not in MISSING]
        if cell.casefold() not in MISSING and not looks_numeric(cell) and values and all(map(looks_numeric, values)):
            return True
        recurs |= looks_numeric(cell) or cell in values
    return not recurs


def _rows_aside(cells: pd.DataFrame, header: list[str] | None, remarks: list[int]) -> list[int]:
    aside = set(remarks)
    if header is not None:
        again = cells[cells[len(header) - 1] == header[-1]]
        aside |= set(again.index[(again == header).all(axis=1)])
    for number, row in cells[:-10:-1].iterrows():
        text = [cell for cell in row if cell]
        if not (_SUMMARY.fullmatch(text[0]) or (len(row) > 2 and _is_remark(list(row))) or number in aside):
            break
        aside.add(number)
    return sorted(aside)
