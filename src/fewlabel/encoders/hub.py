"""Finding a pretrained model's files, on huggingface.co or in a folder, and their digest. Imports no PyTorch."""

import re
from pathlib import Path

from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest, file_digest
from fewlabel.core.item_cache import ItemCache
from fewlabel.core.messages import Setting, Settings

SETTINGS_FILES = ("*.json", "*.txt", "*.model")  # configs and vocabularies. Code is never downloaded.
WEIGHTS_FILES = ("*.safetensors", "*.bin", "*.pth")  # the first kind that a model has is used
OTHER_FORMS = ("onnx/*", "openvino/*")


def model_folder(name: str, setting: str = "embedding.model") -> Path:
    """Return the folder of a model. One from the Hub is downloaded once, and after that needs no network."""
    if (folder := Path(name.removeprefix("local-dir:")).expanduser()).is_dir():
        return folder
    downloads = ItemCache("encoders/downloads")
    known = downloads.get([name]).get(name)
    if known is None or not _weights_in(Path(known.decode())):
        known = str(_download(name, setting)).encode()
        downloads.put({name: known})
    return Path(known.decode())


def files_digest(folder: Path) -> str:
    """Return a digest of a model's weights and configs. They are read again only if a file has been written since."""
    settings = [path for pattern in SETTINGS_FILES for path in _files(folder, pattern)]
    paths = sorted([*settings, *_weights_in(folder)])
    states = [(str(path.resolve()), path.stat()) for path in paths]
    stamp = digest([(path, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for path, state in states])
    digests = ItemCache("encoders/digests")
    if not (found := digests.get([stamp]).get(stamp)):
        found = digest([(path.relative_to(folder).as_posix(), file_digest(path)) for path in paths]).encode()
        digests.put({stamp: found})
    return found.decode()


def load_error(name: str, error: Exception, *advice: str | Setting) -> InputError:
    """Return the error for a model whose files are there, and that its library cannot load."""
    cause = " ".join(str(error).split())[:300]
    return InputError("Cannot load ", Settings({"embedding.model": name}), f": {cause}\n", *advice)


def _download(name: str, setting: str) -> Path:
    from huggingface_hub import snapshot_download

    repository, _, revision = _repository(name).partition("@")
    try:
        for weights in WEIGHTS_FILES:
            wanted = {"allow_patterns": [*SETTINGS_FILES, weights], "ignore_patterns": list(OTHER_FORMS)}
            folder = Path(snapshot_download(repository, revision=revision or None, **wanted))  # type: ignore[call-overload]
            if _weights_in(folder):
                return folder
        raise FileNotFoundError("it has no weights")
    except Exception as error:  # the library has its own, and so has the one that it connects with
        raise InputError(
            f"The pretrained model {name} is no folder, and cannot be downloaded from huggingface.co "
            f"({str(error).strip().splitlines()[0][:200]})\nCheck its name. If this machine has no network, run "
            f"`hf download {repository}` on one that has, and copy ~/.cache/huggingface here. Or give a folder with "
            "the model's files as ",
            Setting(setting),
            ".",
        ) from error


def _repository(name: str) -> str:
    """Return the Hub's name for a model. Both libraries also take short names for their own."""
    if "/" in name:
        return re.sub("^hf[-_]hub:", "", name)
    import timm

    config = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
    return (config and config.hf_hub_id) or f"sentence-transformers/{name}"


def _weights_in(folder: Path) -> list[Path]:
    return next(filter(None, (_files(folder, pattern) for pattern in WEIGHTS_FILES)), [])


def _files(folder: Path, pattern: str) -> list[Path]:
    """sentence-transformers keeps each further layer in a numbered folder."""
    return [path for path in (*folder.glob(pattern), *folder.glob(f"[0-9]*/{pattern}")) if path.is_file()]
