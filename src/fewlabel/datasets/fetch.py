"""Finding a built-in set's file: in FEWLABEL_DATA, then in the cache, then at its publisher."""

import hashlib
import os
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from filelock import FileLock

from fewlabel.core.cache import cache_folder
from fewlabel.core.errors import InputError
from fewlabel.core.files import replacing


@dataclass(frozen=True)
class Remote:
    """A published file: where it is kept on disk, where it comes from, and how it is verified."""

    path: str  # below FEWLABEL_DATA or the cache
    url: str
    checksum: str  # "<algorithm>:<hex digits>" of the file at `path`, not of the archive that holds it
    member: str | None = None  # the file's name in the archive at `url`


def data_folders() -> list[Path]:
    """Return the folders in which built-in data are looked for, in order."""
    given = os.environ.get("FEWLABEL_DATA")
    return [*([Path(given).expanduser()] if given else []), cache_folder()]


def find(path: str) -> Path | None:
    """Return a file from the first of the data folders that has it. Nothing is downloaded."""
    return next((folder / path for folder in data_folders() if (folder / path).exists()), None)


def fetch(remote: Remote) -> Path:
    """Return the verified file, downloading it once if it is nowhere on disk."""
    if found := find(remote.path):
        if not _matches(found.read_bytes(), remote):
            raise InputError(f"{found} is not the published file: its checksum differs. Delete it or replace it.")
        return found
    target = cache_folder() / remote.path
    with FileLock(cache_folder() / "download.lock"):
        if not target.exists():
            content = _download(remote, target)
            with replacing(target) as draft:
                draft.write_bytes(content)
    return target


def _download(remote: Remote, target: Path) -> bytes:
    import pooch

    inside = f" (it is {remote.member} in that archive)" if remote.member else ""
    advice = f"Get it from {remote.url}{inside} and save it as {target}, or as {remote.path} below FEWLABEL_DATA."
    with tempfile.TemporaryDirectory() as scratch:
        download = Path(scratch) / "download"
        try:
            pooch.HTTPDownloader(progressbar=True, timeout=30)(remote.url, str(download), None)
            content = _unpack(download, remote.member) if remote.member else download.read_bytes()
        except (OSError, KeyError, tarfile.TarError, zipfile.BadZipFile) as error:
            raise InputError(f"Could not download {target.name} ({type(error).__name__}). {advice}") from error
    if not _matches(content, remote):
        raise InputError(f"The download of {target.name} has the wrong checksum and was discarded. {advice}")
    return content


def _unpack(archive: Path, member: str) -> bytes:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            content = zipped.read({PurePosixPath(name).name: name for name in zipped.namelist()}[member])
    else:
        with tarfile.open(archive) as tar:
            file = tar.extractfile({PurePosixPath(name).name: name for name in tar.getnames()}[member])
            content = file.read() if file else b""
    if member.endswith(".Z"):
        from unlzw3 import unlzw

        return unlzw(content)
    return content


def _matches(content: bytes, remote: Remote) -> bool:
    algorithm, _, expected = remote.checksum.partition(":")
    return hashlib.new(algorithm, content).hexdigest() == expected
