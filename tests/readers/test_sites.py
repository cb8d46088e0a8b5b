"""The column of sites, and the warning that site alone predicts the label."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import OWN_SLIDES, cases, noise, own_table, run, succeed, witness_bags, write_slides

from fewlabel import read_bags, read_table
from fewlabel.core.errors import InputError
from fewlabel.data.site_effect import with_site_notes

WARNING = "Site alone predicts the label"


def test_a_site_is_no_feature_however_it_is_given():
    table = cases()
    table.loc[:1, "site"] = ["n/a", " LYON"]
    expected = ["", "Lyon", *table.site[2:]]
    table["site"] = table.site.str.normalize("NFD")
    bare = table.drop(columns="site")
    for dataset in (
        read_table(table, "diagnosis", site="site"),
        read_table(bare, "diagnosis", site=table.site[::-1]),
        read_table(bare.drop(columns="diagnosis"), "diagnosis", site="site", labels=table[::-1]),
    ):
        assert list(dataset.examples.frame) == ["age", "marker"]
        assert list(dataset.sites) == expected
        assert "1 cases have no known site." in dataset.notes


def test_sites_of_bags():
    write_slides()
    table = pd.read_csv("labels.csv").assign(centre=["north", "north", "south", "south"] * 5)
    dataset = read_bags("slides", table, site="centre")
    site_of = dict(zip(table.slide_id.str.removesuffix(".svs"), table.centre, strict=True))
    assert list(dataset.sites) == [site_of.get(name, "") for name in dataset.ids]
    table.to_csv("labels.csv", index=False)
    assert "2: north (10), south (10)" in succeed("inspect", *OWN_SLIDES, "dataset.site=centre")
    bags = list(witness_bags(4).examples)
    assert list(read_bags(bags, list("abab"), site=list("xxyy")).sites) == list("xxyy")
    with pytest.raises(InputError, match="would do nothing"):
        read_bags(bags, list("abab"), site="centre")


def test_the_label_cannot_be_the_site():
    with pytest.raises(InputError, match="names the labels' column"):
        read_table(cases(), "diagnosis", site="diagnosis")


def test_inspect_and_run_warn_of_a_site_that_predicts_the_label():
    table = cases(labelled=60)
    table.assign(site=np.where(np.arange(80) % 3 == 0, "referral", table.site)).to_csv("cases.csv", index=False)
    assert WARNING in succeed("inspect", *own_table(), "dataset.site=site")
    assert WARNING in run(*own_table(), "dataset.site=site")


@pytest.mark.parametrize("n_sites", [3, 20])
def test_repeated_subjects_raise_no_false_alarms(n_sites):
    def drawn(seed):
        rng = np.random.default_rng(seed)
        return {"y": rng.integers(2, size=40).repeat(4), "sites": rng.integers(n_sites, size=40).repeat(4).astype(str)}

    dataset = read_table(noise(160).assign(patient=np.arange(160) // 4, label=drawn(0)["y"]), site=drawn(0)["sites"])
    assert WARNING not in repr(dataset)

    def alarms(groups):
        others = (replace(dataset, groups=groups, notes=(), **drawn(seed)) for seed in range(30))
        return (WARNING in " ".join(with_site_notes(other).notes) for other in others)

    assert sum(alarms(dataset.groups)) <= 1
    assert any(alarms(None))  # as it would be if each row counted


def test_site_predicts_the_subtype_in_tcga_kidney(real_data):
    table = pd.read_csv(real_data / "pathology/tcga_hipt/tcga_kidney_subset.csv.zip")
    dataset = read_table(table[["case_id", "age", "site", "oncotree_code"]], "oncotree_code", site="site")
    assert f"{WARNING}: 99%" in repr(dataset)
