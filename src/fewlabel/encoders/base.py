"""What an encoder is: items in, vectors out, and a digest. Each item is encoded once, and then read from the cache."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from tqdm import tqdm

from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest
from fewlabel.core.item_cache import ItemCache
from fewlabel.core.messages import Settings
from fewlabel.encoders.hub import files_digest, model_folder
from fewlabel.parts.catalogue import CATALOGUE

if TYPE_CHECKING:
    import torch

HALVES = {"16-mixed": "float16", "bf16-mixed": "bfloat16"}


class Items(NamedTuple):
    """Things to encode. Each has a key that follows from its content, and is read only if it is not cached."""

    keys: Sequence[str]
    read: Callable[[int], Any]  # given a position
    sizes: np.ndarray  # what each costs to encode, as a number of images or of characters

    def only(self, position: int) -> "Items":
        """Return one of the items."""
        return Items([self.keys[position]], lambda _: self.read(position), self.sizes[[position]])


@dataclass(frozen=True)
class Encoder(ABC):
    """A pretrained network with its settings. Only `compute` loads it, or imports PyTorch."""

    model: str
    accelerator: str
    precision: str | int | None

    size_a_step: ClassVar[int]  # of the items that are computed, and then stored, together

    @abstractmethod
    def compute(self, items: list[Any]) -> list[np.ndarray]:
        """Return the vectors of each item, as (vectors, width)."""

    @cached_property
    def folder(self) -> Path:
        """Where the model's files are."""
        return model_folder(self.model)

    @cached_property
    def cache(self) -> ItemCache:
        """The vectors of this model under these settings, wherever its files lie and whichever device ran it."""
        settings = {name: getattr(self, name) for name in self.__dataclass_fields__.keys() - {"model", "accelerator"}}
        version = CATALOGUE["pretrained_embedding"].version
        return ItemCache(f"vectors/{files_digest(self.folder)}-{digest(settings, version)}")

    def prepare(self, items: Items) -> None:
        """Compute the vectors that the cache lacks. What is done stays done if the command is stopped."""
        if not self.cache.lacks(items.keys):
            return
        with self.cache.lock(items.keys):
            lacking = self.cache.lacks(items.keys)  # another command may have computed them meanwhile
            todo = np.array(list({key: at for at, key in enumerate(items.keys) if key in lacking}.values()), dtype=int)
            todo = todo[np.argsort(-items.sizes[todo], kind="stable")]  # texts of one length need no padding
            steps = np.split(todo, np.flatnonzero(np.diff(np.cumsum(items.sizes[todo]) // self.size_a_step)) + 1)
            title = f"Encoding with {Path(self.model).name}"
            with tqdm(desc=title, total=len(todo), unit="", leave=False, delay=2, disable=None) as bar:
                for step in filter(len, steps):
                    found = self.compute([items.read(at) for at in step])
                    self.cache.put({items.keys[at]: _as_bytes(one) for at, one in zip(step, found, strict=True)})
                    bar.update(len(step))

    def vectors(self, items: Items) -> list[np.ndarray]:
        """Return the vectors of each item, as (vectors, width)."""
        found = self.cache.get(items.keys)
        if len(found) < len(set(items.keys)):
            self.prepare(items)
            found = self.cache.get(items.keys)
        return [_from_bytes(found[key]) for key in items.keys]

    @contextmanager
    def running(self) -> Iterator["torch.device"]:
        """Yield the device to compute on, in the precision that was asked for: by default 16-mixed on a GPU."""
        import torch

        from fewlabel.nn.devices import full_precision, inference_device

        device = inference_device({"accelerator": self.accelerator})
        half = HALVES.get(str(self.precision or ("16-mixed" if device.type == "cuda" else 32)))
        autocast = torch.autocast(device.type, getattr(torch, half) if half else None, enabled=bool(half))
        with torch.no_grad(), full_precision(), autocast:
            yield device


def _as_bytes(vectors: np.ndarray) -> bytes:
    """Return the width, and then the values."""
    if not np.isfinite(vectors).all():
        advice = Settings({"embedding.precision": 32})
        raise InputError("The pretrained encoder gave values that are not finite. Set ", advice, ".")
    return vectors.shape[1].to_bytes(4, "little") + vectors.astype("<f4").tobytes()


def _from_bytes(stored: bytes) -> np.ndarray:
    return np.frombuffer(stored, "<f4", offset=4).reshape(-1, int.from_bytes(stored[:4], "little"))
