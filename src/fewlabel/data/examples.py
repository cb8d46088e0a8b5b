"""What a method sees: rows or bags, with no labels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest

READ_WHOLE_FROM = 0.25  # the share of a bag from which reading it all is quicker than seeking


@dataclass(frozen=True, eq=False)
class Table:
    """Rows with named columns. A column is float64 or text, and either may have missing cells.

    A column of text holds categories, unless it is one of `texts`. Those hold free text, which needs an encoder.
    """

    frame: pd.DataFrame
    texts: tuple[str, ...] = ()
    kind: ClassVar[str] = "table"

    @classmethod
    def from_array(cls, X: np.ndarray, columns: Sequence[str] | None = None) -> Self:
        """Make a table of numbers. Without `columns`, they are named x1, x2 and so on."""
        names = [f"x{i + 1}" for i in range(X.shape[1])] if columns is None else [str(name) for name in columns]
        return cls(pd.DataFrame(np.asarray(X, dtype=np.float64), columns=names))

    @property
    def content(self) -> str:
        """What decides which method and encoder suit it: "text" if any column is free text, or else "table"."""
        return "text" if self.texts else self.kind

    @property
    def beside_texts(self) -> "Table | None":
        """The columns that are no free text, or None if all are."""
        return Table(self.frame.drop(columns=list(self.texts))) if len(self.texts) < self.frame.shape[1] else None

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, positions: np.ndarray) -> Self:
        """Return the rows at these positions."""
        return replace(self, frame=self.frame.take(positions).reset_index(drop=True))

    def digest(self) -> str:
        """Return a digest of the column names and the cells, for the dataset's fingerprint."""
        cells = pd.util.hash_pandas_object(self.frame, index=False).to_numpy()
        return digest([*self.frame.columns, *self.texts], cells)


class PackedArrays(Sequence[np.ndarray]):
    """Arrays of different lengths stored end to end."""

    def __init__(self, values: np.ndarray, sizes: np.ndarray) -> None:
        self.values = values
        self.offsets = np.concatenate([[0], np.cumsum(sizes)])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, position: Any) -> Any:
        return self.values[self.offsets[position] : self.offsets[position + 1]]


@dataclass(frozen=True, eq=False)
class _Mapped(Sequence[np.ndarray]):
    source: Sequence[np.ndarray]
    change: Callable[[np.ndarray], np.ndarray]

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, position: Any) -> Any:
        return self.change(self.source[position])


