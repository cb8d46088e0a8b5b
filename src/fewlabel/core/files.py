"""Writing files safely."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` in one step if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_text(value: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Signed numbers are left alone.

    >>> [as_text(cell) for cell in ("=1+1", "-1", "-x", 2.5)]
    ["'=1+1", '-1', "'-x", 2.5]
    """
    if not isinstance(value, str) or not value.lstrip().startswith(("=", "+", "-", "@")):
        return value
    is_number = value[0] in "+-" and value[1:].replace(".", "", 1).isdecimal()
    return value if is_number else f"'{value}"


def csv_bytes(frame: "pd.DataFrame") -> bytes:
    """Return a table as UTF-8, with no cell that runs as a formula."""
    safe = frame.rename(columns=as_text)
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].map(as_text)
    return safe.to_csv(index=False, lineterminator="\n").encode()
