"""Where downloads and derived data are kept between commands."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Return FEWLABEL_CACHE, or the user's cache folder. Everything in it can be made again."""
    return Path(os.environ.get("FEWLABEL_CACHE") or platformdirs.user_cache_dir("fewlabel")).expanduser()
