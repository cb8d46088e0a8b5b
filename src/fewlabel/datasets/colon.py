"""CRCHistoPhenotypes as bags: one bag an image, one patch a labelled nucleus, positive if any is epithelial."""

import io
import re
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewlabel.core.cache import cache_folder
from fewlabel.core.errors import InputError
from fewlabel.core.files import replacing
from fewlabel.core.hashing import digest
from fewlabel.core.messages import Setting
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags, PackedArrays
from fewlabel.datasets.fetch import data_folders

URL = "https://warwick.ac.uk/fac/cross_fac/tia/data/crchistolabelednucleihe/"
NUCLEI = ("epithelial", "fibroblast", "inflammatory", "others")
PATCH = 27
# Leaves out the copies under Detection/ and the ._ stubs under __MACOSX/.
WANTED = re.compile(r"(?:^|/)Classification/img\d+/(img\d+(?:\.bmp|_[a-z]+\.mat))$")


def colon_cancer(name: str, path: str | None = None) -> Dataset:
    """Read the publisher's zip, a tar archive of it or an unpacked folder, and cache the patches."""
    source = Path(path) if path else _locate()
    if not source.exists():
        raise InputError(Setting("dataset.path"), f": there is no {source}.")
    files = sorted(_wanted_files(source).values()) if source.is_dir() else [source]
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    cached = cache_folder() / "colon" / f"{digest(stamps, Path(__file__).read_text('utf-8'))}.npz"
    if not cached.exists():
        arrays = _cut_patches(_read_files(source), source)
        with replacing(cached) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
    with np.load(cached) as saved:
        sizes = saved["sizes"]
        epithelial = PackedArrays(saved["epithelial"], sizes)
        return Dataset(
            name,
            replace(Bags.from_packed(saved["patches"], sizes), coords=PackedArrays(saved["coords"], sizes)),
            np.array([epithelial[bag].any() for bag in range(len(sizes))], dtype=int),
            ("no epithelial", "epithelial"),
            saved["ids"],
            instance_labels=epithelial,
            pictures=list(saved["pictures"]),
            public=True,
        )


def _locate() -> Path:
    homes = [folder / "crchistophenotypes" for folder in data_folders()]
    for home in homes:
        for candidate in sorted(home.glob("*")):
            if candidate.name.lower().startswith("crchistophenotypes"):
                return candidate
    raise InputError(
        f"colon_cancer needs a sign-in to download. Get crchistophenotypes_2016_04_28.zip from {URL} and put it in "
        f"{homes[0]}, or give it or its unpacked folder as ",
        Setting("dataset.path"),
        ".",
    )


def _wanted_files(folder: Path) -> dict[str, Path]:
    return {match[1]: path for path in folder.resolve().rglob("img*.*") if (match := WANTED.search(path.as_posix()))}


def _read_files(source: Path) -> dict[str, bytes]:
    if source.is_dir():
        return {name: path.read_bytes() for name, path in _wanted_files(source).items()}
    try:
        if zipfile.is_zipfile(source):
            with zipfile.ZipFile(source) as zipped:
                return {match[1]: zipped.read(name) for name in zipped.namelist() if (match := WANTED.search(name))}
        with tarfile.open(source) as tar:
            found = ((WANTED.search(member.name), tar.extractfile(member)) for member in tar if member.isfile())
            return {match[1]: file.read() for match, file in found if match and file}
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise InputError(f"{source} is not a whole zip or tar archive. Download it again from {URL}.") from error


def _cut_patches(files: dict[str, bytes], source: Path) -> dict[str, np.ndarray]:
    from PIL import Image
    from scipy.io import loadmat

    ids = sorted({re.split(r"[._]", name)[0] for name in files}, key=lambda name: int(name.removeprefix("img")))
    needed = [name + ending for name in ids for ending in (".bmp", *(f"_{kind}.mat" for kind in NUCLEI))]
    if missing := [name for name in needed or ["Classification/img1/img1.bmp"] if name not in files]:
        raise InputError(f"{source} is not the whole CRCHistoPhenotypes set: it lacks {missing[0]}.")
    pictures, patches, coords, epithelial = [], [], [], []
    for name in ids:
        picture = np.asarray(Image.open(io.BytesIO(files[f"{name}.bmp"])).convert("RGB"))
        marks = [loadmat(io.BytesIO(files[f"{name}_{kind}.mat"]))["detection"].reshape(-1, 2) for kind in NUCLEI]
        centres = np.concatenate(marks, dtype=float) - 1  # MATLAB counts from 1, and some files are unsigned
        last = np.array(picture.shape[1::-1]) - PATCH
        corners = np.clip(np.round(centres).astype(int) - PATCH // 2, 0, last)  # shifted inside at a border
        patches += [picture[y : y + PATCH, x : x + PATCH].transpose(2, 0, 1) for x, y in corners]
        pictures.append(picture)
        coords.append(centres)
        epithelial.append(np.arange(len(centres)) < len(marks[0]))
    return {
        "ids": np.array(ids),
        "sizes": np.array([len(centres) for centres in coords]),
        "patches": np.ascontiguousarray(np.stack(patches)),
        "coords": np.concatenate(coords),
        "epithelial": np.concatenate(epithelial),
        "pictures": np.stack(pictures),
    }
