"""How many threads a computation may use."""

import os

import joblib


def available_threads() -> int:
    """Return OMP_NUM_THREADS, which a fold's worker sets to 1, or the number of usable cores."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() and int(limit) else joblib.cpu_count()
