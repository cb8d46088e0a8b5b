"""The names of hospitals, batches or scanners."""

from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from fewlabel.core.spelling import gap_keys, label_key
from fewlabel.readers.options import Names


def site_names(written: Sequence[str] | np.ndarray, missing: Names) -> np.ndarray:
    """Return each site in its commonest spelling, and a blank where it is not known.

    >>> site_names(["Lyon", "LYON", "Lyon", "n/a", "Bern"], None).tolist()
    ['Lyon', 'Lyon', 'Lyon', '', 'Bern']
    """
    spelling = dict.fromkeys(gap_keys(missing), "")
    named = {}
    for site, _ in Counter(written).most_common():
        named[site] = spelling.setdefault(label_key(site), normalize("NFC", site))
    return np.array([named[site] for site in written], dtype=str)
