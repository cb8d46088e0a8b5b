"""Writing results without losing a file of the user's.

Each folder that is written to holds a ledger with the digests of what fewlabel put there. Only a file that matches
its digest, and is no input, is replaced or removed.
"""

import hashlib
import json
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from filelock import FileLock

from fewlabel.core.errors import InputError
from fewlabel.core.files import replacing
from fewlabel.core.hashing import file_digest
from fewlabel.core.messages import Message, Term

LEDGER = ".fewlabel.json"
LOCK = ".fewlabel.lock"


@dataclass(frozen=True)
class Output:
    """A file that a command writes.

    `looks_ours` judges a file that no ledger lists, as after a release that kept none. Such a file may have been
    edited, so it is kept as `<name>.old`. One that does not look like ours is never touched.
    """

    path: Path
    looks_ours: Callable[[Path], bool] = lambda path: False


def starts_with(opening: str) -> Callable[[Path], bool]:
    """Return a `looks_ours` test for the files that begin with this text."""

    def test(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(opening)) == opening.encode()

    return test


def written_in(folder: Path) -> list[Path]:
    """Return the files that fewlabel wrote in a folder, edited or not."""
    return [folder / name for name in read_ledger(folder) if (folder / name).is_file()]


def alternatives(path: Path) -> Iterator[Path]:
    """Yield the path, and then names for an output that cannot go there.

    >>> names = alternatives(Path("labels.csv"))
    >>> [next(names).name for _ in range(3)]
    ['labels.csv', 'labels.new.csv', 'labels.new2.csv']
    """
    yield path
    yield from (path.with_stem(f"{path.stem}.new{number}") for number in _numbers())


