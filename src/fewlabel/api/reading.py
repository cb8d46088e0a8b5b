"""What the functions take as their data, and the built-in datasets."""

from os import PathLike
from typing import Any

import pandas as pd

from fewlabel.config.arguments import jobs_from_arguments
from fewlabel.config.data import load_source
from fewlabel.core.errors import InputError
from fewlabel.data.dataset import Source
from fewlabel.readers.user_table import read_table


def load_dataset(name: str, **settings: Any) -> Source:
    """Return a built-in set, such as "wine" or "mnist_bags", with its `dataset.*` settings as arguments.

    Its default budget of labels does not come with it: to have that, give `run` the name.
    """
    (job,) = jobs_from_arguments({"dataset": name}, {"dataset": settings})
    return load_source(job.settings["dataset"])


def as_source(data: Any) -> Source | str:
    """Return a dataset, or the name of a dataset's config. A path or a DataFrame is read as a table."""
    if isinstance(data, Source) or (isinstance(data, str) and data.replace("-", "_").isidentifier()):
        return data
    if not isinstance(data, str | PathLike | pd.DataFrame):
        raise InputError(
            f"data cannot be a {type(data).__name__}. Give it with its labels to one of: read_table(X, label=y), "
            "read_bags(bags, labels=y)."
        )
    try:
        return read_table(data)
    except InputError as error:
        raise InputError(
            error.message, "\nSuch arguments go to read_table(data, ...), whose result is the data."
        ) from None
