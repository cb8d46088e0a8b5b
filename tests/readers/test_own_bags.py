import os
import shutil
import struct
import tarfile
import zlib
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import OWN_SLIDES, answers, cli, succeed, witness_bags, write_slides
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import savemat

import fewlabel
from fewlabel.core.errors import InputError, Question
from fewlabel.readers.bags import folder_bags
from fewlabel.readers.user_bags import read_bags
from fewlabel.study.splits import Protocol, make_split


def assert_same_bags(dataset, bags):
    assert sorted(dataset.ids) == sorted(bags)
    for name, bag in zip(dataset.ids, dataset.examples, strict=True):
        assert_allclose(bag, bags[name], rtol=1e-6)


def test_a_folder_as_clam_writes_it():
    bags = write_slides()
    dataset = read_bags("slides", labels="labels.csv")
    assert_same_bags(dataset, bags)
    assert set(dataset.ids[dataset.y == -1]) == set(list(bags)[-4:])
    assert all(name.startswith(group) for name, group in zip(dataset.ids[:20], dataset.groups, strict=False))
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
        elif ending == "pt":
            torch.save(torch.tensor(bag), path)
        else:
            np.save(path, bag)
    monkeypatch.setattr(folder_bags, "IN_MEMORY_BYTES", 0)
    dataset = read_bags("other", labels="labels.csv")
    assert isinstance(dataset.examples.source, folder_bags.FileSource)
    assert_same_bags(dataset, bags)


def test_a_long_table_in_any_row_order():
    source = witness_bags(12)
    table = pd.DataFrame(np.concatenate(list(source.examples))).add_prefix("f")
    table["slide"] = np.repeat([f"{n:03}" for n in range(12)], source.examples.sizes)
    table["label"] = np.repeat(["a", "b"] * 5 + ["", ""], source.examples.sizes)
    table.iloc[np.argsort(table.groupby("slide").cumcount(), kind="stable")].to_csv("long.csv", index=False, sep=";")
    dataset = read_bags("long.csv", bag="slide")
    assert_same_bags(dataset, {f"{n:03}": bag for n, bag in enumerate(source.examples)})
    assert list(dataset.y) == [0, 1] * 5 + [-1, -1]


