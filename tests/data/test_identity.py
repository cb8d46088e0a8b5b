"""A case is known again after its table has changed, no other case is taken for it, and no guess is taken for truth."""

import shutil
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from sklearn.datasets import load_breast_cancer
from store_formats import FORMATS

import fewlabel
from fewlabel.data.copies import find_copies
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags, Table
from fewlabel.data.identity import Values, digests_of, match
from fewlabel.labelling.case_lists import CaseList
from fewlabel.labelling.rounds import Round, Rounds
from fewlabel.novelty.seen import SeenCases
from fewlabel.readers.new_cases import Cases

N, TRAINED, PICKED = 300, np.arange(80), np.arange(80, 100)
ORDER = np.random.default_rng(9).permutation(N)
TABLES = {
    "measured": lambda rng: rng.normal(size=(N, 4)),
    "three_decimals": lambda rng: rng.normal(size=(N, 40)).round(3),
    "scales": lambda rng: rng.lognormal(size=(N, 6)) * [1e-5, 0.1, 1, 100, 1e4, 1e7],
    "sparse": lambda rng: rng.random((N, 100)) * (rng.random((N, 100)) < 0.15),
    "clinical": lambda rng: {
        "age": rng.integers(30, 90, N).astype(float),
        "sex": rng.choice(["f", "m"], N),
        "bmi": rng.normal(26, 4, N).round(1),
        "crp": np.where(rng.random(N) < 0.2, np.nan, rng.lognormal(size=N).round(3)),
        "platelets": rng.integers(150, 400, N).astype(float),
        "glucose": rng.normal(6, 1.5, N).round(2),
    },
}
COARSE = {
    "categories": lambda rng: {"grade": rng.choice(list("abc"), N), "stage": rng.integers(1, 5, N).astype(float)},
    "rare_signs": lambda rng: (rng.random((N, 5)) < 0.06).astype(float),
    "ratings": lambda rng: (rng.normal(size=(N, 1)) + rng.normal(0, 0.6, (N, 6))).round().clip(-2, 2),
    "two_rounded": lambda rng: rng.normal(size=(N, 2)).round(1),
}


def table(kind, seed=0):
    return pd.DataFrame((TABLES | COARSE)[kind](np.random.default_rng(seed))).rename(columns=str)


def rounded(frame, form):
    """Round as printf does, or as a spreadsheet does."""

    def one(value):
        if form == "spreadsheet":
            return float(Decimal(repr(value)).quantize(Decimal("0.01"), ROUND_HALF_UP))
        return float(f"{value:.{form}}")

    return frame.apply(lambda column: column.map(one) if column.dtype.kind == "f" else column)


def dataset(examples, labelled=(), name="cases", ids=None):
    examples = Table(examples.reset_index(drop=True)) if isinstance(examples, pd.DataFrame) else examples
    numbers = np.arange(len(examples))
    ids = (numbers + 1).astype(str) if ids is None else np.array(ids)
    return Dataset(name, examples, np.where(np.isin(numbers, labelled), 0, -1), ("a", "b"), ids)


def overlap(trained, new):
    seen, data = SeenCases().fit(dataset(trained), np.isin(range(len(trained)), TRAINED), True), dataset(new)
    return seen.overlap(Cases(data.examples, data.ids))


def rounds(examples, **named):
    return Rounds(Path("study"), [Round(1, CaseList.of(dataset(examples, **named), PICKED), ["teach"] * len(PICKED))])


def picks(data):
    return set() if data.picks is None else set(np.flatnonzero(data.picks.kinds != ""))


@pytest.mark.parametrize("form", ["6f", "4g", "3f", "2f", "2g", "spreadsheet"])
@pytest.mark.parametrize("kind", TABLES)
def test_picks_training_cases_and_copies_are_known_when_rounded_sorted_and_renumbered(kind, form):
    original = table(kind)
    changed = rounded(original, form).iloc[ORDER]
    with_other_columns = changed.drop(columns=changed.columns[1]).assign(added=ORDER / 7)
    assert set(ORDER[list(picks(rounds(original).marked(dataset(with_other_columns, name="v2"))))]) == set(PICKED)
    mixed = pd.concat([changed, table(kind, seed=1)])
    assert list(overlap(original, mixed).seen) == [*np.isin(ORDER, TRAINED), *[False] * N]
    codes = find_copies(Table(pd.concat([original, changed[:40]])))
    assert list(codes[N:]) == list(codes[ORDER[:40]]) and len(set(codes)) == N


def test_each_column_may_be_rounded_and_named_in_its_own_way():
    original = table("measured")
    changed = original.round({"0": 1, "1": 4, "3": 2}).iloc[ORDER]
    marked = rounds(original.add_prefix("serum_")).marked(dataset(changed.add_prefix("Serum ")))
    assert set(ORDER[list(picks(marked))]) == set(PICKED)
    assert list(overlap(original, changed).seen) == list(np.isin(ORDER, TRAINED))