class Outputs:
    """What one command writes under `folder`, given the files and folders that it reads.

    Call `check` before the work, and `write` after it. `notes` collects what the user should be told.
    """

    def __init__(self, folder: Path, inputs: Iterable[Path] = (), elsewhere: str | Term = "") -> None:
        self.folder = folder
        self.elsewhere = elsewhere  # the setting that chooses another place, if there is one
        self.inputs = {path.resolve() for path in inputs if path.exists()}
        self._input_identities = {_identity(path) for path in self.inputs}
        self._kept: list[Path] = []
        self._diverted: dict[Path, Path] = {}
        self.lock = FileLock(folder / LOCK)

    @property
    def notes(self) -> list[str]:
        """What the user should be told: which files went elsewhere, and which were kept under another name."""
        notes = [
            f"{path} is yours and was left alone. fewlabel wrote {new} instead." for path, new in self._diverted.items()
        ]
        if self._kept:
            more = f", and {len(self._kept) - 1} more likewise" if len(self._kept) > 1 else ""
            notes.append(f"Kept an earlier file that may have been edited as {self._kept[0]}{more}.")
        return notes

    def check(self, outputs: Iterable[Output]) -> None:
        """Raise an InputError that names the way out, unless all of these can be written."""
        outputs = list(outputs)
        self.check_no_input(output.path for output in outputs)
        with self.lock if (self.folder / LOCK).exists() else nullcontext():  # another command may be writing
            blocked = dict(filter(None, map(self.obstacle, outputs)))
        if blocked:
            path, cause = next(iter(blocked.items()))
            more = f" (nor are {len(blocked) - 1} more)" if len(blocked) > 1 else ""
            choose = Message("Choose another ", self.elsewhere, ", or move") if self.elsewhere else "Move"
            moves = " && ".join(shlex.join(["mv", "--", str(one), str(_unused(one, "mine"))]) for one in blocked)
            raise InputError(f"{path} {cause}, so it is not replaced{more}. ", choose, f" it aside with: {moves}")

    def check_no_input(self, paths: Iterable[Path]) -> None:
        """Refuse files, and whole folders, that are an input, lie in one or hold one."""
        for path in paths:
            if self._is_input(path) or (path.is_dir() and any(path.resolve() in one.parents for one in self.inputs)):
                raise InputError(
                    f"Writing {path} would destroy your input. Choose another ", self.elsewhere or "place", "."
                )

    def obstacle(self, output: Output) -> tuple[Path, str] | None:
        """Return the file that keeps an output from being written, and why."""
        path = output.path
        if self._is_input(path):
            return path, "is your input"
        if (parent := next(filter(_is_taken, path.parents), None)) and not parent.is_dir():
            return parent, "is not a folder"
        if not _is_taken(path):
            return None
        if path.is_symlink() or not path.is_file():
            return path, "is a link" if path.is_symlink() else "is not a plain file"
        found = file_digest(path)  # before the ledger, which another command extends before it replaces the file
        if digests := read_ledger(path.parent).get(path.name):
            return None if found in digests else (path, "has been changed since fewlabel wrote it")
        return None if output.looks_ours(path) else (path, "was not written by fewlabel")

    def write(self, output: Output, content: bytes) -> Path:
        """Write a file and return its path. If the user has taken that place since `check`, it gets another name."""
        with self.lock:
            path = self.free_place(output.path, lambda path: [output if path == output.path else Output(path)])
            self.write_together({Output(path): content})
        return path

    def free_place(self, wanted: Path, files_of: Callable[[Path], Iterable[Output]]) -> Path:
        """Return `wanted`, or another name beside it if any of the files that would go there is the user's."""
        if self._is_input(wanted.parent) or any(_is_taken(one) and not one.is_dir() for one in wanted.parents):
            self.check(files_of(wanted))  # no other name would help
        place = next(path for path in alternatives(wanted) if not any(map(self.obstacle, files_of(path))))
        if place != wanted:
            self._diverted[wanted] = place
        return place

    def write_together(self, contents: Mapping[Output, bytes]) -> None:
        """Write files to a `free_place`, under `lock`. Until the others are all new, the first one is absent."""
        with ExitStack() as drafts:  # which take their places last to first
            for output, content in contents.items():
                if len(contents) > 1 or not output.path.is_file() or output.path.read_bytes() != content:
                    drafts.enter_context(replacing(output.path)).write_bytes(content)
            for output, content in contents.items():
                self._record(output.path, hashlib.sha256(content).hexdigest())
            if len(contents) > 1:
                next(iter(contents)).path.unlink(missing_ok=True)

    def remove(self, outputs: Iterable[Output]) -> None:
        """Remove what an earlier command left. Whatever is the user's stays."""
        with self.lock:
            for output in outputs:
                if output.path.is_file() and not self.obstacle(output):
                    ledger = read_ledger(output.path.parent)
                    if ledger.pop(output.path.name, None):
                        output.path.unlink()
                        _write_ledger(output.path.parent, ledger)
                    else:
                        self._keep(output.path)

    def _record(self, path: Path, digest: str) -> None:
        """List the new content beside the present one before it is written, so that a crash leaves either listed."""
        ledger = read_ledger(path.parent)
        present = file_digest(path) if path.is_file() else digest
        if present != digest and present not in ledger.get(path.name, ()):
            self._keep(path)
            present = digest
        if present != digest or digest not in ledger.get(path.name, ()):
            _write_ledger(path.parent, ledger | {path.name: list(dict.fromkeys([present, digest]))})

    def _keep(self, path: Path) -> None:
        self._kept.append(path.rename(_unused(path, "old")))

    def _is_input(self, path: Path) -> bool:
        places = (path, *path.resolve().parents)
        return any(place.exists() and _identity(place) in self._input_identities for place in places)


def _identity(path: Path) -> tuple[int, int]:
    """Return what all names of a file share, through links of either kind and on disks that ignore case."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _is_taken(path: Path) -> bool:
    return path.is_symlink() or path.exists()


def _numbers() -> Iterator[str]:
    return (str(number) if number > 1 else "" for number in count(1))


def _unused(path: Path, ending: str) -> Path:
    names = (path.with_name(f"{path.name}.{ending}{number}") for number in _numbers())
    return next(name for name in names if not _is_taken(name))


def read_ledger(folder: Path) -> dict[str, list[str]]:
    """Return the digests by file name. A lost or damaged ledger vouches for nothing."""
    try:
        listed = json.loads((folder / LEDGER).read_bytes())["written"]
        return {name: list(digests) for name, digests in listed.items() if Path(name).name == name}
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError):
        return {}


def _write_ledger(folder: Path, ledger: dict[str, list[str]]) -> None:
    with replacing(folder / LEDGER) as draft:
        draft.write_bytes(json.dumps({"written": ledger}, indent=1).encode())
