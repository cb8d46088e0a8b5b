"""`dataset=images`: layouts, formats, subjects and copies."""

import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pandas as pd
import pytest
from helpers import cli
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from small_encoders import COLOURS, picture, write_cells

from fewlabel import InputError, read_images
from fewlabel.data.previews import picture_of


def labels_of(dataset):
    return dict(zip(dataset.ids, dataset.outcome.texts(dataset.y), strict=True))


def as_read(name, folder="cells"):
    dataset = read_images(folder, to_label=True)
    return np.asarray(picture_of(dataset.examples, list(dataset.ids).index(name)), dtype=float)


def test_folders_are_classes_and_other_images_have_no_label():
    truth = write_cells(labelled=3, unlabelled=1)
    picture(99).save("cells/loose.jpg")
    Path("cells/red/.DS_Store").write_text("")
    unlabelled = [path.name for path in Path("cells/unlabelled").iterdir()]
    assert labels_of(read_images("cells")) == truth | dict.fromkeys([*unlabelled, "loose.jpg"], "")


def test_the_folders_of_a_split_are_no_classes():
    truth = write_cells("all/train", 3, 0) | write_cells("all/test", 2, 0, seed=1)
    assert labels_of(read_images("all")) == truth


@pytest.mark.parametrize("written", ["{}.bmp", "{}", "{}.BMP", "C:\\scans\\{}.bmp"])
def test_a_table_names_the_files_in_any_usual_way(written):
    Path("cells").mkdir()
    names = list("abcdefgh")
    for seed, name in enumerate(names):
        picture(seed).save(f"cells/{name}.bmp")
    table = pd.DataFrame({"image": map(written.format, names[:6]), "label": ["x", "y"] * 3})
    assert list(labels_of(read_images("cells", table[::-1])).values()) == [*table.label, "", ""]


def test_files_of_one_name_in_two_folders_are_two_cases():
    for seed, (colour, number) in enumerate((colour, number) for colour in ("red", "blue") for number in range(3)):
        Path("cells", colour).mkdir(parents=True, exist_ok=True)
        picture(seed).save(f"cells/{colour}/{number}.png")
    dataset = read_images("cells")
    assert labels_of(dataset)["red/1.png"] == "red" and labels_of(dataset)["blue/1.png"] == "blue"
    assert dataset.groups is None


def test_a_folder_with_no_labels_is_only_for_suggest():
    write_cells(labelled=0, unlabelled=2)
    assert not read_images("cells", to_label=True).labelled.any()
    with pytest.raises(InputError, match="No image in cells has a label"):
        read_images("cells")


def test_every_bad_file_is_named_at_once():
    write_cells(labelled=3, unlabelled=0)
    picture(1, size=(300, 300)).save("cells/red/cut.jpg")
    Path("cells/red/cut.jpg").write_bytes(Path("cells/red/cut.jpg").read_bytes()[:1500])
    Path("cells/blue/empty.png").write_bytes(b"")
    picture(2).save("cells/stack.tif", save_all=True, append_images=[picture(3)])
    status, _, message = cli("run", "dataset=images", "dataset.path=cells")
    assert status == 2 and not Path("runs").exists()
    assert all(name in message for name in ("cut.jpg", "empty.png", "stack.tif"))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("bits", [8, 16])
def test_an_image_is_turned_as_its_exif_tag_says(orientation, bits):
    """The oracle is the EXIF standard's table of where the stored first row and column belong."""
    Path("cells").mkdir()
    upright = np.asarray(picture(0).convert("L"), dtype=f"uint{bits}")
    turned = upright.T if orientation > 4 else upright
    flips = {1: (), 2: 1, 3: (0, 1), 4: 0, 5: (), 6: 0, 7: (0, 1), 8: 1}[orientation]
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(np.flip(turned, flips).copy()).save("cells/turned.png", exif=exif)
    Image.fromarray(upright).save("cells/upright.png")
    assert_array_equal(as_read("turned.png"), as_read("upright.png"))


@pytest.mark.parametrize(("mode", "ending"), [("CMYK", "jpg"), ("CMYK", "tif"), ("P", "gif"), ("RGBA", "webp")])
def test_any_colour_space_reads_as_the_same_picture(mode, ending):
    Path("cells").mkdir()
    original = picture(0, COLOURS["red"], (96, 80))
    (original.quantize() if mode == "P" else original.convert(mode)).save(f"cells/a.{ending}", quality=98)
    assert np.abs(as_read(f"a.{ending}") - np.asarray(original)).mean() < 6


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("ending", ["png", "tif"])
def test_16_bit_images_share_one_scale(channels, ending):
    Path("cells").mkdir()
    values = np.asarray(picture(0), dtype=np.uint16)[..., :channels].squeeze()
    for name, gain in {"dim": 4, "bright": 16}.items():
        imagecodecs.imwrite(f"cells/{name}.{ending}", values * gain)
    low, high = read_images("cells", to_label=True).reading.pixel_ranges["uint16"]
    for name, gain in {"dim": 4, "bright": 16}.items():
        expected = np.atleast_3d((values * gain - low) * 255 / (high - low)).clip(0, 255)
        assert_allclose(as_read(f"{name}.{ending}")[..., :channels], expected, atol=0.51)


def test_a_picture_that_was_saved_twice_is_one_group():
    truth = write_cells(labelled=12, unlabelled=0)
    first, second, third = (next(Path("cells", colour).iterdir()) for colour in COLOURS)
    shutil.copy(first, "cells/red/copy.png")
    Image.open(second).save("cells/green/compressed.jpg", quality=70)
    Image.open(third).resize((120, 100)).save("cells/larger.bmp")
    dataset = read_images("cells")
    groups = dict(zip(dataset.ids, dataset.groups, strict=True))
    assert len(set(groups.values())) == len(truth)
    copies = ("copy.png", "compressed.jpg", "larger.bmp")
    assert [groups[name] for name in copies] == [groups[path.name] for path in (first, second, third)]


def test_file_names_give_subjects():
    rng = np.random.default_rng(0)
    for patient, tile in np.ndindex(16, 4):
        Path("cells", "ab"[patient % 2]).mkdir(parents=True, exist_ok=True)
        stain = np.random.default_rng(patient).uniform(50, 200, 3)
        picture(rng, stain).save(f"cells/{'ab'[patient % 2]}/K{patient:02}_tile{tile}.png")
    dataset = read_images("cells")
    assert_array_equal(pd.factorize(dataset.groups)[0], pd.factorize(pd.Series(dataset.ids).str[:3])[0])


def test_unrelated_pictures_of_the_suite_are_not_grouped(real_data):
    shutil.unpack_archive(real_data / "suite/images/cifar10.tar.gz", filter="data")
    dataset = read_images("cifar10")
    assert dataset.groups is None or len(set(dataset.groups)) >= len(dataset.y) - 3


def test_two_images_of_different_depths_share_a_scale_that_holds_both():
    Path("cells").mkdir()
    values = np.asarray(picture(0).convert("L"), dtype=np.uint16)
    for name, gain in {"a": 16, "b": 256}.items():
        Image.fromarray(values * gain).save(f"cells/{name}.tif")
    low, high = read_images("cells", to_label=True).reading.pixel_ranges["uint16"]
    assert low < 16 * np.median(values) < 256 * np.median(values) < high
