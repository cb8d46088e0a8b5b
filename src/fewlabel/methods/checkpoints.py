"""Where a long fit keeps the checkpoint from which an interrupted fold resumes."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_paths: ContextVar[Iterator[Path] | None] = ContextVar("checkpoint_paths", default=None)


@contextmanager
def checkpoints_in(folder: Path) -> Iterator[None]:
    """Let the fits inside this block keep checkpoints in `folder`, which the caller removes."""
    token = _paths.set(folder / f"fit{number}.ckpt" for number in itertools.count())
    try:
        yield
    finally:
        _paths.reset(token)


def next_checkpoint() -> Path | None:
    """Return the checkpoint file of the fit that is starting, or None outside a fold. Its folder may not exist yet.

    Fits are numbered in the order in which they ask, so a rerun of a fold gives each fit the same file.
    """
    paths = _paths.get()
    return None if paths is None else next(paths)


def checkpoint_seconds() -> float:
    """Return the least time between two checkpoints, which is the most work that an interruption loses."""
    return float(os.environ.get("FEWLABEL_CHECKPOINT_SECONDS", 30))
