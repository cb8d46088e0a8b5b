"""When two ways of writing a label or a category mean the same."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

YES = frozenset(["yes", "y", "true", "t", "1"])
NO = frozenset(["no", "n", "false", "f", "0"])

# What databases, R, pandas, GDC and TCGA write for an empty cell, in a column of any type.
GAPS = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "#null!", "<na>", "nan", "null", "?", "'--"]
    + [f"[{why}]" for why in ("not available", "not applicable", "not evaluated", "unknown", "discrepancy", "pending")]
)
# Among numbers these are gaps too. Among words they may be categories.
NUMBER_GAPS = GAPS | {"none", "unknown", "missing", "not reported", "not available", "-", "--", "–", "—", "."}
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = (
    r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    rf"|\d\d?[-/. ]*{_MONTH}[-/ ]?\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})([ t:].*)?"
)


def is_date(cell: object) -> bool:
    """Tell whether a cell is a date in a common form, with or without a time."""
    return isinstance(cell, str) and re.fullmatch(DATE, cell, re.IGNORECASE) is not None


def spell_dates(values: np.ndarray) -> bool:
    """Tell whether all the numbers are days written as 20240131."""
    year, month, day = values // 10_000, values // 100 % 100, values % 100
    return bool(((year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def exact_key(label: object) -> str:
    """Return a label without what never tells two apart: spacing, how accents are encoded, and a fraction of zero."""
    key = " ".join(unicodedata.normalize("NFKC", str(label)).split())
    whole, _, fraction = key.replace(",", ".").removeprefix("+").partition(".")
    return whole if whole.removeprefix("-").isdecimal() and not fraction.strip("0") else key


def label_key(label: object) -> str:
    """Return what two spellings of one label have in common, if letter case does not count.

    >>> [label_key(label) for label in (" Benign", "BENIGN", "1.0", "+1", "-1", "01")]
    ['benign', 'benign', '1', '1', '-1', '01']
    """
    return exact_key(label).casefold()


def gap_keys(missing: Iterable[object] | None) -> frozenset[str]:
    """Return the `label_key` of each mark for an empty cell: the usual ones, and the user's `missing`."""
    return GAPS | set(map(label_key, missing or []))


def loose_key(label: str) -> str:
    """Return what labels have in common that may be typing errors for each other. Signs count: HER2+ is not HER2-.

    >>> loose_key("Non-tumour.") == loose_key("non tumour"), loose_key("HER2-") == loose_key("HER2")
    (True, False)
    """
    key = label_key(label).strip(".,;:!?*'\" ")
    return re.sub(r"(?<=[^\W\d])[-_ ]+(?=\w)", "", key) or label


def case_matters(values: Iterable[str]) -> bool:
    """Tell whether some values differ only in letter case, and not as a word does when it is typed in several ways.

    >>> [case_matters(values) for values in (["AA", "Aa", "aa"], ["bad", "bAd", "bed"], ["No", "NO", "no", "yes"])]
    [True, True, False]
    """
    spellings = defaultdict(set)
    for value in filter(None, map(exact_key, values)):
        spellings[value.casefold()].add(value)
    for key, forms in spellings.items():
        usual = {key, key.upper()}
        if len(key) > 2 or key in NO:
            usual |= {key.capitalize(), key.title()}
        if len(forms) > 1 and (forms - usual or (len(spellings) == 1 and len(key) <= 2)):
            return True
    return False


def template(text: str) -> str:
    """Return what the members of a series of ids have in common.

    >>> template("P-007") == template("P-12")
    True
    """
    return re.sub(r"\d+", "0", text)
