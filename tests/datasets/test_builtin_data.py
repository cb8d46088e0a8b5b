import hashlib
import io
import socket
import tarfile
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from helpers import cli
from numpy.testing import assert_array_equal

import fewlabel
from fewlabel.core.errors import InputError
from fewlabel.datasets import colon
from fewlabel.datasets.fetch import Remote, fetch

CONTENT = b"1,2,a\n"


def load(name):
    return fewlabel.load_dataset(name)


@pytest.mark.parametrize(
    ("name", "shape", "positive", "n_positive"),
    [
        ("banknote", (1372, 4), "1", 610),
        ("breast_cancer", (569, 30), "malignant", 212),
        ("ionosphere", (351, 34), "b", 126),
        ("pima", (768, 8), "1", 268),
        ("sonar", (208, 60), "M", 111),
    ],
)
def test_tables(real_data, name, shape, positive, n_positive):
    dataset = load(name)
    assert (dataset.examples.frame.shape, dataset.classes[1], dataset.y.sum()) == (shape, positive, n_positive)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("musk1", (92, 47, 476, 166)),
        ("musk2", (102, 39, 6598, 166)),
        ("elephant", (200, 100, 1391, 230)),
        ("fox", (200, 100, 1320, 230)),
        ("tiger", (200, 100, 1220, 230)),
    ],
)
def test_classic_bags(real_data, name, counts):
    dataset = load(name)
    assert (len(dataset.y), dataset.y.sum(), dataset.examples.sizes.sum(), *dataset.examples.instance_shape) == counts


def test_colon_from_each_form_and_from_the_cache(real_data, monkeypatch):
    files, cut_patches = {}, colon._cut_patches  # the archive takes seconds to unpack, so its files are kept
    monkeypatch.setattr(colon, "_cut_patches", lambda read, source: files.update(read) or cut_patches(read, source))
    monkeypatch.setenv("FEWLABEL_CACHE", "cache")
    dataset = load("colon_cancer")
    bags = dataset.examples
    assert (len(bags), bags.sizes.sum(), bags.instance_shape) == (100, 22_444, (3, 27, 27))
    assert (dataset.instance_labels.values.sum(), dataset.y.sum()) == (7722, 51)
    inside = np.abs(dataset.coords[0] - 250).max(axis=1).argmin()
    x, y = dataset.coords[0][inside].round().astype(int)
    assert_array_equal(bags[0][inside][:, 13, 13], dataset.pictures[0][y, x])

    with zipfile.ZipFile("one.zip", "w") as archive:
        for name in [name for name in files if name.startswith(("img1.", "img1_"))]:
            archive.writestr(f"set/Classification/img1/{name}", files[name])
            archive.writestr(f"set/Detection/img1/{name}", b"not to be read")
        archive.extractall("unpacked")
    for path in ("one.zip", "unpacked"):
        assert_array_equal(colon.colon_cancer("one", path).examples[0], bags[0])
    monkeypatch.delattr(colon, "_read_files")
    assert load("colon_cancer").fingerprint == dataset.fingerprint


@pytest.fixture
def nothing_on_disk(tmp_path, monkeypatch):
    monkeypatch.delenv("FEWLABEL_DATA", raising=False)
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def publisher(tmp_path, nothing_on_disk):
    Path("plain.csv").write_bytes(CONTENT)
    with zipfile.ZipFile("set.zip", "w") as archive:
        archive.writestr("inner/plain.csv", CONTENT)
    with tarfile.open("set.tgz", "w:gz") as archive:
        member = tarfile.TarInfo("inner/plain.csv")
        member.size = len(CONTENT)
        archive.addfile(member, io.BytesIO(CONTENT))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(("file", "member"), [("plain.csv", None), ("set.zip", "plain.csv"), ("set.tgz", "plain.csv")])
def test_a_set_is_downloaded_once(publisher, file, member, capsys):
    remote = Remote("set/plain.csv", f"{publisher}/{file}", f"sha256:{hashlib.sha256(CONTENT).hexdigest()}", member)
    assert fetch(remote).read_bytes() == CONTENT
    assert "100%" in capsys.readouterr().err
    Path(file).unlink()
    assert fetch(remote).read_bytes() == CONTENT


def test_a_wrong_checksum_keeps_nothing(publisher):
    with pytest.raises(InputError, match="wrong checksum"):
        fetch(Remote("set/plain.csv", f"{publisher}/plain.csv", "sha256:00"))
    assert not Path("cache/set/plain.csv").exists()


def test_without_a_network_the_message_says_what_to_put_where(nothing_on_disk):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))  # and never listens
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/plain.csv"
        with pytest.raises(InputError, match=f"Get it from {url} and save it as .*cache/set/plain.csv"):
            fetch(Remote("set/plain.csv", url, "sha256:00"))
    assert "sign-in" in cli("inspect", "dataset=colon_cancer").err
