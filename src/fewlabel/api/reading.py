"""Reading data and models from Python."""

from os import PathLike
from typing import Any

import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.wording import some
from fewlabel.data.dataset import Source
from fewlabel.readers import user_bags, user_table

read_table = user_table.read_table
read_bags = user_bags.read_bags


def as_source(data: Any) -> Source | str:
    """Return a dataset, or the name of a dataset's config. A path or a DataFrame is read as a table."""
    if isinstance(data, Source):
        return data
    if isinstance(data, str) and data.replace("-", "_").isidentifier():
        return data
    if isinstance(data, str | PathLike | pd.DataFrame):
        try:
            return user_table.read_table(data)
        except InputError as error:
            raise InputError(
                f"{error}\nSuch arguments go to read_table(data, ...), whose result is the data."
            ) from None
    readers = some(["read_table(X, label=y)", "read_bags(bags, labels=y)"])
    raise InputError(f"data cannot be a {type(data).__name__}. Give it with its labels to one of: {readers}.")
