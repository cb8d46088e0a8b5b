"""What a column's name hints at. A hint supports what the values show, and seldom decides alone."""

import re

from fewlabel.readers.tables.raw import name_key

_ID = re.compile(r"(.*[_.-])?(id|uid|uuid|mrn|barcode|accession)|id_.*|index|row|row_?(no|num|number)|unnamed:?_\d+|#")
_PERSONS = {"patient", "case", "subject", "participant", "donor", "person", "individual", "animal", "mouse", "record"}
_NUMBERING = {"number", "num", "no", "nr", "code", "index", "instance"}
_NAMING = _NUMBERING | {"id", "uuid", "name", "barcode", "identifier"}
_DATES = {"date", "datum", "fecha", "dob", "timestamp", "datetime"}


def _words(column: str) -> list[str]:
    """
    >>> _words("cases.PatientID_2")
    ['cases', 'patient', 'id', '2']
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).casefold())


def names_ids(column: str) -> bool:
    return bool(_ID.fullmatch(name_key(column)) or re.search(r"[a-z](ID|Id)$", column) or names_subject_ids(column))


def names_subjects(column: str) -> bool:
    """Tell whether it is a word for a subject, alone or before a word such as `id`. `patient_age` is not."""
    words = _words(column)
    return names_subject_ids(column) or (bool(words) and words[-1] in _PERSONS)


def names_subject_ids(column: str) -> bool:
    words = _words(column)
    joined = bool(words) and words[-1] in {f"{person}id" for person in _PERSONS}
    return joined or (len(words) > 1 and words[-2] in _PERSONS and words[-1] in _NAMING)


def names_a_numbering(column: str) -> bool:
    return bool(_NUMBERING & set(_words(column)[-1:]))


def names_dates(column: str) -> bool:
    return bool(_DATES & set(_words(column)))
