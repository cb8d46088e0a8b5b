"""Bags of digit images that are positive if they hold the target digit."""

import gzip
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewlabel.checks import check_choice, check_number
from fewlabel.core.errors import InputError
from fewlabel.core.hashing import derive_seed, digest
from fewlabel.core.messages import Setting
from fewlabel.data.dataset import Dataset, Fold, Source
from fewlabel.data.examples import Bags, PackedArrays
from fewlabel.datasets.fetch import Remote, fetch
from fewlabel.outcomes.classes import Classes

MNIST = {
    name: Remote(f"mnist/{name}", f"https://ossci-datasets.s3.amazonaws.com/mnist/{name}", f"sha256:{checksum}")
    for name, checksum in {
        "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
        "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
        "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
        "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
    }.items()
}


@dataclass(frozen=True, eq=False)
class Digits:
    """Images of digits, and the digit that each shows."""

    images: np.ndarray  # (n, 1, side, side) uint8
    digits: np.ndarray  # (n,)

    def parts(self, n_parts: int, rng: np.random.Generator) -> np.ndarray:
        """Deal the images into parts that have the same mix of digits."""
        order = rng.permutation(len(self.digits))
        parts = np.empty(len(order), dtype=int)
        parts[order[np.argsort(self.digits[order], kind="stable")]] = np.arange(len(order)) % n_parts
        return parts


@dataclass(eq=False, repr=False)
class DigitBags(Source):
    """Bags that are drawn for each fold after their source images are split, so that no image is on both sides.

    Fold i draws its training bags from the parts of `train` other than i, and its test bags from part i of `test`.
    Half of the bags are positive by construction: drawn freely, nearly all large bags would be.
    """

    name: str
    train: Digits
    test: Digits | None  # None tests on the part of `train` that the fold leaves out
    bag_size: float
    bag_spread: float
    target: int
    n_train: int
    n_test: int

    kind = "bags"
    public = True
    inputs = ()

    def __post_init__(self) -> None:
        check_number("dataset.target", self.target, 0, 9, whole=True)
        for key, least in {"bag_size": 1, "bag_spread": 0, "n_train": 4, "n_test": 2}.items():
            check_number(f"dataset.{key}", getattr(self, key), least, whole=key.startswith("n_"))
        self.outcome = Classes((f"no {self.target}", f"has {self.target}"))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the source images and of the settings by which bags are drawn."""
        sources = [digest(source.images, source.digits) for source in (self.train, self.test) if source]
        return digest(sources, self.bag_size, self.bag_spread, self.target, self.n_train, self.n_test)

    def fold(self, seed: int, repeat: int, fold: int, folds: int) -> Fold:
        """Draw one fold's training and test bags, from images that no other side of it has."""
        test = self.test or self.train
        if folds > (most := np.count_nonzero(test.digits == self.target)):
            raise InputError(
                f"Cannot share {most} target images among {folds} folds. Lower ", Setting("protocol.folds"), "."
            )
        rng = np.random.default_rng(derive_seed("parts", seed, repeat))
        train_parts = self.train.parts(folds, rng)
        test_parts = self.test.parts(folds, rng) if self.test else train_parts
        rng = np.random.default_rng(derive_seed("bags", seed, repeat, fold))
        bags = self._bags(self.train, train_parts != fold, self.n_train, rng)
        bags += self._bags(test, test_parts == fold, self.n_test, rng)
        held_out = np.arange(len(bags)) >= self.n_train
        return Fold(self._dataset(bags, f"r{repeat}f{fold}b"), ~held_out, held_out)

    def whole(self, seed: int = 0) -> Dataset:
        """Draw training bags from all the training images."""
        rng = np.random.default_rng(derive_seed("bags", seed))
        return self._dataset(self._bags(self.train, np.ones(len(self.train.digits), bool), self.n_train, rng), "b")

    def _bags(self, source: Digits, allowed: np.ndarray, n_bags: int, rng: np.random.Generator) -> list[Digits]:
        is_target = source.digits == self.target
        targets, others = np.flatnonzero(allowed & is_target), np.flatnonzero(allowed & ~is_target)
        bags = []
        for number in range(n_bags):
            size = max(1, round(rng.normal(self.bag_size, self.bag_spread)))
            n_targets = 0
            while number % 2 and not n_targets:  # every other bag is positive
                n_targets = rng.binomial(size, len(targets) / (len(targets) + len(others)))
            wanted = ((targets, n_targets), (others, size - n_targets))
            members = rng.permutation(np.concatenate([rng.choice(pool, n, n > len(pool)) for pool, n in wanted]))
            bags.append(Digits(source.images[members], source.digits[members]))
        return bags

    def _dataset(self, bags: list[Digits], prefix: str) -> Dataset:
        examples = Bags.from_list([bag.images for bag in bags])
        hits = PackedArrays(np.concatenate([bag.digits for bag in bags]) == self.target, examples.sizes)
        y = np.array([self.target in bag.digits for bag in bags], dtype=int)
        ids = np.array([f"{prefix}{number}" for number in range(len(bags))])
        return Dataset(self.name, examples, y, (), ids, outcome=self.outcome, instance_labels=hits, public=True)


def mnist_bags(
    name: str, bag_size: float, bag_spread: float, target: int, n_train: int, n_test: int, test_images: str = "test"
) -> DigitBags:
    """Make bags from MNIST. `test_images` says which of its two parts the test bags come from."""
    check_choice("dataset.test_images", test_images, ("test", "train"))
    test = _mnist("t10k") if test_images == "test" else None
    return DigitBags(name, _mnist("train"), test, bag_size, bag_spread, target, n_train, n_test)


def digit_bags(name: str, bag_size: float, bag_spread: float, target: int, n_train: int, n_test: int) -> DigitBags:
    """Make bags from the 1,797 images of 8 x 8 pixels that scikit-learn ships."""
    from sklearn.datasets import load_digits

    bunch = load_digits()
    images = np.round(bunch.images[:, None] * (255 / 16)).astype(np.uint8)
    return DigitBags(name, Digits(images, bunch.target), None, bag_size, bag_spread, target, n_train, n_test)


def _mnist(part: str) -> Digits:
    def read(name: str, header_bytes: int) -> np.ndarray:
        return np.frombuffer(gzip.decompress(fetch(MNIST[name]).read_bytes()), np.uint8, offset=header_bytes)

    images = read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 1, 28, 28)
    return Digits(images, read(f"{part}-labels-idx1-ubyte.gz", 8))
