"""Reading numbers as people write them, and refusing to guess where they are ambiguous."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel.checks import check_choice
from fewlabel.data.grid import TEXT, Grid
from fewlabel.errors import InputError

MISSING = frozenset(["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "?", "-", "--", "–", "—", "."])

_SPACES = "[ '’\u00a0\u202f]"


def _style(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}(({thousands}|{_SPACES})\d{{3}})+)"
    return rf"[+-]?({whole}({decimal}\d*)?|{decimal}\d+)([eE][+-]?\d+)?"


STYLES = {".": _style(r"\.", ","), ",": _style(",", r"\.")}  # by decimal mark
_ANY = f"{STYLES['.']}|{STYLES[',']}"
_PLAIN = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_DOT_OR_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}([eE].*)?")
_UNIT = r"^[$€£¥] ?|^([+-])[$€£¥]| ?[%€$£]$| [^\d\s][^\s]{0,7}$"


def looks_numeric(text: str) -> bool:
    return re.fullmatch(_ANY, text.replace("−", "-")) is not None


class NumberReader:
    """Reads a grid's columns as numbers. What one column shows of the decimal mark settles it for the others.

    `decimal` is the mark to assume where the file shows none.
    """

    def __init__(self, grid: Grid, decimal: str | None = None, missing: Sequence[object] | None = None) -> None:
        check_choice("dataset.decimal", decimal, (None, *STYLES))
        self.grid, self.decimal = grid, decimal
        self.missing = MISSING | {str(word).casefold() for word in missing or []}

    def read(self, column: str, required: bool = False) -> np.ndarray | None:
        """Return the column as floats with NaN for gaps, or None if it is mostly text and not `required`."""
        cells = self.grid.cells[column]
        values = cells.to_numpy(dtype=float, na_value=np.nan) if cells.dtype != TEXT else self._parse(column, required)
        if values is not None and np.isinf(values).any():
            where = self.grid.place(column, int(np.isinf(values).argmax()))
            raise InputError(f"{where} is infinite. Correct the cell or empty it.")
        return values

    def _parse(self, column: str, required: bool) -> np.ndarray | None:
        if (values := self._parse_plain(column)) is not None:
            return values
        cells = self._bare(column)
        numeric = cells.str.fullmatch(_ANY).fillna(False).to_numpy(dtype=bool)
        stray = cells.notna().to_numpy() & ~numeric
        if stray.sum() > numeric.sum() and not required:
            return None
        if stray.any():
            word = self.grid.text(column)[stray.argmax()]
            others = f", like {stray.sum() - 1} more of its cells" if stray.sum() > 1 else ""
            advice = (
                f", list it in dataset.missing, or read the column as categories with dataset.categorical=[{column}]"
            )
            raise InputError(
                f"{self.grid.place(column, int(stray.argmax()))} holds {word!r} in a column of numbers{others}. "
                f"Correct or empty the cell{'' if required else advice}."
            )
        mark = self._mark(column, cells)
        plain = cells.str.replace(f"{_SPACES}|{',' if mark == '.' else '[.]'}", "", regex=True).str.replace(",", ".")
        return plain.astype("float64[pyarrow]").to_numpy(dtype=float, na_value=np.nan)

    def _parse_plain(self, column: str) -> np.ndarray | None:
        """Read a column as programs write it, without the cost of the general case, which wide tables would feel."""
        texts = ["nan" if text.lower() in self.missing else text for text in self.grid.text(column)]
        if not all(text == "nan" or _PLAIN.fullmatch(text) for text in texts):
            return None
        dotted = [text for text in texts if "." in text]
        return None if dotted and all(map(_DOT_OR_THOUSANDS.fullmatch, dotted)) else np.array(texts, dtype=float)

    def _bare(self, column: str) -> pd.Series:
        """Return the cells with gaps as NA, and without a unit or currency that all of them have."""
        cells = self.grid.cells[column]
        cells = cells.mask(cells.str.lower().isin(self.missing)).str.replace("−", "-")
        present = cells.dropna()
        if len(present) and not looks_numeric(present.iloc[0]) and (unit := re.search(_UNIT, present.iloc[0])):
            mark = unit[0].strip(" +-")
            bare = cells.str.replace(mark, "", regex=False).str.strip()
            if present.str.contains(mark, regex=False).all() and bare.str.fullmatch(_ANY).mean() > 0.5:
                return bare
        return cells

    def _mark(self, column: str, cells: pd.Series) -> str:
        fits = {mark: cells.str.fullmatch(style).fillna(True).to_numpy(dtype=bool) for mark, style in STYLES.items()}
        possible = [mark for mark, fit in fits.items() if fit.all()]
        if not possible:
            mark = max(fits, key=lambda mark: fits[mark].sum())
            row = int(fits[mark].argmin())
            raise InputError(
                f"{self.grid.place(column, row)} holds {cells.iloc[row]!r}, but the column's decimal mark is {mark!r}. "
                "Correct the cell."
            )
        if len(possible) == 1 or not cells.str.contains("[.,]").any():
            return possible[0]
        if len(self._marks_shown) == 1:
            return next(iter(self._marks_shown))
        if self.decimal:
            return self.decimal
        commas = cells.str.contains(",", regex=False).fillna(False).to_numpy(dtype=bool)
        if not commas.any():
            return "."
        raise InputError(
            f"{self.grid.place(column, int(commas.argmax()))} holds {cells.iloc[commas.argmax()]!r}, whose comma may "
            "mark decimals or thousands. Say which with dataset.decimal=, or dataset.decimal=."
        )

    @cached_property
    def _marks_shown(self) -> set[str]:
        shown = set()
        for column in self.grid.cells.select_dtypes(exclude="number"):
            cells = self._bare(column).dropna()
            fitting = [mark for mark, style in STYLES.items() if cells.str.fullmatch(style).all()]
            shown |= set(fitting) if len(fitting) == 1 else set()
        return shown