@pytest.mark.parametrize("kind", TABLES | COARSE)
def test_another_cohort_that_numbers_its_cases_alike_has_no_picks_training_cases_or_copies(kind):
    original, other = table(kind), table(kind, seed=1)
    marked = rounds(original).marked(dataset(other, name="other"))
    assert not picks(marked) and "are not found in other" in marked.notes[0]
    assert not overlap(original, other).seen.any()
    assert find_copies(Table(other)) is None


def test_new_cases_of_a_known_site_are_not_taken_for_its_training_cases():
    rng = np.random.default_rng(0)
    of_site = pd.DataFrame(rng.normal(size=(8, 3))[rng.integers(8, size=2 * N)]).add_prefix("climate")
    both = of_site.join(pd.DataFrame(rng.integers(100, size=(2 * N, 4)), dtype=float).add_prefix("count"))
    assert not overlap(both[:N], both[N:]).seen.any()


@pytest.mark.parametrize("kind", COARSE)
def test_a_coarse_table_is_known_as_a_whole_and_its_rows_by_their_ids(kind):
    original, labelled = table(kind), [*TRAINED, *PICKED]
    assert overlap(original, original.iloc[TRAINED].sample(frac=1, random_state=0)).seen.all()
    assert list(overlap(original, original[:100]).seen) == list(np.isin(range(100), TRAINED))
    with_ids = rounds(original).marked(dataset(original.iloc[ORDER], name="v2", ids=(ORDER + 1).astype(str)))
    assert set(ORDER[list(picks(with_ids))]) == set(PICKED) and not with_ids.notes
    without = rounds(original).marked(dataset(original.iloc[ORDER], np.flatnonzero(np.isin(ORDER, labelled)), "v2"))
    taken = ORDER[list(picks(without))]
    assert sorted(map(tuple, original.to_numpy()[taken])) == sorted(map(tuple, original.to_numpy()[PICKED]))
    assert set(taken) <= set(labelled) and (set(taken) == set(PICKED) or "no id tells" in without.notes[0])


def test_picks_follow_their_ids_into_other_units_and_a_lost_one_is_named():
    original = table("measured")
    assert picks(rounds(original).marked(dataset(np.exp(original), name="v2"))) == set(PICKED)
    barcodes = [f"TCGA-{number:02}-{number * 7}" for number in range(N)]
    other_features = dataset(table("clinical"), name="v2", ids=barcodes)
    assert picks(rounds(original, ids=barcodes).marked(other_features)) == set(PICKED)
    marked = rounds(original).marked(dataset(original.drop(index=85)))
    assert picks(marked) == set(range(80, 99)) and "1 pick that cannot be found here, then named 86" in marked.notes[0]


BAGS = {
    "features": lambda rng: rng.normal(size=(rng.integers(1, 9), 40)),
    "few_features": lambda rng: rng.normal(size=(5, 4)),
    "images": lambda rng: rng.integers(256, size=(3, 1, 8, 8), dtype=np.uint8),
}


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("features", lambda bag: bag.astype(np.float16)),
        ("features", lambda bag: bag.round(2)),
        ("few_features", lambda bag: bag.astype(np.float16)),
        ("few_features", lambda bag: bag.round(3)),
        ("images", lambda bag: bag),
    ],
)
def test_a_bag_is_known_in_another_precision_order_and_name(kind, change):
    rng = np.random.default_rng(0)
    bags = [BAGS[kind](rng) for _ in range(200)]
    original, again = Bags.from_list(bags[:120]), [change(rng.permutation(bag)) for bag in bags[:120]]
    changed = Bags.from_list(again[::-1])
    assert picks(rounds(original).marked(dataset(changed, name="v2"))) == set(119 - PICKED)
    assert list(overlap(original, changed).seen) == [False] * 40 + [True] * 80
    assert list(pd.factorize(find_copies(Bags.from_list([*bags, *again[:2]])))[0]) == [*range(200), 0, 1]
    others = Bags.from_list(bags[120:] + bags[100:120])
    assert not overlap(original, others).seen.any() and not picks(rounds(original).marked(dataset(others, name="o")))


def test_a_model_knows_its_cases_without_holding_their_values():
    original = table("measured")
    data = original.assign(label=np.where(original["0"] > 0, "a", "b"))
    folder = fewlabel.fit(data, "supervised", classifier="logistic", estimate=False, verbose=False).save("model")
    arrays = safetensors.numpy.load_file(folder / "weights.safetensors")
    stored = np.concatenate([array.ravel().astype(np.float32) for key, array in arrays.items() if " seen." in key])
    assert not np.isin(original.to_numpy(dtype=np.float32), stored).any()
    with pytest.raises(fewlabel.InputError, match="300 are labelled cases that it was trained on"):
        fewlabel.evaluate(folder, data.round(3).iloc[ORDER])


