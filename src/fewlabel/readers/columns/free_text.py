"""Columns of free text: telling them from ids and categories, reading them, and finding their language."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.spelling import gap_keys, label_key
from fewlabel.data.schema import ENGLISH
from fewlabel.readers.options import Names
from fewlabel.readers.tables.raw import TEXT, RawTable

LEAST_WORDS = 4  # in the median cell of prose
MAX_CHARACTERS = 100_000  # of one text
SAMPLE, LEAST_CHARACTERS = 120, 25  # the texts whose language is found, and how long each must be
OTHER_SHARE = 0.3  # of those, from which a column is not English
MOST_BY_CHANCE = 2  # short English texts that are taken for another language
# Chinese, Japanese and Thai put no space between words, which have about two characters.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]{1,2}|[\u0e00-\u0e7f]{1,4}|(?<![\w/\\.-])[^\W\d_]+(?![\w/\\])")


def is_prose(cells: pd.Series) -> bool:
    """Tell whether the cells are phrases or sentences, and no names or codes.

    >>> [is_prose(pd.Series([cell])) for cell in ("No sign of a tumour.", "Ann Lee", "plate 1 well 3", "a/b/c/d.png")]
    [True, False, False, False]
    """
    sample = cells[:: len(cells) // 200 + 1]
    return bool(np.median([len(_WORD.findall(str(cell)[:500])) for cell in sample]) >= LEAST_WORDS)


def read_texts(raw: RawTable, name: str, missing: Names) -> pd.api.extensions.ExtensionArray:
    """Return a column's texts with one space between words. The usual marks, and those in `missing`, are gaps."""
    marks = gap_keys(missing)
    texts = [" ".join(text.split()) for text in raw.text(name)]
    if too_long := [row for row, text in enumerate(texts) if len(text) > MAX_CHARACTERS]:
        raise InputError(
            f"{raw.place(name, too_long[0])} has {len(texts[too_long[0]]):,} characters, and a text may have "
            f"{MAX_CHARACTERS:,}. Keep the part that matters."
        )
    return pd.array([None if len(text) < 50 and label_key(text) in marks else text for text in texts], dtype=TEXT)


def language_of(texts: pd.api.extensions.ExtensionArray) -> str:
    """Return the code of the texts' commonest other language, if enough of them are not English."""
    import py3langid

    long = [text[:300] for text in pd.Series(texts).dropna()[:: len(texts) // 1000 + 1] if _is_telling(text)]
    found = Counter(py3langid.classify(text.lower())[0] for text in long[:: len(long) // SAMPLE + 1])
    others = Counter({code: count for code, count in found.items() if code != ENGLISH})
    return others.most_common(1)[0][0] if others.total() > max(OTHER_SHARE * found.total(), MOST_BY_CHANCE) else ENGLISH


def _is_telling(text: str) -> bool:
    return len(text.encode(errors="replace")) >= LEAST_CHARACTERS
