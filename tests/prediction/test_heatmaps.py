from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from numpy.testing import assert_allclose
from PIL import Image

import fewlabel
from fewlabel.calibration.decisions import ClassRule
from fewlabel.core.errors import InputError
from fewlabel.core.outputs import Outputs
from fewlabel.data.schema import Schema
from fewlabel.methods.base import Prediction
from fewlabel.models.model import PredictedCases
from fewlabel.outcomes.classes import Classes
from fewlabel.prediction.class_maps import ClassMaps
from fewlabel.prediction.files import PredictionFiles
from fewlabel.prediction.slide_sizes import read_slide_size
from fewlabel.prediction.thumbnails import Thumbnails
from fewlabel.readers.new_cases import read_cases
from fewlabel.report.heatmaps import class_figure

COORDS = np.array([[1024, 512], [1280, 512], [1024, 768], [1280, 768]])
TRIDENT = {"level0_width": 3200, "level0_height": 1600, "patch_size_level0": 256}
CLAM = {"downsampled_level_dim": [800, 400], "downsample": [4.0, 4.0], "patch_size": 64}
UNCALIBRATED = ClassRule(Classes(("$\\no{$", "yes")), None, np.ones(2))
BY_FIRST_FEATURE = ClassMaps(
    SimpleNamespace(infer=lambda bags: Prediction(np.array([[1 - bag[0, 0], bag[0, 0]] for bag in bags]))), UNCALIBRATED
)


def write_slide(path, attributes=None, coords=COORDS):
    Path(path).parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file["features"], file["coords"] = np.linspace(0, 1, 2 * len(coords)).reshape(-1, 2), coords
        file["coords"].attrs.update(attributes or {})


def write_thumbnail(name, size=(200, 100), mode="RGB"):
    """Write a slide at 1:16, whose only tissue is under the patches."""
    image = Image.new("RGB", size, "white")
    image.paste((200, 80, 160), (64, 32, 96, 64))
    Path("thumbnails").mkdir(exist_ok=True)
    image.convert(mode).save(Path("thumbnails", name))


def thumbnails(scale=None):
    return Thumbnails(Path("thumbnails"), scale, Path("slides"))


def predict(attention=True, **options):
    cases = read_cases("slides", Schema(kind="bags", instance_shape=[2]))
    weights = [np.full(size, 1 / size) for size in cases.examples.sizes]
    prediction = Prediction(np.full((len(weights), 2), 0.5), weights if attention else None)
    predicted = PredictedCases(cases, prediction, UNCALIBRATED, familiarity=None)
    return PredictionFiles(Path("out/p.csv")).write(predicted, Outputs(Path("out")), **options)


@pytest.mark.parametrize("attention", [True, False])
def test_class_maps_are_columns_and_pictures_with_or_without_attention(attention, request):
    if not attention:  # the pictures are the same, so they are drawn once
        request.getfixturevalue("blank_pictures")
    write_slide("slides/a.h5")
    write_slide("slides/b.h5", coords=COORDS[:1])
    predict(attention, class_maps=BY_FIRST_FEATURE)
    table = pd.read_csv("out/p_attention.csv")
    assert list(table) == ["id", "instance", "x", "y", "attention", "p_$\\no{$", "p_yes"]
    assert_allclose(table.p_yes, [0, 2 / 7, 4 / 7, 6 / 7, 0], atol=1e-6)
    assert_allclose(table.attention, [0.25] * 4 + [1] if attention else np.nan)
    assert sorted(path.name for path in Path("out/p_heatmaps").glob("*.png")) == ["a.png", "b.png"]
    assert list(predict(attention=False)) == ["Predictions"]
    assert not list(Path("out").rglob("*.png"))


@pytest.mark.parametrize("method", ["supervised", "ad_mil"])
def test_class_maps_find_the_telling_instances_of_a_real_model(method):
    rng = np.random.default_rng(0)
    bags = [rng.normal(size=(4, 3)) + 8 * (n % 2) * (np.arange(4) == 0)[:, None] for n in range(30)]
    model = fewlabel.fit(fewlabel.read_bags(bags, labels=["no", "yes"] * 15), method=method, estimate=False)
    maps = ClassMaps.of_model(model, model.rule())
    found = maps.of(read_cases(bags[:2], model.schema).examples)
    assert_allclose(found[1], model.predict_proba([row[None] for row in bags[1]]), atol=1e-5)
    assert found[1].yes.argmax() == 0


