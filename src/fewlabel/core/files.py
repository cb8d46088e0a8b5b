"""Writing files safely."""

import re
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

PAUSES = (0.05, 0.2, 1.0)  # seconds


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` in one step if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        yield draft
        for pause in PAUSES if sys.platform == "win32" else ():
            with suppress(PermissionError):  # Windows cannot replace a file while another process reads it
                draft.replace(path)
                return
            time.sleep(pause)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_text(value: object) -> object:
    r"""Put an apostrophe before text that a spreadsheet would run as a formula. Signed numbers are left alone.

    A lone carriage return becomes a newline, since Python's CSV writer would leave it unquoted, to end the row.

    >>> [as_text(cell) for cell in ("=1+1", "-1", "-x", 2.5, "a\rb")]
    ["'=1+1", '-1', "'-x", 2.5, 'a\nb']
    """
    if not isinstance(value, str):
        return value
    text = re.sub(r"\r(?!\n)", "\n", value) if "\r" in value else value
    if not text.lstrip().startswith(("=", "+", "-", "@")):
        return text
    is_number = text[0] in "+-" and text[1:].replace(".", "", 1).isdecimal()
    return text if is_number else f"'{text}"


def csv_bytes(frame: "pd.DataFrame") -> bytes:
    """Return a table as UTF-8, with no cell that runs as a formula."""
    import numpy as np
    import pandas as pd

    # All the text at once, and joined by position: a wide table has too many columns to take in turn.
    is_text = frame.dtypes.map(lambda dtype: dtype.kind not in "biuf").to_numpy(dtype=bool)
    numbered = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
    texts = numbered.loc[:, is_text]
    safe = pd.DataFrame(np.frompyfunc(as_text, 1, 1)(texts.to_numpy(dtype=object)), columns=texts.columns, dtype=object)
    joined = pd.concat([numbered.loc[:, ~is_text], safe], axis=1).sort_index(axis=1)
    return joined.set_axis(list(map(as_text, frame.columns)), axis=1).to_csv(index=False, lineterminator="\n").encode()
