"""Given splits, and each site left out in turn."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import BRIEF, answers, cli, noise, run
from sklearn.model_selection import LeaveOneGroupOut, PredefinedSplit

import fewlabel
from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest
from fewlabel.study.designs import given_splits, sites_in_turn
from fewlabel.study.protocol_checks import check_protocol
from fewlabel.study.splits import Protocol, make_split

ROWS = np.arange(60)
IDS = np.array([f"case.{row:02}" for row in ROWS])
FOLDS = ROWS // 2 % 3
TABLE = noise(60).assign(id=IDS, label=np.array(["a", "b"])[ROWS // 2 % 2], patient=ROWS // 2, site=ROWS // 20)


def data(table=TABLE):
    return fewlabel.read_table(table, site="site")


def protocol(design, **settings):
    return Protocol(len(design.test), design=design, **settings)


def sides(dataset, design):
    splits = [make_split(dataset, protocol(design), 0, fold) for fold in range(len(design.test))]
    return [(sorted(split.train), list(split.test)) for split in splits]


def as_lists(splitter):
    return [(list(train), list(test)) for train, test in splitter]


def study(dataset=None, **arguments):
    return fewlabel.run(
        dataset or data(), "supervised", out="study", workers=1, report=False, verbose=False, **arguments
    )


def write_folds(name="folds.csv", folds=FOLDS):
    pd.DataFrame({"id": IDS, "fold": folds})[::-1].to_csv(name, index=False)
    return Path(name)


def write_clam(folder, forms):
    Path(folder).mkdir()
    for fold in range(3):
        val = (fold != FOLDS) & (ROWS < 12)
        marks = pd.DataFrame({"train": (fold != FOLDS) & ~val, "val": val, "test": fold == FOLDS}, IDS)
        lists = pd.DataFrame({side: pd.Series(IDS[marks[side]]) for side in marks})
        tables = {"": lists, "_bool": marks, "_descriptor": marks.groupby(TABLE.label.to_numpy()).sum()}
        for form in forms:
            tables[form].to_csv(f"{folder}/splits_{5 * fold}{form}.csv")
    return Path(folder)


def test_every_form_gives_the_same_folds():
    columns = {f"fold_{fold}": np.where(fold == FOLDS, "Test", "train") for fold in range(3)}
    sources = [
        write_folds(),
        write_clam("lists", [""]),
        write_clam("marks", ["_bool", "_descriptor"]),
        write_clam("all", ["", "_bool", "_descriptor"]),
        pd.DataFrame({"name": IDS, **columns}),
        pd.DataFrame({"patient": ROWS[::2] // 2, "Fold": FOLDS[::2] + 1.0}),
    ]
    designs = [given_splits(data(), source, "refuse") for source in sources]
    assert len({design.key for design in designs}) == 1
    assert sides(data(), designs[0]) == as_lists(PredefinedSplit(FOLDS).split())


def test_cases_that_a_split_does_not_list():
    dataset = data(TABLE.assign(label=TABLE.label.mask(np.isin(ROWS, [0, 41, 42]))))
    listed = pd.DataFrame({"id": [*IDS, "other"], "split": ["train"] * 40 + ["test"] * 21}).drop([0, 2, 3, 41])
    design = given_splits(dataset, listed, "refuse")
    # Of the unlabelled cases, 0 trains, 41 is a test patient's, and 42 is listed as a test case.
    assert sides(dataset, design) == [([0, 1, *range(4, 40)], [40, *range(43, 60)])]
    assert design.test_ratio(dataset.labelled) == 18 / 37
    assert "2 labelled cases are in no split, and are left out: case.02, case.03." in design.notes
    assert "1 names in the splits are not in table: other." in design.notes


def test_minus_one_always_trains():
    folds = np.where(FOLDS == 0, -1, FOLDS)
    design = given_splits(data(), write_folds(folds=folds), "refuse")
    assert sides(data(), design) == as_lists(PredefinedSplit(folds).split())


def test_a_shared_patient_is_refused_dropped_or_allowed():
    TABLE.assign(patient=[f"p{row // 2}" for row in ROWS]).to_csv("cases.csv", index=False)
    write_folds("my folds=1.csv", np.where(ROWS < 41, "train", "test"))
    settings = ["dataset=table", "dataset.path=cases.csv", "protocol.splits=my folds=1.csv"]
    status, _, message = cli("run", *BRIEF, *settings)
    assert status == 2
    assert "my folds=1.csv: p20\n" in message
    for answer in answers(message):
        run(*settings, *answer)
    cells = fewlabel.load_study("study").cells
    trained = {result.cell.variant[-1]: [record.n_labelled for record in result.records] for result in cells}
    assert trained == {"protocol.overlap=drop": [40], "protocol.overlap=allow": [41]}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": IDS, "part": FOLDS}, "describes no splits"),
        ({"id": IDS, "fold": FOLDS, "split": "train"}, "Several columns"),
        ({"id": IDS, "fold": None}, "puts no case in a fold"),
        ({"name": ["x", "y"], "fold": [0, 1]}, "No column of .* names the cases"),
        ({"train": ["x"], "test": ["y"]}, "names no case of table"),
        ({"train": IDS[:31], "test": IDS[29:]}, r"both trains and tests on case\.29, case\.30"),
        ({"id": IDS, "split": ["train", "tset"] * 30}, "row 2, column 'split' holds 'tset'"),
        ({"id": IDS, "fold": ["#REF!", *FOLDS[1:]]}, "row 1, column 'fold' holds '#REF!'"),
        ({"id": IDS, "split": "train"}, "tests no labelled case"),
        ({"id": IDS, "fold": TABLE.label}, "has 0 labelled to train on in fold a"),
    ],
)
def test_unusable_splits_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        check_protocol(data(), protocol(given_splits(data(), pd.DataFrame(columns), "refuse")), 1)


def test_a_fold_column_in_the_data_must_be_no_feature():
    table = TABLE.assign(fold=FOLDS)
    with pytest.raises(InputError, match=r"drop=\['fold'\]"):
        given_splits(data(table), table, "refuse")
    assert len(given_splits(fewlabel.read_table(table, drop=["fold"]), table, "refuse").test) == 3


def test_sites_are_left_out_as_scikit_learn_does():
    assert sides(data(), sites_in_turn(data())) == as_lists(LeaveOneGroupOut().split(ROWS, groups=TABLE.site))


def test_nothing_of_a_test_site_or_its_patients_trains():
    site = np.repeat(["x", "y", "pool", ""], [21, 19, 16, 4])
    dataset = data(TABLE.assign(site=site, label=TABLE.label.mask((site == "pool") | (ROWS == 0))))
    # Rows 20 and 21 are one patient, at two sites.
    assert sides(dataset, sites_in_turn(dataset)) == [
        ([*range(22, 60)], [*range(1, 21)]),
        ([*range(20), *range(40, 60)], [*range(21, 40)]),
    ]


@pytest.mark.parametrize(
    ("dataset", "arguments", "message"),
    [
        (fewlabel.read_table(TABLE), {}, "Name their column with"),
        (data(TABLE.assign(site="x")), {}, "all at the site 'x'"),
        (data(TABLE.assign(site=TABLE.label + "x")), {}, "0 labelled to train on in the fold that leaves out the site"),
        (data(), {"labels": 41}, "Set labels to 40 or less"),
        (data(), {"splits": "folds.csv"}, "Give one of them"),
        (data(), {"holdout": "patient"}, "holdout must be"),
        ("digit_bags", {}, "drawn anew for each fold"),
    ],
    ids=range(7),
)
def test_unusable_holdouts_are_refused(dataset, arguments, message):
    with pytest.raises(InputError, match=message):
        study(dataset, **{"holdout": "site"} | arguments)


def test_a_test_site_may_hold_one_class():
    site = np.where((TABLE.label == "a") & (ROWS < 20), "only a", ROWS // 30)
    (result,) = study(data(TABLE.assign(site=site)), holdout="site").cells
    assert [set(record.sites) for record in result.records] == [{"0"}, {"1"}, {"only a"}]
    assert set(result.records[2].y_true) == {0}


def test_designs_share_a_study_and_are_never_paired():
    Path("other").mkdir()
    study(folds=3, repeats=1)
    study(holdout="site")
    study(splits=write_folds())
    study(splits=write_folds("other/folds.csv", np.where(ROWS < 48, "train", "test")))
    cells = [result.cell for result in study(holdout="site", labels=10, repeats=2).cells]
    assert {(cell.design, cell.folds, cell.repeats, cell.test_ratio) for cell in cells} == {
        ("random", 3, 1, None),
        ("sites", 3, 1, 0.5),
        ("given", 3, 1, 0.5),
        ("given", 1, 1, 0.25),
        ("sites", 3, 2, 0.5),
    }
    assert len({cell.pairing for cell in cells}) == len({(*cell.variant, cell.labels) for cell in cells}) == 5


def test_moved_splits_recompute_nothing():
    (first,) = study(splits=write_folds()).cells
    (second,) = study(splits=shutil.move("folds.csv", "renamed.csv"), folds=4).cells
    assert second.cell.cell_id == first.cell.cell_id
    assert [record.seconds for record in second.records] == [record.seconds for record in first.records]


def test_a_budget_draws_other_labels_in_each_repeat():
    budget = protocol(sites_in_turn(data()), labels=10)
    splits = [make_split(data(), budget, repeat, 0) for repeat in range(2)]
    first, second = (set(split.train[split.y_train >= 0]) for split in splits)
    assert len(first) == len(second) == 10
    assert first != second
    assert min(first | second) >= 20


def test_random_folds_keep_their_pairing():
    (result,) = study(folds=3, repeats=1).cells
    released = {"folds": 3, "seed": 0, "labels": None, "sampling": "balanced"}
    assert result.cell.pairing == digest("table", data().fingerprint, released)


def test_hipt_splits_share_patients(real_data):
    folder = real_data / "pathology/tcga_hipt"
    with tarfile.open(folder / "tcga_kidney.tar.gz") as archive:
        archive.extractall(members=[one for one in archive if "/splits/" in one.name], filter="data")
    table = pd.read_csv(folder / "tcga_kidney_subset.csv.zip")
    dataset = fewlabel.read_table(
        table[["case_id", "slide_id", "age", "oncotree_code"]], "oncotree_code", id="slide_id"
    )
    with pytest.raises(InputError, match="in 10 of 10 splits"):
        given_splits(dataset, Path("tcga_kidney/splits"), "refuse")
    design = given_splits(dataset, Path("tcga_kidney/splits"), "drop")
    for fold, (train, test) in enumerate(sides(dataset, design)):
        listed = pd.read_csv(f"tcga_kidney/splits/splits_{fold}.csv").test + ".svs"
        assert set(dataset.ids[test]) == set(listed) & set(table.slide_id)
        assert not set(table.case_id[train]) & set(table.case_id[test])
