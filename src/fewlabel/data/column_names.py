"""What a column's name hints at. A hint may raise a question, or support what the values show. It decides nothing."""

import re

_PERSON = "patient|case|subject|participant|donor|person|individual|animal|mouse|record"
_NUMBERING = "number|num|no|nr|code"
_ID = "id|uid|uuid|mrn|barcode|accession|identifier"
_DURATION = "time|days?|weeks?|wks?|months?|mos?|mths?|years?|yrs?|duration"


def _matches(pattern: str, name: str) -> bool:
    """Search the name's words, in lower case and with one space between them.

    >>> _matches("^cases patient id 2$", "cases.PatientID_2")
    True
    """
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    return re.search(pattern, " ".join(words)) is not None


def names_ids(column: str) -> bool:
    """Tell whether a name suggests ids of any kind, such as `sample_id`, `barcode` or `patient`."""
    return _matches(rf"\b({_ID})$|^id |^(index|row|row ?({_NUMBERING}))$", column) or names_subjects(column)


def names_subjects(column: str) -> bool:
    """Tell whether a name is a word for a subject, alone or before a word such as id.

    >>> [names_subjects(name) for name in ("Patient", "host_subject_id", "age_of_patient", "patient_age")]
    [True, True, False, False]
    """
    return _matches(rf"^({_PERSON})$", column) or names_subject_ids(column)


def names_subject_ids(column: str) -> bool:
    """Tell whether a name ends as `patient_id` and `mouse number` do."""
    return _matches(rf"\b({_PERSON}) ?({_ID}|{_NUMBERING}|name)$", column)


def names_a_numbering(column: str) -> bool:
    """Tell whether a name ends in a word such as number or code, which a count may have too."""
    return _matches(rf"\b({_NUMBERING})$", column)


def names_names(column: str) -> bool:
    """Tell whether a column may hold people's names, as `first_name` and `surname` do."""
    return _matches(r"name$", column)


def names_dates(column: str) -> bool:
    """Tell whether a name has a word for a date."""
    return _matches(r"\b(date|datum|fecha|dob|timestamp|datetime)\b", column)


def names_a_time(column: str) -> bool:
    """Tell whether a column may order the rows in time, as `day`, `frame` and `date` do."""
    return _matches(rf"\b({_DURATION}|t|frame|epoch|seconds?)\b|time$", column) or names_dates(column)


def names_follow_up(column: str) -> bool:
    """Tell whether a name says that the column was measured up to an outcome, such as `os_months` or `lenfol`."""
    ends = rf"\b(os|pfs|dfs|dss|rfs|efs|fu|event|relapse|recurrence|progression) ?({_DURATION})\b"
    until = rf"\b({_DURATION}|t) ?to ?(death|dead|event|last|relapse|recurrence|progression|failure)"
    last = "follow ?up|last (contact|seen|visit)|lenfol|at death"
    return _matches(rf"surviv(?!in)|\bsurv ?({_DURATION})?\b|{last}|\btte\b|{ends}|{until}", column)


def names_a_duration(column: str) -> bool:
    """Tell whether a name suggests a length of time that is no age."""
    is_age = _matches(r"\bage\b|birth", column)
    units = "days|weeks|wks|months|mos|mths|years|yrs"
    return not is_age and _matches(rf"\b({units}|duration|time|t|os|pfs|dfs|rfs|fup?|f u)\b|time$", column)


def names_an_event(name: str) -> bool:
    """Tell whether a label's column, or a class, says whether something has happened by the end of follow-up."""
    words = "dead|death|died|deceased|alive|living|surviv|mortal|censor|relaps|recur|progress|event|status|outcome|fail"
    return _matches(rf"{words}|\b(os|pfs|dfs|rfs|fstat|cens|churn(ed)?)\b", name)


def names_an_endpoint(column: str) -> bool:
    """Tell whether a column says how a case fared, in words that no measurement at the start would have.

    >>> [names_an_endpoint(name) for name in ("DSS_STATUS", "PFI", "tumor_status", "ER_status", "progesterone")]
    [True, True, True, False, False]
    """
    words = r"dead|death|died|deceased|alive|mortal|censor|relaps|recurre|progress|\bevent"
    states = r"(vital|tumou?r|cancer) ?status|\b(os|pfs|dfs|dss|rfs|efs|dmfs|pfi|dfi)\b"
    return _matches(f"{words}|{states}", column) or names_follow_up(column)


def names_no_event(column: str) -> bool:
    """Tell whether a 1 in this column may mean that the event was not seen.

    >>> [names_no_event(name) for name in ("censorship", "CNSR", "survived", "survival_status", "OS_STATUS")]
    [True, True, True, False, False]
    """
    return _matches(r"cens|cnsr|alive|living|survive|survivor|^survival$|free|remission|\b(no|non|not|lost)\b", column)
