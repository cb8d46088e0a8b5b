"""Which files a command reads, so that it never writes over them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from fewlabel.core.errors import InputError
from fewlabel.core.outputs import written_in
from fewlabel.readers.bags.folder_bags import bag_paths


def dataset_inputs(settings: Mapping[str, object]) -> Iterator[Path]:
    """Yield what is read for `dataset.path` and `dataset.labels`, and any file that another setting names."""
    for key, value in settings.items():
        for text in value if isinstance(value, list) else [value]:
            with suppress(OSError, RuntimeError, ValueError):  # text that cannot be a path
                if isinstance(text, str) and (key in ("path", "labels") or Path(text).expanduser().is_file()):
                    yield from files_read(Path(text).expanduser())


def files_read(path: Path) -> list[Path]:
    """Return a file itself, or a folder's bags. Results may lie beside the bags."""
    if not path.is_dir():
        return [path]
    try:
        return list(bag_paths(path).values())
    except InputError:  # a folder that the user's own reader understands
        return list({inner for inner in path.glob("[!.]*") if inner.is_file()} - set(written_in(path)))
