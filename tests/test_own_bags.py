import tarfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import cli, witness_bags, write_slides
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from fewlabel.data import folder_bags
from fewlabel.data.user_bags import load_bags
from fewlabel.errors import InputError
from fewlabel.evaluation.splits import Protocol, make_split


def assert_same_bags(dataset, bags):
    assert sorted(dataset.ids) == sorted(bags)
    for name, bag in zip(dataset.ids, dataset.examples, strict=True):
        assert_allclose(bag, bags[name], rtol=1e-6)


def test_a_folder_as_clam_writes_it():
    bags = write_slides()
    dataset = load_bags("slides", labels="labels.csv")
    assert_same_bags(dataset, bags)
    assert set(dataset.ids[dataset.y == -1]) == set(list(bags)[-4:])
    assert all(name.casefold().startswith(group) for name, group in zip(dataset.ids[:20], dataset.groups, strict=False))
    assert_array_equal(dataset.coords[0][:2], [[0, 0], [0, 256]])


@pytest.mark.parametrize("ending", ["pt", "npy", "h5"])
def test_each_kind_of_file_lazily(ending, monkeypatch):
    bags = write_slides()
    Path("other").mkdir()
    for name, bag in bags.items():
        path = Path("other", f"{name}.{ending}")
        if ending == "h5":
            with h5py.File(path, "w") as file:
                file["feats"] = bag[None]
        else:
            torch.save(torch.tensor(bag), path) if ending == "pt" else np.save(path, bag)
    monkeypatch.setattr(folder_bags, "IN_MEMORY_BYTES", 0)
    dataset = load_bags("other", labels="labels.csv")
    assert isinstance(dataset.examples.source, folder_bags.FileSource)
    assert_same_bags(dataset, bags)


def test_a_long_table_in_any_row_order():
    source = witness_bags(12)
    table = pd.DataFrame(np.concatenate(list(source.examples))).add_prefix("f")
    table["slide"] = np.repeat([f"{n:03}" for n in range(12)], source.examples.sizes)
    table["label"] = np.repeat(["a", "b"] * 5 + ["", ""], source.examples.sizes)
    table.iloc[np.argsort(table.groupby("slide").cumcount(), kind="stable")].to_csv("long.csv", index=False, sep=";")
    dataset = load_bags("long.csv", bag="slide")
    assert_same_bags(dataset, {f"{n:03}": bag for n, bag in enumerate(source.examples)})
    assert list(dataset.y) == [0, 1] * 5 + [-1, -1]


def test_a_folder_of_images_for_each_bag():
    pixels = np.random.default_rng(0).integers(0, 256, (4, 2, 9, 9, 3), dtype=np.uint8)
    for bag, number in np.ndindex(4, 2):
        Path(f"patches/s{bag}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[bag, number]).save(f"patches/s{bag}/patch_{9 * number}_18.png")
    Path("labels.csv").write_text("slide,label\ns0,a\ns1,b\n")
    dataset = load_bags("patches", labels="labels.csv")
    assert_same_bags(dataset, {f"s{n}": bag.transpose(0, 3, 1, 2) for n, bag in enumerate(pixels)})
    assert_array_equal(dataset.coords[0], [[0, 18], [9, 18]])


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_bad_bags_are_named_together_and_no_code_runs():
    write_slides()
    np.save("slides/wide.npy", np.ones((2, 9)))
    np.save("slides/hollow.npy", np.ones((0, 5)))
    np.save("slides/gap.npy", np.full((2, 5), np.nan))
    np.save("slides/objects.npy", np.array([LeavesAMark()]))
    torch.save(LeavesAMark(), "slides/pickled.pt")
    with pytest.raises(InputError) as error:
        load_bags("slides", labels="labels.csv")
    for line in (
        "than 5: wide.npy (9)",
        "empty: hollow.npy",
        "non-finite values: gap.npy",
        "objects.npy",
        "pickled.pt",
    ):
        assert line in str(error.value)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("row", "message"),
    [("P9,lost.svs,tumour", "no file: lost.svs"), ("P00,P00-0.A1,tumour", "conflicting labels: P00-0")],
)
def test_bad_label_rows_are_named(row, message):
    write_slides()
    Path("labels.csv").write_text(Path("labels.csv").read_text() + row)
    with pytest.raises(InputError, match=message):
        load_bags("slides", labels="labels.csv")


@pytest.mark.parametrize(
    ("path", "settings", "counts"),
    [
        ("andrews_mat/musk1norm_matlab.mat", {}, (92, 47, 476, 166)),
        ("arff/musk1.arff", {}, (92, 47, 476, 166)),
        ("arff/ImageElephant.arff", {}, (200, 100, 1391, 230)),
        ("arff/mutagenesis3_atoms.arff", {}, (188, 125, 1618, 10)),
        ("csv/musk1.csv", {"bag": 1, "label": 0}, (92, 47, 476, 166)),
        ("csv/ucsb_breast_cancer.csv.gz", {"bag": 1, "label": 0}, (58, 26, 2002, 708)),
        ("musk_uci/clean1.data", {"bag": 0, "label": -1}, (92, 47, 476, 166)),
    ],
)
def test_real_benchmark_files(real_data, path, settings, counts):
    dataset = load_bags(str(real_data / "mil" / path), **settings)
    assert (len(dataset.y), dataset.y.sum(), dataset.examples.sizes.sum(), *dataset.examples.instance_shape) == counts


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("mil/prtools_mat/fte.zip", "Unpack"),
        ("mil/musk_uci/clean1.names", "describes a data set"),
        ("pathology/wsi/*.svs", "is a slide"),
        ("pathology/tcga_hipt/tcga_brca.tar.gz", "Unpack"),
        ("pathology/tcga_hipt/tcga_brca_subset.csv.zip", "is a label table"),
        ("pathology/clam_patches/*.h5", "coordinates with no features"),
        ("pathology/clam_features/*_blockmap.h5", "attention scores"),
        ("pathology/clam_features", "dataset.labels"),
        ("pathology/clam_csv/splits/*/*.csv", "split"),
        ("pathology/clam_csv/transmil*.csv", "split"),
        ("pathology/clam_csv/tumor*.csv", "is a label table"),
    ],
)
def test_real_files_that_are_not_bags_are_explained(real_data, pattern, message):
    outcomes = [cli("inspect", "dataset=bags", f"dataset.path={path}") for path in real_data.glob(pattern)]
    assert outcomes
    for status, _, err in outcomes:
        assert status == 2
        assert message in err.rpartition("/")[2] or message in err.partition(" ")[2].partition(" ")[2]


def test_no_tcga_patient_is_on_both_sides_of_any_fold(real_data):
    home = real_data / "pathology/tcga_hipt"
    with tarfile.open(home / "tcga_kidney.tar.gz") as tar:
        tar.extractall(filter="data")
    dataset = load_bags("tcga_kidney", labels=str(home / "tcga_kidney_subset.csv.zip"), label="oncotree_code")
    assert dict(zip(dataset.classes, np.bincount(dataset.y), strict=True)) == {"CCRCC": 498, "CHRCC": 118, "PRCC": 289}
    patients = np.array([name[:12] for name in dataset.ids])
    assert len(set(patients)) == 866
    for repeat, fold in np.ndindex(5, 10):
        split = make_split(dataset, Protocol(labels=60), repeat, fold)
        assert not set(patients[split.train]) & set(patients[split.test])
