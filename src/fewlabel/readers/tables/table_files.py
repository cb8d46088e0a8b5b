"""Reading CSV, TSV, spreadsheets, Parquet, ARFF and the files of Stata, SPSS and SAS into a RawTable."""

import codecs
import csv
import io
import itertools
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Phrase, Setting, Settings
from fewlabel.core.wording import some
from fewlabel.data.schema import Schema
from fewlabel.readers.columns.free_text import is_prose
from fewlabel.readers.tables.arff import read_arff
from fewlabel.readers.tables.layout import HEAD_ROWS, Row, find_table
from fewlabel.readers.tables.raw import RawTable, name_key
from fewlabel.readers.tables.workbooks import read_workbook

MAX_BYTES = 2 * 2**30
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
SNIFFED_CHARACTERS = 20_000
NO_SEPARATOR = "\x1f"
PYREADSTAT = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".por": "por", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
_SAVE_AS = "Save its table as CSV, xlsx or Parquet."
_BY_READ_BAGS = Message(Phrase("with dataset=bags.", "by read_bags."))
NOT_TABLES = {
    ".svs .ndpi .mrxs .scn .tif .tiff": "is a slide or image. Cut it into patches or extract its features (CLAM and "
    "TRIDENT do), and give their folder " + Message(Phrase("with dataset=bags.", "to read_bags.")),
    ".tar .tar.gz .tgz .tar.xz .7z": "is an archive. Unpack it, and give the file or folder inside.",
    ".h5 .hdf5 .pt .npy .mat": "holds arrays, not a table. Bags in such files are read " + _BY_READ_BAGS,
    ".pkl .pickle .joblib": f"is a pickle, which can run code when read. {_SAVE_AS}",
    ".names .info": "describes a data set in words. Give the data file that it describes.",
    ".h5ad": f"is an AnnData file, which is not read. {_SAVE_AS}",
    ".rds .rda .rdata": f"is an R data file, which is not read. {_SAVE_AS}",
    ".json .jsonl .ndjson": f"is a JSON file, which is not read. {_SAVE_AS}",
    ".feather .arrow": f"is an Arrow (Feather) file, which is not read. {_SAVE_AS}",
    ".sqlite .sqlite3 .db .mdb .accdb": f"is a database, which is not read. {_SAVE_AS}",
    ".pdf .doc .docx .rtf .html .htm .xml": f"is a document, which is not read. {_SAVE_AS}",
}


def existing(path: object, setting: str) -> Path:
    """Return the path that the setting with this key gives, if there is such a file or folder."""
    if not path:
        raise InputError(
            "Set ", Setting(setting), " to where your data are, as in ", Settings({setting: "cases.csv"}), "."
        )
    found = Path(str(path)).expanduser()
    if not found.exists():
        raise InputError(Setting(setting), f": there is no file or folder {found}.")
    return found


def stem(path: Path) -> str:
    """Return the name of a folder, or of a file without its endings, to name a dataset by."""
    return path.resolve().name if path.is_dir() else Path(re.sub(r"\.(gz|zip|bz2|xz)$", "", path.name)).stem


