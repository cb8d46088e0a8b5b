from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import ks_2samp
from sklearn.covariance import LedoitWolf

from fewlabel.core.errors import InputError
from fewlabel.data.examples import Bags, Table
from fewlabel.novelty.column_profiles import _deciles
from fewlabel.novelty.familiarity import Familiarity
from fewlabel.novelty.mahalanobis import Ellipsoid
from fewlabel.novelty.shift import differences_from_deciles, differences_within
from fewlabel.novelty.tails import upper_bounds
from fewlabel.serialisation.packing import pack
from fewlabel.serialisation.trust import Trust
from fewlabel.serialisation.unpacking import unpack


def patients(n, seed):
    rng = np.random.default_rng(seed)
    height = rng.normal(170, 10, n)
    columns = {
        "height": height,
        "span": height + rng.normal(0, 2, n),
        "glucose": rng.lognormal(1.7, 0.2, n).round(1),
        "change": rng.normal(0, 1, n),
        "drinks": rng.poisson(1.0, n).astype(float),
        "sex": rng.choice(["F", "M"], n),
    }
    return pd.DataFrame(columns)


def slides(n, seed, offset=0.0):
    rng = np.random.default_rng(seed)
    return Bags.from_list([1 + offset + rng.normal(size=40) + rng.normal(size=(5, 40)) for _ in range(n)])


def images(n, seed, red=180):
    rng = np.random.default_rng(seed)
    colours = rng.normal([red, 100, 150], 4, (n, 3))[..., None, None]
    return Bags.from_list([rng.normal(colour, 10, (4, 3, 8, 8)).astype(np.uint8) for colour in colours])


@pytest.fixture(scope="module")
def fitted():
    return Familiarity().fit(Table(patients(400, 0)))


@pytest.mark.parametrize("shape", [(200, 6), (15, 40)], ids=["tall", "wide"])
def test_distances_match_scikit_learn(shape):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(shape[1], shape[1]))
    X, new = rng.normal(size=shape) @ mixing, rng.normal(size=(9, shape[1]))
    assert_allclose(Ellipsoid.around(X, 0).distances(new) ** 2, LedoitWolf().fit(X).mahalanobis(new))


@pytest.mark.parametrize(("n", "chance"), [(8, 0.02), (60, 0.02), (60, 0.001), (999, 0.02)])
def test_a_bound_is_passed_as_often_as_asked(n, chance):
    bounds = upper_bounds(np.random.default_rng(0).exponential(size=(n, 5000)), chance)
    assert np.exp(-bounds).mean() == pytest.approx(chance, rel=0.12)


def test_differences_are_within_a_decile_below_kolmogorov_and_smirnovs():
    rng = np.random.default_rng(0)
    old, new = rng.poisson([1, 5, 500], (300, 3)) * 1.0, rng.poisson([1, 7, 530], (200, 3)) * 1.0
    found, exact = differences_from_deciles(new, _deciles(old)), ks_2samp(old, new, method="asymp").statistic
    assert ((found <= exact + 1e-9) & (found >= exact - 0.1)).all()
    assert_allclose(differences_within(pd.DataFrame(np.vstack([old, new])), len(old)), exact)


def test_few_ordinary_cases_are_marked_and_nothing_shifts(fitted):
    judged = fitted.compare(Table(patients(5000, 1)))
    assert 0.005 < judged.unfamiliar.mean() < 0.035
    assert judged.sentences[0].startswith(f"Unfamiliar: {judged.unfamiliar.sum()} of 5,000 cases, unlike all 400")
    assert not any("shifted" in text or "unit" in text for text in judged.sentences)


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ({"glucose": 99.0}, "'glucose' is far outside its training range"),
        ({"height": 1.7}, "in 1 case: 1.7."),
        ({"change": 1e300}, "in 1 case: 1e+300."),
        ({"drinks": 0.01}, "'drinks' is far nearer to 0"),
        ({"sex": "X"}, "'sex' has a value not seen in training in 1 case: 'X'."),
        ({"height": 155.0, "span": 185.0}, "unusual in 1 case, above all in: "),
        (dict.fromkeys(["height", "span", "glucose", "change"], np.nan), "Most values are missing in 1 case."),
    ],
)
def test_one_odd_case_is_marked_alone_and_among_others(fitted, cells, said):
    usual = {"height": 170.0, "span": 170.0, "glucose": 5.5, "change": 0.1, "drinks": 1.0, "sex": "F"}
    new = Table(pd.DataFrame([usual, usual | cells, usual]))
    assert_array_equal(fitted.compare(new).unfamiliar, [False, True, False])
    assert said in " ".join(fitted.compare(new.take(np.array([1]))).sentences)
    assert fitted.compare(new.take(np.array([0]))).sentences == ()


@pytest.mark.parametrize(("column", "factor"), [("glucose", 18), ("change", 0.1), ("drinks", 10), ("height", 1 / 2.54)])
def test_a_column_in_another_unit_marks_every_row_that_it_changes(fitted, column, factor):
    new = patients(200, 1)
    judged = fitted.compare(Table(new.assign(**{column: new[column] * factor})))
    assert judged.unfamiliar[new[column] != 0].all()
    assert judged.unfamiliar[new[column] == 0].sum() <= 4
    name, _, _, times, _, direction, *_ = judged.sentences[1].split()
    assert name == repr(column)
    assert float(times) ** {"larger": 1, "smaller": -1}[direction] == pytest.approx(factor, rel=0.2)