def test_a_folder_of_images_for_each_bag():
    pixels = np.random.default_rng(0).integers(0, 256, (4, 2, 9, 9, 3), dtype=np.uint8)
    for bag, number in np.ndindex(4, 2):
        Path(f"patches/s{bag}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[bag, number]).save(f"patches/s{bag}/patch_{9 * number}_18.png")
    Path("labels.csv").write_text("slide,label\ns0,a\ns1,b\n")
    dataset = read_bags("patches", labels="labels.csv")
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
        read_bags("slides", labels="labels.csv")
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
        read_bags("slides", labels="labels.csv")


def write_bags(names, folder="feats", seed=0, ending="npy"):
    rng, bags = np.random.default_rng(seed), {}
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in map(str, names):
        bags[name] = rng.normal(size=(3, 4)).astype(np.float32)
        path = Path(folder, f"{name}.{ending}")
        if ending == "h5":
            write_h5(path, features=bags[name], coords=np.zeros((3, 2)))
        else:
            torch.save(torch.tensor(bags[name]), path) if ending == "pt" else np.save(path, bags[name])
    return bags


def write_h5(path, **arrays):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(arrays)


def write_labels(slides, **columns):
    labels = ["ab"[row % 2] for row in range(len(slides))]
    pd.DataFrame(columns | {"slide": slides, "label": labels}).to_csv("labels.csv", index=False)


def write_tiles(folder, n=3, seed=0, ending="png", size=8):
    """Return the tiles as they should be read."""
    pixels = np.random.default_rng(seed).integers(0, 256, (n, size, size, 3), dtype=np.uint8)
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, tile in enumerate(pixels):
        Image.fromarray(tile).save(f"{folder}/t{number}.{ending}", lossless=True)
    return pixels.transpose(0, 3, 1, 2)


def load(path="feats", **settings):
    return read_bags(path, **{"labels": "labels.csv"} | settings)


def labels_of(dataset):
    return {name: dataset.classes[code] for name, code in zip(dataset.ids, dataset.y, strict=True) if code >= 0}


def together(dataset):
    """Return the groups of more than one bag."""
    groups = [] if dataset.groups is None else [dataset.ids[dataset.groups == name] for name in set(dataset.groups)]
    return sorted(sorted(group) for group in groups if len(group) > 1)


def follow_each_answer(*words):
    status, _, err = cli("inspect", *words)
    assert status == 2
    return [succeed("inspect", *words, *answer) for answer in answers(err)]


@pytest.mark.parametrize("n_files", [12, 11], ids=["all_files", "one_file_short"])
def test_slides_never_get_the_labels_of_patients_with_the_same_numbers(n_files):
    write_bags(range(1, n_files + 1))
    write_labels([5, 12, 2, 1, 9, 8], patient=[1, 2, 3, 4, 5, 6])
    if n_files == 11:
        with pytest.raises(InputError, match="no file: 12"):
            load()
    else:
        dataset = load()
        assert labels_of(dataset) == {"5": "a", "12": "b", "2": "a", "1": "b", "9": "a", "8": "b"}
        assert any("column 'slide'" in note for note in dataset.notes)


def test_two_columns_that_could_name_the_bags_are_a_question():
    write_bags(range(1, 9))
    table = {"donor": range(1, 9), "scan no": [2, 3, 4, 5, 6, 7, 8, 1], "label": list("abababab")}
    pd.DataFrame(table).to_csv("labels.csv", index=False)
    first, second = follow_each_answer("dataset=bags", "dataset.path=feats", "dataset.labels=labels.csv")
    assert "column 'donor'" in first
    assert "column 'scan no'" in second


def test_row_numbers_grades_and_labels_are_not_taken_for_ids():
    write_bags(range(6))
    table = pd.DataFrame({"grade": [1, 2, 3, 1, 2, 3], "sample": [1, 0, 3, 2, 5, 4], "label": [0, 1] * 3})
    table.to_csv("labels.csv")
    assert labels_of(load()) == {"1": "0", "0": "1", "3": "0", "2": "1", "5": "0", "4": "1"}


@pytest.mark.parametrize(
    ("files", "cells"),
    [
        (["71", "72"], ["71.0", "72.0"]),
        (["007", "008"], ["7", "8"]),
        (["7", "8"], ["007", "008"]),
        (["7", "007"], ["7", "007"]),
        (["s1", "s2"], ["/scans/s1.svs", "D:\\scans\\S2.ome.tiff"]),
    ],
)
def test_ids_match_in_other_spellings(files, cells):
    write_bags(files)
    write_labels(cells)
    assert labels_of(load()) == dict(zip(files, "ab", strict=True))


def test_a_number_that_fits_two_files_matches_neither():
    write_bags(["07", "007", "8"])
    write_labels(["7", "8"])
    with pytest.raises(InputError, match="no file: 7"):
        load()


def write_two_tables():
    write_bags(f"scan{number}" for number in range(8))
    patients = {"PATIENT": ["D", "C", "B", "A", "E"], "MSI": ["high", "low", "low", "high", "low"]}
    pd.DataFrame(patients).to_csv("clini.csv", index=False)
    slides = {"FILENAME": [f"scan{number}.h5" for number in range(8)], "patient": list("ABCDABCF")}
    pd.DataFrame(slides).to_csv("slide table.csv", index=False)


@pytest.mark.parametrize(
    "tables",
    [
        {"labels": "clini.csv", "slides": "slide table.csv"},
        {"labels": "slide table.csv", "slides": "clini.csv"},
    ],
)
def test_a_table_of_patients_with_a_table_of_slides(tables):
    write_two_tables()
    dataset = load(label="MSI", **tables)
    assert list(labels_of(dataset).values()) == ["high", "low", "low", "high", "high", "low", "low"]
    assert together(dataset) == [["scan0", "scan4"], ["scan1", "scan5"], ["scan2", "scan6"]]
    assert "1 patients of clini.csv have no row in slide table.csv: E." in dataset.notes


@pytest.mark.parametrize("given", ["clini.csv", "slide table.csv"])
def test_one_of_two_tables_names_the_other(given):
    write_two_tables()
    (out,) = follow_each_answer("dataset=bags", "dataset.path=feats", f"dataset.labels={given}", "dataset.label=MSI")
    assert "Matched 8 bags" in out


@pytest.mark.parametrize(
    ("pattern", "patient"),
    [
        ("P{n}-{k}", "P{n}"),
        ("P{n}{k}", "P{n}"),
        ("{k}_stain_{n:03}", "{n}"),
        ("S{n}-{k}", "case {n}0"),
        ("P{n}_{k}", ""),
    ],
)
def test_a_bag_with_no_row_stays_with_the_patient_that_its_name_shows(pattern, patient):
    listed = [pattern.format(n=n, k="a") for n in (1, 2, 3, 12)]
    write_bags([*listed, pattern.format(n=12, k="b"), pattern.format(n=21, k="b")])
    write_labels(listed, **{"case_id": [patient.format(n=n) for n in (1, 2, 3, 12)]} if patient else {})
    assert together(load()) == [[listed[3], pattern.format(n=12, k="b")]]


def test_random_names_show_no_patient():
    names = [np.random.default_rng(seed).bytes(8).hex() for seed in range(400)]
    write_bags(names)
    write_labels(names[:8])
    assert load().groups is None


def test_tcga_barcodes_are_patients_without_a_column():
    names = ["TCGA-A1-0001-01Z-DX1", "TCGA-A1-0001-01Z-DX2", "TCGA-A1-0002-01Z-DX1"]
    write_bags(names)
    write_labels(names)
    assert together(load()) == [names[:2]]
    assert load(group="none").groups is None


@pytest.mark.parametrize("layout", ["folder", "lazy", "long", "mat"])
def test_copies_of_a_bag_join_their_patients(layout, monkeypatch):
    bags = write_bags(range(10, 18))
    bags["12"] = bags["11"][::-1]
    np.save("feats/12.npy", bags["12"])
    write_labels(list(bags), case_id=list("ppqqrstu"))
    features, ids = np.concatenate(list(bags.values())), np.repeat(range(10, 18), 3)
    pd.DataFrame(features).add_prefix("f").assign(bag=ids).to_csv("long.csv", index=False)
    savemat("bags.mat", {"features": features, "bag_ids": ids})
    if layout == "lazy":
        monkeypatch.setattr(folder_bags, "IN_MEMORY_BYTES", 0)
    assert together(load({"long": "long.csv", "mat": "bags.mat"}.get(layout, "feats"))) == [["10", "11", "12", "13"]]


def test_tiny_discrete_bags_are_equal_by_chance():
    names = list(write_bags(f"s{number}" for number in range(40)))
    for name, bag in zip(names, np.random.default_rng(0).integers(0, 2, (40, 2, 3)), strict=True):
        np.save(f"feats/{name}.npy", bag)
    write_labels(names)
    assert load().groups is None


def test_clam_folders_complete_each_other_and_subfolders_are_read():
    bags = write_bags(["s0", "s1", "s2"], "feats/pt_files", ending="pt")
    write_bags(["s0"], "feats/h5_files", ending="h5")
    bags |= write_bags(["u1"], "feats/unlabelled/batch 2", seed=1)
    write_h5("feats/u2/features.h5", features=bags.setdefault("u2", np.ones((1, 4))))
    Path("feats/loop").symlink_to(Path("feats").resolve())
    write_labels(["s0", "s1"])
    dataset = load()
    assert_same_bags(dataset, bags)
    assert [xy is not None for xy in dataset.coords] == [True, False, False, False, False]


def test_a_trident_job_is_read_and_the_rest_is_named():
    bags = write_bags(["s0", "s1"], "job/20x/features_uni", ending="h5")
    write_h5("job/20x/patches/s0_patches.h5", coords=np.zeros((3, 2)))
    write_tiles("job/thumbnails")
    Path("job/20x/features_uni/s2.h5.lock").touch()
    write_labels(list(bags))
    dataset = load("job")
    assert_same_bags(dataset, bags)
    assert "thumbnails/ (3 files), 20x/patches/ (1 file), 20x/features_uni/s2.h5.lock." in dataset.notes[0]


def test_several_encoders_are_a_question():
    for seed, encoder in enumerate(["conch", "uni v2"]):
        write_bags(["s0", "s1"], f"job/20x/features_{encoder}", seed, "h5")
    write_labels(["s0", "s1"])
    outs = follow_each_answer("dataset=bags", "dataset.path=job", "dataset.labels=labels.csv")
    assert ["features_conch" in out for out in outs] == [True, False]


def test_one_vector_for_each_slide_as_trident_writes_it():
    vectors = np.random.default_rng(0).normal(size=(2, 6)).astype(np.float32)
    write_h5("feats/s0.h5", features=vectors[0], coords=np.zeros((9, 2)))
    torch.save(vectors[1], "feats/s1.pt")
    write_labels(["s0", "s1"])
    assert_same_bags(load(), {"s0": vectors[:1], "s1": vectors[1:]})


@pytest.mark.parametrize(("folder", "ending"), [("feats", "h5"), ("feats/unlabelled", "npy")])
def test_two_files_of_one_name_must_agree(folder, ending):
    bags = write_bags(["s0", "s1"])
    write_labels(list(bags))
    write_bags(["s0"], folder, ending=ending)
    assert_same_bags(load(), bags)
    write_bags(["s0"], folder, seed=1, ending=ending)
    with pytest.raises(InputError, match=r"different contents: s0\.\w+ and \S*s0\.npy") as error:
        load()
    assert not isinstance(error.value, Question)


def test_a_file_rewritten_in_use_is_refused_and_a_touched_one_is_not(monkeypatch):
    bags = write_bags(["s0", "s1"])
    write_labels(list(bags))
    monkeypatch.setattr(folder_bags, "IN_MEMORY_BYTES", 0)
    dataset = load()
    np.save("feats/s0.npy", bags["s0"] + 1)
    for name in bags:
        os.utime(f"feats/{name}.npy", (0, 0))
    assert_array_equal(dataset.examples[1], bags["s1"])
    with pytest.raises(InputError, match=r"s0\.npy changed"):
        dataset.examples[0]


@pytest.mark.parametrize("setting", ["keep=[a]", "drop=[a]", "numeric=[a]", "decimal=.", "sheet=a", "image_size=8"])
def test_a_setting_that_would_do_nothing_is_refused(setting):
    write_slides()
    status, _, err = cli("inspect", *OWN_SLIDES, f"dataset.{setting}")
    assert status == 2
    assert f"Leave out dataset.{setting.partition('=')[0]}," in err


def test_tiles_are_found_wherever_a_bag_keeps_them():
    bags = {
        "s0": write_tiles("in/s0/tiles"),
        "s1": write_tiles("in/s1", seed=1, ending="webp"),
        "u0": write_tiles("in/unlabelled/u0", seed=2),
        "u1": write_tiles("in/unlabelled/u1/20x", seed=3),
    }
    write_tiles("in/s0", n=1, size=30)
    write_tiles("in/s1/masks")
    shutil.copy("in/s0/t0.png", "in/s1/thumbnail.png")
    np.save("in/s1/coords.npy", np.zeros((3, 2)))
    write_labels(["s0", "s1"])
    dataset = load("in")
    assert_same_bags(dataset, bags)
    assert "s1/masks/ (3 files), s0/t0.png, s1/coords.npy, s1/thumbnail.png." in dataset.notes[0]


def test_two_magnifications_in_a_bag_are_refused():
    for seed, folder in enumerate(["s0/10x", "s0/20x", "s1/20x"]):
        write_tiles(f"in/{folder}", seed=seed)
    write_labels(["s0", "s1"])
    with pytest.raises(InputError, match="s0/10x and s0/20x"):
        load("in")


@pytest.mark.parametrize("pattern", ["in/{}.tif", "in/{}/stack.tiff"])
def test_each_page_of_a_tiff_is_an_instance(pattern):
    stacks = {f"s{n}": np.random.default_rng(n).integers(0, 256, (n + 1, 8, 8), dtype=np.uint8) for n in range(3)}
    for name, stack in stacks.items():
        Path(pattern.format(name)).parent.mkdir(parents=True, exist_ok=True)
        first, *rest = map(Image.fromarray, stack)
        first.save(pattern.format(name), save_all=True, append_images=rest)
    write_labels(list(stacks))
    assert_same_bags(load("in"), {name: stack[:, None] for name, stack in stacks.items()})


def png_of_16_bits(channels):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", 8, 8, 16, {1: 0, 2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    rows = (b"\0" + b"\x0f\xa0" * 8 * channels) * 8
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def rgb_tiff_of_16_bits():
    tags = {256: 8, 257: 8, 258: 16, 259: 1, 262: 2, 273: 8, 277: 3, 278: 8, 279: 384}
    entries = b"".join(struct.pack("<HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<I", 392) + b"\xa0\x0f" * 192 + struct.pack("<H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        *[("x.png", png_of_16_bits(channels), "more than 8 bits") for channels in (1, 2, 3, 4)],
        ("x.tif", rgb_tiff_of_16_bits(), "more than 8 bits"),
        ("x.ppm", b"P6 8 8 65535\n" + b"\x0f\xa0" * 192, "more than 8 bits"),
        ("x.heic", b"", "heic images"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_images_that_would_be_misread_are_refused_by_name(name, content, message):
    write_tiles("in/s0")
    write_tiles("in/s1")
    Path("in/s1", name).write_bytes(content)
    write_labels(["s0", "s1"])
    with pytest.raises(InputError, match=f"{message}.*: s1"):
        load("in")


def test_palettes_give_their_colours_and_transparency_is_white():
    palette = Image.new("P", (4, 4), 1)
    palette.putpalette([0, 0, 0, 200, 30, 90])
    images = {"s0": palette, "s1": Image.new("RGBA", (4, 4), (9, 8, 7, 255)), "s2": Image.new("RGBA", (4, 4))}
    for name, image in images.items():
        Path("in", name).mkdir(parents=True)
        image.save(f"in/{name}/t.png")
    write_labels(list(images))
    assert [list(bag[0, :, 0, 0]) for bag in load("in").examples] == [[200, 30, 90], [9, 8, 7], [255, 255, 255]]


def test_each_bag_gets_one_prediction_whatever_lies_beside_it():
    for number in range(8):
        write_tiles(f"in/s{number}", seed=number)
    write_labels([f"s{number}" for number in range(8)])
    settings = ["dataset.path=in", "dataset.labels=labels.csv", "dataset.image_size=8", "method=supervised"]
    succeed("fit", "dataset=bags", *settings, "tracker=none", "out=study")
    Path("new/grey").mkdir(parents=True)
    Image.new("L", (8, 8), 90).save("new/grey/t.png")
    succeed("predict", "study/model", "new", "--out", "alone.csv")
    write_tiles("new/later/large/tiles", size=20)
    succeed("predict", "study/model", "new", "--out", "both.csv")
    alone, both = pd.read_csv("alone.csv"), pd.read_csv("both.csv")
    assert list(both.id) == ["grey", "large"]
    assert both.p_a[0] == pytest.approx(alone.p_a[0], abs=1e-6)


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
    dataset = read_bags(str(real_data / "mil" / path), **settings)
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
    dataset = read_bags("tcga_kidney", labels=str(home / "tcga_kidney_subset.csv.zip"), label="oncotree_code")
    assert dict(zip(dataset.classes, np.bincount(dataset.y), strict=True)) == {"CCRCC": 498, "CHRCC": 118, "PRCC": 289}
    patients = np.array([name[:12] for name in dataset.ids])
    assert len(set(patients)) == 866
    for repeat, fold in np.ndindex(5, 10):
        split = make_split(dataset, Protocol(labels=60), repeat, fold)
        assert not set(patients[split.train]) & set(patients[split.test])


def test_bags_of_zeros_and_a_mix_of_extractors_are_named():
    names = list(write_bags(["s0", "s1", "s2", "s3"], ending="h5"))
    write_labels(names)
    assert len(load().notes) == 1
    write_h5("feats/s3.h5", features=np.zeros((3, 4)))
    for name, extractor in zip(names, ["uni", "uni", "conch"], strict=False):
        with h5py.File(f"feats/{name}.h5", "a") as file:
            file.attrs["extractor"] = extractor
    notes = " ".join(load().notes)
    assert "extraction has failed: s3.h5." in notes
    assert "uni (s0.h5, s1.h5), conch (s2.h5)" in notes


def test_a_slide_with_no_tissue_is_named_and_stops_only_a_cohort_that_labels_it():
    names = list(write_slides())
    succeed("fit", *OWN_SLIDES, "method=supervised", "--no-estimate", "out=mine")
    write_h5(f"slides/{names[-2]}.h5", features=np.empty((0, 5)), coords=np.empty((0, 2)))
    write_h5(f"slides/{names[-3]}.h5", features=np.zeros((3, 5)))
    dataset = read_bags("slides", "labels.csv")
    assert sorted(dataset.ids) == sorted({*names} - {*names[-3:-1]}) and dataset.n_labels == 20
    assert f"they have no instances: {names[-2]}.h5" in dataset.description()
    with pytest.warns(UserWarning) as warned:
        assert len(fewlabel.load_model("mine").predict("slides")) == 22
    assert all(any(name in str(one.message) for one in warned) for name in names[-3:-1])
    write_h5(f"slides/{names[0]}.h5", features=np.empty((0, 5)))
    with pytest.raises(InputError, match=f"empty: {names[0]}"):
        read_bags("slides", "labels.csv")