@pytest.mark.usefixtures("blank_pictures")
@pytest.mark.parametrize("told_by", ["trident", "clam", "scale"])
def test_tiles_lie_on_their_tissue(told_by):
    write_slide("slides/a.1.h5", TRIDENT if told_by == "trident" else None)
    if told_by == "clam":
        write_slide("patches/a.1.h5", CLAM)
    write_thumbnail("a.1.png")
    found = thumbnails(16 if told_by == "scale" else None)
    figure = class_figure(COORDS, {"yes": np.array([0, 1, 0, 0])}, "a", found.backdrop("a.1", COORDS))
    canvas = FigureCanvasAgg(figure)
    canvas.draw()

    def colour(panel, x, y):
        column, row = figure.axes[panel].transData.transform((x, y)).astype(int)
        return np.asarray(canvas.buffer_rgba())[-row, column, :3].tolist()

    assert colour(0, 1060, 550) == colour(0, 1500, 990) == [200, 80, 160]
    assert colour(0, 990, 550) == colour(1, 990, 550) == colour(1, 1570, 550) == [255, 255, 255]
    yellow_on_grey = 0.6 * np.array([253, 231, 37]) + 0.4 * 146
    assert_allclose([colour(1, 1310, 550), colour(1, 1500, 740)], [yellow_on_grey] * 2, atol=3)
    predict(thumbnails=found)
    assert found.notes == []


@pytest.mark.parametrize(
    ("name", "mode"), [("A.JPG", "RGB"), ("a.svs.png", "P"), ("a_thumbnail.tif", "L"), ("a.svs_thumb.jpeg", "CMYK")]
)
def test_thumbnails_are_found_under_their_usual_names(name, mode):
    write_slide("slides/a.h5", TRIDENT)
    write_thumbnail(name, mode=mode)
    assert thumbnails().backdrop("a", COORDS).pixels.shape == (100, 200, 3)


@pytest.mark.parametrize(
    ("attributes", "size", "scale", "cause"),
    [
        (None, (200, 100), None, "is not known"),
        (None, (200, 100), 6, "4 patches of a lie outside"),
        (None, (200, 100), 0, "--thumbnail-scale must be"),
        (TRIDENT, (200, 200), None, "another shape"),
        (TRIDENT, (200, 100), 32, "its scale is 16, not 32"),
        ({"level0_width": 1000, "level0_height": 500}, (200, 100), None, "lie outside"),
        (TRIDENT | {"level0_width": 0}, (200, 100), None, "not above 0"),
        (TRIDENT | {"level0_width": "wide"}, (200, 100), None, "Cannot read the slide's size"),
    ],
)
def test_a_scale_that_is_unknown_or_wrong_is_refused_before_anything_is_written(attributes, size, scale, cause):
    write_slide("slides/a.h5", attributes)
    write_thumbnail("a.png", size)
    with pytest.raises(InputError, match=cause):
        predict(thumbnails=thumbnails(scale))
    assert not Path("out").exists()


def test_unusable_thumbnails_are_named():
    write_slide("slides/a.h5", TRIDENT)
    with pytest.raises(InputError, match="not a folder"):
        thumbnails()
    write_thumbnail("other.png")
    with pytest.raises(InputError, match=r"named like a bag: a\. It holds: other\.png"):
        predict(thumbnails=thumbnails())
    Path("thumbnails/a.png").write_text("no image")
    with pytest.raises(InputError, match=r"a\.png: damaged"):
        predict(thumbnails=thumbnails())
    write_thumbnail("a.jpg")
    with pytest.raises(InputError, match="several thumbnails"):
        predict(thumbnails=thumbnails())
    with pytest.raises(InputError, match="no attention") as refusal:
        predict(attention=False, thumbnails=thumbnails())
    assert refusal.value.message.endswith("Add: --heatmaps=classes")
    Path("out/p_heatmaps").mkdir(parents=True)
    with pytest.raises(InputError, match="would replace the thumbnails"):
        predict(thumbnails=replace(thumbnails(), folder=Path("out/p_heatmaps")))
    Path("slides/a.h5").unlink()
    np.save("slides/a.npy", np.ones((3, 2)))
    with pytest.raises(InputError, match="have coordinates"):
        predict(thumbnails=thumbnails())


@pytest.mark.usefixtures("blank_pictures")
def test_missing_thumbnails_and_doubtful_scales_are_told():
    for name in "abc":
        write_slide(f"slides/{name}.h5")
    write_thumbnail("a.png")
    write_thumbnail("b.png", (200, 150))
    predict(thumbnails=(found := thumbnails(32)))
    missing, on_glass, equally_long = found.notes
    assert missing.endswith("without: c.") and "bare glass in the thumbnails of: a, b." in on_glass
    assert "equally long" in equally_long
    assert len(list(Path("out/p_heatmaps").glob("*.png"))) == 3


def test_the_size_in_a_real_clam_file(real_data):
    (path,) = (real_data / "pathology/clam_patches").glob("*.h5")
    assert read_slide_size(path)[:3] == (14280, 15171, 256)