def test_rows_in_the_right_unit_are_spared(fitted):
    new = patients(200, 1)
    new.loc[30:, "glucose"] *= 18
    unfamiliar = fitted.compare(Table(new)).unfamiliar
    assert unfamiliar[30:].all() and unfamiliar[:30].sum() <= 2


def test_a_shift_that_no_row_shows_is_told_and_marks_none(fitted):
    new = patients(600, 1).query("glucose > 5.5 and sex == 'F'")
    judged = fitted.compare(Table(new))
    text = " ".join(judged.sentences)
    assert f"'glucose' has shifted: its median (and middle 80%) is {new.glucose.median():g} " in text
    assert "'sex' has shifted" in text and "'height' has shifted" not in text
    assert judged.unfamiliar.mean() < 0.06


def test_a_new_category_is_no_surprise_where_many_are_rare():
    frame = patients(300, 0).assign(town=np.random.default_rng(0).zipf(1.5, 300).astype(str))
    judged = Familiarity().fit(Table(frame)).compare(Table(frame[:50].assign(town="new")))
    assert judged.unfamiliar.mean() < 0.1


def test_a_wild_training_value_does_not_widen_the_range():
    frame = patients(400, 0)
    frame.loc[0, "glucose"] = 9999.0
    assert Familiarity().fit(Table(frame)).compare(Table(frame[1:2].assign(glucose=99.0))).unfamiliar.all()


def test_the_limit_allows_for_rows_of_one_subject():
    rng = np.random.default_rng(0)
    subjects, new = np.arange(400) // 10, Table.from_array(rng.normal(size=(500, 40)))
    table = Table.from_array(rng.normal(size=(40, 40))[subjects] + 0.05 * rng.normal(size=(400, 40)))
    assert Familiarity().fit(table, subjects.astype(str)).compare(new).unfamiliar.mean() < 0.05
    assert Familiarity().fit(table).compare(new).unfamiliar.mean() > 0.9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n", [1, 2, 5, 30])
@pytest.mark.parametrize("columns", [["sex"], ["height"], ["same"], ["height", "same", "zero", "empty", "no_text"]])
def test_tiny_and_degenerate_tables_know_their_own_rows(n, columns):
    frame = patients(n, 0).assign(same=3.0, zero=0.0, empty=np.nan, no_text=pd.array([None] * n, dtype="string"))
    table = Table(frame[columns])
    assert Familiarity().fit(table).compare(table).unfamiliar.sum() <= n // 30


def test_slides_of_another_kind_are_marked_without_listing_features():
    familiarity = Familiarity().fit(slides(300, 0))
    assert familiarity.compare(slides(300, 1)).unfamiliar.mean() < 0.05
    judged = familiarity.compare(slides(100, 1, offset=np.tile([2, -2], 20)))
    assert judged.unfamiliar.all()
    assert judged.sentences[1] == "Of the 40 features, 40 shifted." and len(judged.sentences) == 3


def test_bags_with_named_features_and_of_images_name_what_differs():
    named = replace(slides(100, 0), feature_names=tuple(f"area{n}" for n in range(40)))
    wrong = Bags.from_packed(np.concatenate(list(named)) * [100, *[1] * 39], named.sizes, named.feature_names)
    assert (
        Familiarity().fit(named).compare(wrong).sentences[1].startswith("The bags' mean of 'area0' is about 100 times")
    )
    judged = Familiarity().fit(images(100, 0)).compare(images(20, 1, red=120))
    assert judged.unfamiliar.all() and "'level (red)' has shifted" in " ".join(judged.sentences)


def test_each_lazy_bag_is_read_once():
    bags, reads = slides(30, 0), Counter()

    class Source:
        def __getitem__(self, position):
            reads[position] += 1
            return bags[position]

    Familiarity().fit(replace(bags, source=Source()))
    assert reads == dict.fromkeys(range(30), 1)


@pytest.mark.parametrize(
    ("training", "new"),
    [
        (Table(patients(60, 0)), Table(patients(60, 1).eval("glucose = glucose * 18"))),
        (Table(patients(3, 0)), Table(patients(60, 1))),
        (slides(40, 0), slides(40, 1, 0.7)),
        (images(40, 0), images(40, 1, 170)),
    ],
    ids=["table", "tiny", "slides", "images"],
)
def test_it_is_saved_without_skops_and_judges_alike(training, new):
    familiarity = Familiarity().fit(training)
    packed = pack(familiarity)
    assert packed.skops is None and not packed.modules
    before, after = familiarity.compare(new), unpack(packed, Trust([]))["method"].compare(new)
    assert_array_equal(before.unfamiliar, after.unfamiliar)
    assert before.sentences == after.sentences


def test_its_size_does_not_grow_with_the_rows():
    few, many = (pack(Familiarity().fit(Table(patients(n, 0)))).arrays.values() for n in (100, 10_000))
    assert sum(array.size for array in few) == sum(array.size for array in many)


def test_a_bad_setting_is_named():
    with pytest.raises(InputError, match="false_alarms must be"):
        Familiarity(false_alarms=2).fit(Table(patients(9, 0)))
