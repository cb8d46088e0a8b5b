"""Clinical columns beside bags: reading them, joining them to a method, and predicting with them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import OWN_SLIDES, answers, cli, configured, results, run, succeed, write_slides
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import fewlabel
from fewlabel.core.errors import InputError
from fewlabel.methods.clinical import WithClinical
from fewlabel.readers.cohort import read_cohort


def slides(n=120, in_bags=1.0, in_age=1.5, seed=0):
    """Bags and ages whose classes lie these many standard deviations apart, independently."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 2
    bags = {f"s{i}": rng.normal(size=(4, 2)) + np.array([in_bags * y[i] / 2, 0]) for i in range(n)}
    age = (60 + 10 * (rng.normal(size=n) + in_age * y)).round(1)
    stage = rng.choice(["I", "II", "III"], n)
    return bags, pd.DataFrame({"slide": list(bags), "age": age, "stage": stage, "label": np.array(["no", "yes"])[y]})


def read(bags, table, **arguments):
    return fewlabel.read_bags(bags, table, **{"clinical": ["age", "stage"]} | arguments)


def fit(dataset, method="supervised", estimate=False, **arguments):
    return fewlabel.fit(dataset, method, estimate=estimate, verbose=False, **arguments)


def test_each_bag_gets_its_own_row():
    bags, table = slides()
    table.loc[:9, "label"] = "other"
    dataset = read(bags, table[:-5].sample(frac=1, random_state=0), classes=["no", "yes"])
    columns = dataset.examples.clinical.frame
    assert_array_equal(columns.age, [*table.age[10:-5], *[np.nan] * 5])
    assert list(columns.stage[:-5]) == list(table.stage[10:-5].str.lower())
    assert list(dataset.examples.take(np.array([3, 0])).clinical.frame.age) == list(table.age[[13, 10]])


def test_the_columns_key_the_data():
    bags, table = slides()
    assert read(bags, table).fingerprint != read(bags, table.assign(age=table.age + 1)).fingerprint


def test_telling_columns_come_near_the_best_possible_score():
    model = fit(read(*slides(200)))
    bags, table = slides(2000, seed=1)
    auc = roc_auc_score(table.label == "yes", model.predict_proba(bags, clinical=table)[:, 1])
    assert auc == pytest.approx(norm.cdf(np.hypot(1.0, 1.5) / np.sqrt(2)), abs=0.025)  # either alone: 0.76, 0.86
    assert "The clinical columns are used." in model.method.notes_


def test_probabilities_follow_the_formula():
    dataset = read(*slides())
    joined = fit(dataset).method
    X = joined.encoder_.transform(dataset.examples.clinical)
    of_columns = LogisticRegression(C=0.5, class_weight="balanced").fit(X, dataset.y).predict_proba(X)
    of_bags = joined.method_.infer(replace(dataset.examples, clinical=None)).probabilities + 1e-4
    expected = softmax(joined.weights_[0] * np.log(of_bags) + joined.weights_[1] * np.log(of_columns), axis=1)
    assert_allclose(joined.infer(dataset.examples).probabilities, expected, atol=1e-3)


def test_noise_nearly_always_leaves_the_method_as_it_is():
    method, unchanged = configured("bags", "method=supervised")[0], 0
    for seed in range(20):
        dataset = read(*slides(60, in_age=0, seed=seed))
        bags = replace(dataset.examples, clinical=None)
        joined = WithClinical(method).fit(dataset.examples, dataset.y).infer(dataset.examples)
        unchanged += np.array_equal(joined.probabilities, method.fit(bags, dataset.y).infer(bags).probabilities)
    assert unchanged >= 17


def test_too_few_labels_leave_the_columns_out():
    assert "too few" in fit(read(*slides()), labels=4).method.notes_[-1]


@pytest.mark.parametrize("method", ["auto", "supervised", "ad_mil"])
def test_a_saved_model_reads_the_columns_of_new_slides(method):
    bags, table = slides(40, in_age=3)
    brief = {"trainer": {"max_epochs": 2}, "settings": {"protocol.folds": 2, "workers": 1}}
    model = fit(read(bags, table), method, estimate=method == "supervised", **brief)
    loaded = fewlabel.load_model(model.save("model"))
    table[::-1].drop(columns="label").to_csv("new.csv", sep=";", decimal=",", index=False)
    assert loaded.method.weights_ is not None
    assert_allclose(
        loaded.predict_proba(bags, clinical="new.csv"), model.predict_proba(bags, clinical=table), atol=1e-6
    )
    assert (loaded.attention(bags, clinical=table) is None) == (model.attention(bags, clinical=table) is None)
    cohort = read_cohort(bags, loaded.schema, loaded.outcome, labels=table.assign(label=table.label[10:]))
    assert list(cohort.cases.examples.clinical.frame.age) == list(table.age[10:])


def test_new_slides_without_their_columns():
    bags, table = slides(60, in_age=3)
    model = fit(read(bags, table))
    for clinical, message in [
        (None, "needs each bag's age, stage"),
        (table.drop(columns="age"), "lacks clinical columns that the model needs: age"),
        (table.assign(age=table.age * 365), "'age' lies outside"),
        (table.assign(slide="x"), "No column of the DataFrame of clinical columns names the bags"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict(bags, clinical=clinical)
    with pytest.warns(UserWarning, match="1 bags have no row"):
        model.predict(bags, clinical=table[1:])
    with pytest.raises(InputError, match="has no clinical columns"):
        fit(read(bags, table, clinical=None)).predict(bags, clinical=table)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"clinical": ["label"]}, "'label', which is the label"),
        ({"site": "stage"}, "'stage', which is the site"),
        ({"clinical": ["agee"]}, "Did you mean age"),
        ({"categorical": ["label"]}, "names no column of"),
    ],
)
def test_columns_that_cannot_be_clinical(arguments, message):
    with pytest.raises(InputError, match=message):
        read(*slides(), **arguments)


def test_the_command_asks_about_a_column_that_gives_the_label_away():
    write_slides()
    table = pd.read_csv("labels.csv")
    table.assign(age=np.arange(20) % 7 + 50, finding=table.label.str[:3]).to_csv("labels.csv", index=False)
    settings = [*OWN_SLIDES, "dataset.clinical=[age,finding]"]
    status, _, message = cli("inspect", *settings)
    assert status == 2
    assert "can be read off 'finding'" in message
    drop, keep = answers(message)
    assert "where they help: age, finding." in succeed("inspect", *settings, *keep)
    assert "where they help: age." in run(*settings, *drop, "method=poisson")
    assert results().variant.str.contains("dataset.clinical=[age,finding]", regex=False).all()
