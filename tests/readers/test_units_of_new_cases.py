"""Telling a file whose values have moved on from one that is in another unit."""

import numpy as np
import pandas as pd
import pytest

from fewlabel.core.errors import InputError
from fewlabel.data.examples import Table
from fewlabel.data.schema import Schema
from fewlabel.readers.new_cases import read_cases


def ward(n, seed):
    """Three in ten patients are sick, and the first three have had an infarction."""
    rng = np.random.default_rng(seed)
    sick = rng.random(n) < 0.3
    columns = {
        "year": rng.integers(2011, 2019, n),
        "day": rng.integers(1, 1500, n),
        "celsius": rng.normal(36.8 + 1.5 * sick, 0.4),
        "lactate": rng.normal(1.2 + 2 * sick, 0.2 + 0.3 * sick),
        "platelets": rng.normal(260 - 100 * sick, 40),
        "troponin": rng.normal(12, 2, n) * np.where(np.arange(n) < 3, 70, 1),
    }
    return pd.DataFrame(columns, dtype=float)


WARD, LATER = Schema().describing(Table(ward(500, 0))), ward(43, 1)[3:]


@pytest.mark.parametrize(
    "moved",
    [
        {"year": 2019},
        {"year": LATER.year + 12},
        {"day": 1500 + LATER.day / 4},
        {"lactate": np.linspace(7, 12, 40), "celsius": np.linspace(39.5, 41, 40), "platelets": np.linspace(3, 40, 40)},
        {"troponin": LATER.troponin * 70},
    ],
    ids=["next_year", "later_years", "later_days", "very_sick", "rare_class"],
)
def test_a_file_whose_values_have_moved_on_is_read(moved):
    cases = read_cases(LATER.assign(**moved), WARD)
    assert len(cases.ids) == 40
    assert {doubt.split()[0] for doubt in cases.doubts} >= set(moved)


@pytest.mark.parametrize(
    "changed",
    [
        {"lactate": LATER.lactate * 9},
        {"lactate": np.linspace(7000, 12000, 40)},
        {"lactate": LATER.lactate * np.resize([1, 1000], 40)},
        {"platelets": LATER.platelets / 10},
        {"platelets": LATER.platelets.mask(LATER.index < 20, -999)},
        {"celsius": LATER.celsius * 1.8 + 32},
        {"celsius": LATER.celsius + 273},
        {"troponin": LATER.troponin * 2.5},
    ],
    ids=["larger", "and_very_sick", "in_half", "smaller", "mark_for_gaps", "fahrenheit", "kelvin", "beside_rare_class"],
)
def test_a_file_in_another_unit_is_refused(changed):
    with pytest.raises(InputError, match=f"{next(iter(changed))}' lies outside .* another unit"):
        read_cases(LATER.assign(**changed), WARD)