def test_the_picks_and_training_cases_of_a_released_loop_are_still_known():
    shutil.unpack_archive(FORMATS / "records2_models2.tar.xz", ".", filter="data")
    cases, kinds = pd.read_csv("loop.csv"), pd.read_csv("loop_picks.csv").pick.fillna("")
    for rewritten in (False, True):
        data = fewlabel.read_table(cases.drop(columns="id").round(2)[::-1], label="diagnosis", id=range(200))
        assert list(Rounds.read(Path("loop")).marked(data).picks.kinds[::-1]) == list(kinds)
        with pytest.raises(fewlabel.InputError, match="52 are labelled cases that it was trained on"):
            fewlabel.evaluate(
                "copy" if rewritten else "loop", cases.assign(id=[f"new{number}" for number in range(200)])
            )
        Rounds.read(Path("loop")).write()
        fewlabel.load_model("loop").save("copy", overwrite=True)


@pytest.fixture(scope="module")
def fitted():
    """A table with 40 labels, its true labels, and what a model of it says."""
    features = pd.DataFrame({"id": [f"case{number}" for number in range(N)]}).join(table("measured").add_prefix("x"))
    truth = pd.Series(np.random.default_rng(1).choice(["sick", "well"], N))
    own = features.assign(diagnosis=truth[:40])
    model = fewlabel.fit(fewlabel.read_table(own, "diagnosis"), "supervised", estimate=False, verbose=False)
    return own, truth, model


@pytest.mark.parametrize(
    "change",
    [
        lambda labels: labels,
        lambda labels: labels[["source", "label", "id"]],
        lambda labels: labels.drop(columns="source"),
        lambda labels: labels.rename(columns={"source": "origin"}),
        lambda labels: labels.assign(label=labels.label.mask(labels.confidence < labels.confidence.median())),
    ],
    ids=["whole", "reordered", "only_ranks", "renamed", "confident"],
)
def test_inferred_labels_are_unlabelled_beside_a_table_and_merged_into_it(fitted, change):
    own, truth, model = fitted
    features, labels = own.drop(columns="diagnosis"), change(model.labels)
    labels.to_csv("labels.csv", index=False)
    merged = features.merge(labels).rename(columns={"label": "outcome"})
    for data in (fewlabel.read_table(features, labels="labels.csv"), fewlabel.read_table(merged, "outcome")):
        assert list(np.array([*data.classes, ""])[data.y]) == [*truth[:40], *[""] * 260]
        assert list(data.examples.frame) == ["x0", "x1", "x2", "x3"]
    assert (fewlabel.suggest(merged, label="outcome", verbose=False).outcome != "").sum() == 40
    assert len(fewlabel.evaluate(model, features, labels="labels.csv", keep_seen=True).predictions) == 40


def test_the_users_own_labels_beside_inferred_ones_count_unless_they_were_filled_from_them(fitted):
    own, truth, model = fitted
    merged = own.merge(model.labels)

    def n_labels(labels):
        return (fewlabel.read_table(merged.assign(diagnosis=labels), "diagnosis", drop=["label"]).y >= 0).sum()

    assert n_labels(truth[:70]) == 70
    assert n_labels(merged.diagnosis.fillna(merged.label)) == 40
    with pytest.raises(fewlabel.InputError, match="Blank those that nobody checked"):
        n_labels(truth[:70].reindex(merged.index).fillna(merged.label))
    of_own = own.assign(source=["blood", "urine"] * 150, confidence=np.linspace(0, 1, N)[ORDER])
    assert {"source", "confidence"} < set(fewlabel.read_table(of_own, "diagnosis").examples.frame)


def test_predictions_are_refused_as_labels(fitted):
    own, truth, model = fitted
    features, predicted = own.drop(columns="diagnosis"), model.predict(own)
    for name in ("prediction", "label"):
        with pytest.raises(fewlabel.InputError, match="that model's predictions"):
            fewlabel.read_table(features, name, labels=predicted.rename(columns={"prediction": name}))
    assert (fewlabel.read_table(features, labels=predicted.assign(label=truth)).y >= 0).all()


def test_a_case_that_is_only_similar_in_correlated_columns_is_new():
    picks = [32, 61, 88, 91, 103, 125, 151, 157, 168, 183, 240, 249, 276, 324, 328, 347, 355, 362, 371, 381]
    biopsies = load_breast_cancer(as_frame=True).data.sample(frac=1, random_state=0)
    known = digests_of(Values.of(Table(biopsies[:400])), np.array([*range(30), *picks]))
    assert not match(Values.of(Table(biopsies[400:])), known, np.full(169, -1)).found.any()
