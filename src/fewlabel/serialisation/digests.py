"""The SHA-256 digests by which a damaged model is refused. They show accidents: whoever edits a model can renew them.

From format 3, model.json holds those of the other files and of its own values. A model of format 2 has only the
ledger of its folder. Its release loaded edited files, so it still opens, with a warning. Format 1 has no digests.
"""

import json
import warnings
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from fewlabel.core.errors import InputError
from fewlabel.core.outputs import read_ledger

OF_FILES, OF_VALUES = "file_digests", "digest"  # the keys in model.json


def with_digests(about: dict[str, Any], files: Mapping[str, bytes | None]) -> bytes:
    """Return the content of model.json, given its values and the other files' contents by name."""
    digests = {name: sha256(content).hexdigest() for name, content in files.items() if content}
    as_read = json.loads(json.dumps(about | {OF_FILES: digests}, default=str))
    return json.dumps(as_read | {OF_VALUES: _digest_of_values(as_read)}, indent=1).encode()


def check_description(path: Path, about: dict[str, Any]) -> None:
    """Refuse model.json, which was read as `about`, if it has changed. Git may have converted its line endings."""
    if OF_VALUES in about or OF_FILES in about:
        if about.get(OF_VALUES) != _digest_of_values(about):
            raise _refusal(path)
    elif about["format"] > 2:
        raise _refusal(path)
    else:
        _check_by_ledger(path, path.read_bytes().replace(b"\r\n", b"\n"))


def read_checked(path: Path, about: dict[str, Any]) -> bytes:
    """Return the content of another of the model's files, or refuse it if it has changed."""
    content = path.read_bytes()
    if OF_FILES not in about:
        _check_by_ledger(path, content)
    elif about[OF_FILES][path.name] != sha256(content).hexdigest():
        raise _refusal(path)
    return content


def _digest_of_values(about: dict[str, Any]) -> str:
    return sha256(json.dumps({key: value for key, value in about.items() if key != OF_VALUES}).encode()).hexdigest()


def _check_by_ledger(path: Path, content: bytes) -> None:
    listed = read_ledger(path.parent).get(path.name)
    if listed and sha256(content).hexdigest() not in listed:
        warnings.warn(
            f"{path} has changed since it was saved. Unless you edited it, it is damaged and its predictions may be "
            "wrong: copy the model's folder again, or fit it again.",
            stacklevel=2,
        )


def _refusal(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged, or belongs to another model: it does not match the digest that was saved with this one. "
        "Copy the model's folder again, or fit it again."
    )
