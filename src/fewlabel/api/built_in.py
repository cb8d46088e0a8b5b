"""The built-in datasets, from Python."""

from typing import Any

from fewlabel.config.arguments import jobs_from_arguments
from fewlabel.config.assemble import load_source
from fewlabel.data.dataset import Source


def load_dataset(name: str, **settings: Any) -> Source:
    """Return a built-in set, such as "wine" or "mnist_bags", with its `dataset.*` settings as arguments.

    Its default budget of labels does not come with it: to have that, give `run` the name.
    """
    _, (job,) = jobs_from_arguments({"dataset": name}, {"dataset": settings}, None)
    return load_source(job.settings["dataset"])