@dataclass(frozen=True, eq=False)
class Bags:
    """Non-empty bags of instances. `bags[i]` has shape (sizes[i], *instance_shape) and may be read-only.

    Instances are finite float32 vectors, or uint8 images of shape (channels, height, width). `source` may
    read each bag from disk when asked, so callers hold few bags at a time unless `nbytes` is small.
    """

    source: Sequence[np.ndarray]
    positions: np.ndarray  # (n_bags,) into source
    sizes: np.ndarray  # (n_bags,)
    instance_shape: tuple[int, ...]
    feature_names: tuple[str, ...] | None = None  # where the file names its columns
    source_digest: str | None = None  # given by lazy readers, so that no bag is read twice
    clinical: Table | None = None  # a row for each bag; `WithClinical` takes it off before a method sees the bags
    are_whole_images: bool = False  # each bag is one image, and its instance a small copy of that image
    coords: Sequence[np.ndarray | None] | None = None  # for each bag, (size, 2) as (x, y), or None where it has none

    @classmethod
    def from_packed(cls, instances: np.ndarray, sizes: np.ndarray, feature_names: Sequence[str] | None = None) -> Self:
        """Make bags from all their instances, end to end."""
        values = instances.astype(np.float32, copy=False) if instances.ndim == 2 else instances
        names = None if feature_names is None else tuple(feature_names)
        return cls(PackedArrays(values, sizes), np.arange(len(sizes)), np.asarray(sizes), instances.shape[1:], names)

    @classmethod
    def from_list(cls, bags: Sequence[np.ndarray], coords: Sequence[np.ndarray] | None = None) -> Self:
        """Make bags from an array for each, and perhaps its (x, y). They are copied into one block of memory."""
        if coords is not None and [np.shape(xy) for xy in coords] != [(len(bag), 2) for bag in bags]:
            raise InputError("coords must hold an array for each bag, with an (x, y) for each of its instances.")
        packed = cls.from_packed(np.concatenate(bags), np.array([len(bag) for bag in bags]))
        return packed if coords is None else replace(packed, coords=list(map(np.asarray, coords)))

    @property
    def kind(self) -> str:
        """What a case is: "images" if each is one image, or else "bags"."""
        return "images" if self.are_whole_images else "bags"

    @property
    def content(self) -> str:
        """What decides which method and encoder suit them, which is their kind."""
        return self.kind

    @property
    def are_images(self) -> bool:
        """Whether the instances are images, and not vectors of features."""
        return len(self.instance_shape) == 3

    @property
    def nbytes(self) -> int:
        """The memory that these bags take when all are read."""
        return int(self.sizes.sum()) * int(np.prod(self.instance_shape)) * (1 if self.are_images else 4)

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, position: int) -> np.ndarray:
        return self.source[int(self.positions[position])]

    def instances(self, position: int, picks: np.ndarray) -> np.ndarray:
        """Return some different instances of a bag. A source that has this method need not read the others."""
        if hasattr(self.source, "instances") and len(picks) < self.sizes[position] * READ_WHOLE_FROM:
            return self.source.instances(int(self.positions[position]), picks)
        return self[position][picks]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[position] for position in range(len(self)))

    def take(self, positions: np.ndarray) -> Self:
        """Return the bags at these positions, without reading or copying any."""
        clinical = None if self.clinical is None else self.clinical.take(positions)
        coords = None if self.coords is None else [self.coords[at] for at in np.arange(len(self))[positions]]
        taken = {"positions": self.positions[positions], "sizes": self.sizes[positions]}
        return replace(self, **taken, clinical=clinical, coords=coords)  # type: ignore[arg-type]

    @property
    def are_placed(self) -> np.ndarray:
        """Marks the bags that have coordinates."""
        return np.array([xy is not None for xy in self.coords or [None] * len(self)], dtype=bool)

    def packed_coords(self) -> np.ndarray:
        """Return all the instances' coordinates end to end, with NaN for a bag that has none."""
        each = zip(self.coords or [None] * len(self), self.sizes, strict=True)
        return np.concatenate([np.full((size, 2), np.nan) if xy is None else xy for xy, size in each])

    def blocks(self, n_instances: int) -> list[np.ndarray]:
        """Return runs of positions that hold about `n_instances` instances each, or one larger bag."""
        return np.split(np.arange(len(self)), np.flatnonzero(np.diff(np.cumsum(self.sizes) // n_instances)) + 1)

    def drawn(self, n_instances: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return random instances of each bag: an equal share of `n_instances`, or all that it has."""
        each = -(-n_instances // len(self))
        return [bag[rng.permutation(len(bag))[:each]] for bag in self]

    def mapped(self, change: Callable[[np.ndarray], np.ndarray]) -> Self:
        """Return bags to which `change`, which keeps their sizes, is applied whenever one is read."""
        return replace(self, source=_Mapped(self.source, change), source_digest=None)

    def digest(self) -> str:
        """Return a digest of the instances, coordinates and clinical columns, for the dataset's fingerprint."""
        if self.are_placed.any():
            return digest(replace(self, coords=None).digest(), self.packed_coords())
        if self.clinical is not None:
            return digest(replace(self, clinical=None).digest(), self.clinical.digest())
        if self.source_digest is not None:
            return digest(self.source_digest, self.positions)
        return digest(self.digests())

    def digests(self) -> list[str]:
        """Return a digest of each bag."""
        return self.each(digest, "digests")

    def each(self, function: Callable[[np.ndarray], Any], kept_as: str) -> list[Any]:
        """Return the function's value for each bag. A source that has kept them under that name is not read."""
        kept = getattr(self.source, kept_as, None)
        return [kept[position] for position in self.positions] if kept else [function(bag) for bag in self]


Examples = Table | Bags