def read_raw(
    path: Path,
    names: Sequence[str] = (),
    sheet: str | None = None,
    transpose: bool | None = False,
    like: Schema | None = None,
) -> RawTable:
    """Read a table. `names` are columns that it should have, which helps to find its header and its sheet.

    With `transpose=None`, a table whose cases seem to be its columns raises a question. A model's new file is
    laid out `like` its training file.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a table. A folder of bags is read ", _BY_READ_BAGS)
    for endings, what in NOT_TABLES.items():
        if path.name.lower().endswith(tuple(endings.split())):
            raise InputError(f"{path} ", what)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_BYTES // 2**30} GiB for a table. Give a sample of its rows."
        )
    suffix = path.suffix.lower()
    if transpose and suffix in (".parquet", ".pq", ".arff", *PYREADSTAT):
        raise InputError(Setting("dataset.transpose"), f" is for text files and workbooks, and {path.name} is neither.")
    try:
        if suffix in (".parquet", ".pq"):
            return RawTable.from_frame(pd.read_parquet(path), path.name)
        if suffix in PYREADSTAT:
            return RawTable.from_frame(_read_with_value_labels(path, like), path.name)
        if suffix in SPREADSHEETS:
            return read_workbook(path, names, sheet, transpose, like)
        text = _read_text(path)
        if ".arff" in map(str.lower, path.suffixes[-2:]):
            return read_arff(text, path.name)
        return find_table(_rows(text, path, names), path.name, names, transpose, like)
    except (InputError, PermissionError):
        raise
    except Exception as error:  # each reader has errors of its own for a damaged file
        raise InputError(f"Cannot read {path} as a table: {error}") from error


def _read_with_value_labels(path: Path, like: Schema | None) -> pd.DataFrame:
    """Read a file of Stata, SPSS or SAS, with each code as its label.

    Where only some values have a label, those on the column's scale stay numbers, such as 0 for "none".
    """
    import pyreadstat

    frame, about = getattr(pyreadstat, f"read_{PYREADSTAT[path.suffix.lower()]}")(str(path))
    for name, labels in about.variable_value_labels.items():
        plain = frame[name][~frame[name].isin(labels)].dropna().tolist()
        if like and (column := like.columns.get(name)) and not column.is_text and column.low is not None:
            plain += [column.low, column.high]
        if plain and not isinstance(plain[0], str):
            low, high = min(plain) - 1, max(plain) + 1
            labels = {code: text for code, text in labels.items() if code != 0 and not low <= code <= high}
        frame[name] = frame[name].replace(labels)
    return frame


def _read_text(path: Path) -> str:
    from bs4.dammit import UnicodeDammit
    from pandas.io.common import get_handle

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if len(archive.namelist()) > 1:
                raise InputError(f"{path} is an archive of {some(archive.namelist())}. Unpack it, and give one file.")
    with get_handle(path, "rb", compression="infer", is_text=False) as opened:
        data = opened.handle.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} unpacks to over the limit of {MAX_BYTES // 2**30} GiB for a table.")
    if b"\0" in data and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        if path.suffix.lower() in (".csv", ".tsv", ".txt"):
            line = data.count(b"\n", 0, data.index(b"\0")) + 1
            raise InputError(f"{path} holds a NUL byte in line {line}, so it is damaged or is no text. {_SAVE_AS}")
        raise InputError(
            f"{path} is a binary file, and its format ({path.suffix or 'unknown'}) is not read. {_SAVE_AS}"
        )
    # A byte-order mark, or else the first that fits. A statistical guess can take short UTF-8 for Windows text.
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV (UTF-8) or xlsx.")
    return text.removesuffix("\x1a")


def _rows(text: str, path: Path, names: Sequence[str]) -> Iterator[Row]:
    """Yield the rows of a text file, whose separator and quotation mark are found from its head."""
    without_quoted = re.sub(r'(?:"[^"]*")+', '"x"', text[: 50 * SNIFFED_CHARACTERS])  # a quoted text may hold any mark
    head = itertools.islice(io.StringIO(without_quoted, None), HEAD_ROWS)
    lines = [line for line in head if line.strip()]
    n_sampled = max(3, SNIFFED_CHARACTERS // max(map(len, lines), default=1))
    sample = "".join(lines[-n_sampled:])  # from the end of the head, since titles and comments stand at its start
    separator = NO_SEPARATOR if _is_one_column(text, "".join(lines), names) else _separator(sample)
    single_quoted = '"' not in sample and re.search(rf"(?m)(^|[{separator}]) ?'[^'\t\n]*'([{separator}]|$)", sample)
    stream = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    # GDC's mark for a gap, '--, would open a quotation.
    quote = "'" if single_quoted and "'--" not in sample else '"'
    reader = csv.reader(stream, delimiter=separator, quotechar=quote, skipinitialspace=True)
    # Prose has a space after its commas, and most files have none after their separators.
    between_cells = re.escape(separator) + (
        "" if 2 * sample.count(f"{separator} ") > sample.count(separator) else "(?! )"
    )
    number = line = width = 0  # a cell may span lines, and rows are numbered as a spreadsheet shows them
    try:
        for cells in reader:
            if reader.line_num > line + 1 and _swallows_rows(cells, between_cells, width):
                raise csv.Error("a quotation mark is never closed")
            number += 1
            line = reader.line_num
            width = max(width, len(cells))
            yield number, cells
    except csv.Error as error:
        cause = str(error).replace("field larger than field limit", "a cell has more characters than the limit")
        raise InputError(f"{path.name}, row {number + 1}: {cause}.") from error


def _is_one_column(text: str, without_quoted: str, names: Sequence[str]) -> bool:
    """Tell a column of sentences under a short header, in which a space or a comma separates nothing."""
    header, *others = text[:SNIFFED_CHARACTERS].strip().splitlines()[:HEAD_ROWS] or [""]
    if not others or re.search(r"[,;\t|]", header):
        return False
    if list(map(name_key, names)) == [name_key(header.strip('"'))] and not re.search(r"\t", without_quoted):
        return not all(
            re.match(r'"x"[,;]|\d+[,;]', line) for line in without_quoted.splitlines()[1:]
        )  # as R's row names
    are_spaced = 2 * len(re.findall(r"[,;|] ", without_quoted)) >= len(re.findall(r"[,;\t|]", without_quoted))
    return are_spaced and not is_prose(pd.Series([header])) and is_prose(pd.Series(others))


def _separator(sample: str) -> str:
    marks = [mark for mark in ",;\t|" if mark in sample] or [" "]
    if not sample or marks == [","]:
        return ","
    from clevercsv import Sniffer

    dialect = Sniffer().sniff(sample, delimiters=marks)
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _swallows_rows(cells: list[str], between_cells: str, width: int) -> bool:
    """Tell whether a cell of several lines holds whole rows, as it does after a stray quotation mark."""
    later_lines = [line for cell in cells for line in cell.splitlines()[1:]]
    as_wide = [len(re.findall(between_cells, line)) == width - 1 for line in later_lines[:-1] or later_lines]
    return width > 1 and bool(as_wide) and all(as_wide) and (len(as_wide) > 1 or width > 3)
