"""Finding the column of a table that names the bags, and the bag that each of its rows names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from fewlabel.core.errors import InputError, Question
from fewlabel.core.wording import some
from fewlabel.data.grouping import grouped_by
from fewlabel.readers.bags.bag_files import FEATURE_SUFFIXES, IMAGE_SUFFIXES
from fewlabel.readers.tables.raw import RawTable, name_key

# Only known endings are removed, because ids hold dots too.
_ENDINGS = re.compile(
    r"(\.(svs|ndpi|mrxs|scn|vms|bif|czi|isyntax|qptiff|ome\.tiff?)"
    f"|{'|'.join(map(re.escape, FEATURE_SUFFIXES + IMAGE_SUFFIXES))})+$"
)
_NAMES_FILES = re.compile(r"(slide|bag|file|image|wsi)[_.]?(id|name|path)?")
_NAMES_SOMETHING = re.compile(r"id$|name|slide|bag|file|image|sample|specimen|case|patient|subject")


class NoIdColumn(InputError):
    """No column of a table names any bag."""


def slide_key(name: str) -> str:
    """Return what a bag's id and the name of its slide or file have in common.

    >>> slide_key("TCGA-01.AB12.svs")
    'tcga-01.ab12'
    """
    return _ENDINGS.sub("", _whole_key(name))


def id_keys(ids: Iterable[str]) -> list[str]:
    """Return each id's `slide_key`. Files that differ only in their endings keep those.

    >>> id_keys(["a.png", "A.bmp", "b.png"])
    ['a.png', 'a.bmp', 'b']
    """
    whole = list(map(_whole_key, ids))
    counts = Counter(map(slide_key, set(whole)))
    return [name if counts[slide_key(name)] > 1 else slide_key(name) for name in whole]


def _whole_key(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold().replace("\\", "/")


def _key_among(cell: str, keys: set[str]) -> str:
    r"""Return the longest end of a path that is one of the keys, or else the cell's own key.

    >>> _key_among(r"d:\cells\cat\1.png", {"cat/1", "dog/1"}), _key_among("12/2020", {"2020"})
    ('cat/1', '12/2020')
    """
    whole = _whole_key(cell)
    parts = whole.split("/") if re.search(r"[^\W\d]", whole) else [whole]
    ends = ("/".join(parts[start:]) for start in range(max(len(parts) - 1, 1)))  # a bare name is for `_loose_key`
    spellings = (spelling for end in ends for spelling in (end, _ENDINGS.sub("", end)))
    return next(filter(keys.__contains__, spellings), slide_key(cell))


def _loose_key(key: str) -> str:
    r"""Return what is left of an id without its folder, and after a spreadsheet has taken it for a number.

    >>> [_loose_key(key) for key in ("007", "701.0", "1.10", r"d:\slides\a1", "12/2020")]
    ['7', '701', '1.10', 'a1', '12/2020']
    """
    name = re.sub(r"^.*[^\W\d].*[/\\]|^\.*[/\\]", "", key.rstrip("/\\"))
    return number[1] if (number := re.fullmatch(r"0*(\d+)([.,]0+)?", name)) else name


def resolve(written: Iterable[str], ids: Iterable[str]) -> list[str]:
    """Return the key of the id that each cell names, or else the cell's own key.

    Another spelling counts only where it leaves one id for one cell.

    >>> resolve(["7.0", "8", "08", "9"], ["007", "8", "09", "009"])
    ['007', '8', '08', '9']
    """
    keys = set(id_keys(ids))
    cells = [_key_among(cell, keys) for cell in written]
    spare_ids = grouped_by(_loose_key, keys.difference(cells))
    spare_cells = grouped_by(_loose_key, set(cells) - keys)
    respelled = {
        forms[0]: spare_ids[loose][0]
        for loose, forms in spare_cells.items()
        if len(forms) == len(spare_ids[loose]) == 1
    }
    return [respelled.get(cell, cell) for cell in cells]


def links(raw: RawTable, column: str, ids: Sequence[str]) -> set[tuple[int, str]]:
    """Return the rows in which a column names an id, each with that id's key."""
    keys = set(id_keys(ids))
    return {(row, key) for row, key in enumerate(resolve(raw.text(column), ids)) if key in keys}


def remembered_ids(raw: RawTable, name: str | None, ids: Sequence[str]) -> str | None:
    """Return the column that has the name of another table's ids, if it names any of these."""
    column = raw.find(name)
    return column if column and links(raw, column, ids) else None


def id_column(raw: RawTable, ids: Sequence[str], label_at: str, noun: str) -> str:
    """Return the column that names the ids. Ask if several could, as columns of small numbers can."""
    linked = {column: links(raw, column, ids) for column in raw.cells.columns if column != label_at}
    counts = {column: len({key for _, key in pairs}) for column, pairs in linked.items() if pairs}
    if not counts:
        raise NoIdColumn(
            f"No column of {raw.source} names the {noun}, whose ids are {some(ids, 3)}. Its first row is: "
            f"{some(cell for column in raw.cells.columns for cell in raw.text(column)[:1])}."
        )
    most = max(counts.values())
    for_files = {column for column in counts if _NAMES_FILES.fullmatch(name_key(column))}
    rivals: list[str] = []  # the columns that each link rows to ids in a way of their own, the best first
    for column in sorted(counts, key=lambda column: (-counts[column], column not in for_files, _is_unnamed(column))):
        if any(linked[column] <= linked[rival] for rival in rivals):
            continue
        matches_few_often = counts[column] < min(most, len(linked[column]))
        is_measurement = matches_few_often and not _NAMES_SOMETHING.search(name_key(column))
        is_row_number = bool(rivals) and _is_unnamed(column) and len(linked[rivals[0]]) == len(raw.cells)
        if column in for_files or (2 * counts[column] >= most and not is_measurement and not is_row_number):
            rivals.append(column)
    named = [column for column in rivals if column in for_files]
    if len(rivals) == 1 or (len(named) == 1 and 2 * counts[named[0]] >= most):
        return (named or rivals)[0]
    raise Question(
        f"Several columns of {raw.source} could name the {noun}, whose ids are {some(ids, 3)}, and each would give "
        f"them other rows: {some(f'{column!r} names {counts[column]}' for column in rivals)}. Which one does?",
        {f"If {column!r} does": {"id": column} for column in rivals},
    )


def _is_unnamed(column: str) -> bool:
    return column.lower().startswith("unnamed")
