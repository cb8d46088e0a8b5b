"""`embedding=pretrained`: a frozen timm network, whose features are cached on disk for each bag."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torchvision.transforms.v2 import functional as TF

from fewlabel.checks import check_choice, check_number
from fewlabel.core.cache import cache_folder
from fewlabel.core.errors import InputError
from fewlabel.core.files import replacing
from fewlabel.core.hashing import digest
from fewlabel.data.examples import Bags, Examples
from fewlabel.methods.catalogue import CATALOGUE
from fewlabel.methods.part import Part
from fewlabel.nn.devices import ACCELERATORS, full_precision, inference_device

CHUNK_PIXELS = 2**19
PREPROCESSING = ("mean", "std", "input_size", "fixed_input_size")  # what is read from a timm model's config


@dataclass(eq=False, repr=False)
class PretrainedEmbedding(Part):
    """A bag's row is the mean of its instances' features. Nothing is learned, so the cache serves every fold.

    Parameters
    ----------
    model : str
        A timm model on huggingface.co, or a folder that holds one.
    size : int or None
        The side that images are scaled to. None is the model's own, or `small_side` for images no larger than that.
    small_side : int
    accelerator : str
        As the trainer's.

    Attributes
    ----------
    weights_digest_ : str or None
        Of the weights that `fit` found. Other weights are refused, unless it is None.
    """

    model: str = "timm/resnet18.a1_in1k"
    size: int | None = None
    small_side: int = 64
    accelerator: str | None = "auto"

    def check(self) -> None:
        check_number("embedding.size", self.size, 8, whole=True, optional=True)
        check_number("embedding.small_side", self.small_side, 8, whole=True)
        check_choice("trainer.accelerator", self.network_accelerator(), ACCELERATORS)

    def check_data(self, examples: Examples, n_classes: int) -> None:
        if not (isinstance(examples, Bags) and examples.are_images):
            raise InputError("embedding=pretrained takes bags of images. For features, use embedding=mean or vae.")
        _pretrained(self.model)

    def network_accelerator(self) -> str:
        return self.accelerator or "auto"

    def weights_digest(self) -> str:
        return _pretrained(self.model).digest

    def fit(self, bags: Bags, y: None = None) -> Self:
        self.weights_digest_: str | None = self.weights_digest()
        return self

    def transform(self, bags: Bags) -> np.ndarray:
        return np.stack([bag.mean(axis=0, dtype=np.float64) for bag in self.encode_instances(bags)])

    def encode_instances(self, bags: Bags) -> Bags:
        pretrained = _pretrained(self.model)
        fitted_with = getattr(self, "weights_digest_", None)
        if fitted_with not in (None, pretrained.digest):
            raise InputError(
                f"The weights of embedding.model={self.model} have changed since this model was fitted (their digest "
                f"was {fitted_with}, and is {pretrained.digest}). Put the earlier weights back, or fit the model again."
            )
        config = pretrained.network.pretrained_cfg
        small = max(bags.instance_shape[1:]) <= self.small_side and not config.get("fixed_input_size")
        side = self.size or (self.small_side if small else config["input_size"][-1])
        device = inference_device({"accelerator": self.accelerator}, self.context.gpu)
        source = _Features(bags, pretrained, side, device)
        return replace(bags, source=source, positions=np.arange(len(bags)), instance_shape=source[0].shape[1:])


class _Pretrained(NamedTuple):
    network: Any
    digest: str  # of its weights and preprocessing


@dataclass(frozen=True)
class _Features(Sequence[np.ndarray]):
    bags: Bags
    pretrained: _Pretrained
    side: int
    device: torch.device

    def __len__(self) -> int:
        return len(self.bags)

    def __getitem__(self, position: Any) -> Any:
        images = self.bags[position]
        name = digest(images, self.side, CATALOGUE["pretrained_embedding"].version)
        path = cache_folder() / "pretrained" / self.pretrained.digest / f"{name}.npy"
        try:
            return np.load(path)
        except (OSError, ValueError, EOFError):
            features = self._compute(images)
            with replacing(path) as draft, draft.open("wb") as file:
                np.save(file, features)
            return features

    def _compute(self, images: np.ndarray) -> np.ndarray:
        network, features = self.pretrained.network.to(self.device), []
        config = network.pretrained_cfg
        with torch.inference_mode(), full_precision():
            for chunk in torch.tensor(images).split(max(1, CHUNK_PIXELS // self.side**2)):
                x = TF.resize(chunk.to(self.device).expand(-1, 3, -1, -1) / 255, [self.side, self.side])
                features.append(network(TF.normalize(x, config["mean"], config["std"])))
        return torch.cat(features).cpu().numpy()


def _pretrained(name: str) -> _Pretrained:
    """Return the network, which is loaded again if it comes from a folder whose files have changed."""
    if not Path(name).is_dir():
        return _load(name, f"hf-hub:{name}" if "/" in name and ":" not in name else name, ())
    files = {path.resolve(): path.stat() for path in sorted(Path(name).iterdir()) if path.is_file()}
    stamps = tuple((path, about.st_size, about.st_mtime_ns, about.st_ctime_ns) for path, about in files.items())
    return _load(name, f"local-dir:{name}", stamps)


@lru_cache(maxsize=1)
def _load(name: str, timm_name: str, stamps: tuple[Any, ...]) -> _Pretrained:
    import timm

    try:
        with torch.random.fork_rng([]):
            network: Any = timm.create_model(timm_name, pretrained=True, num_classes=0).eval()
    except Exception as error:
        raise InputError(
            f"Cannot load embedding.model={name}: {str(error).strip().splitlines()[0]} It must be a timm model on "
            "huggingface.co, or a folder that holds one."
        ) from error
    preprocessing = [network.pretrained_cfg.get(key) for key in PREPROCESSING]
    fingerprint = digest(preprocessing, *(value.numpy() for value in network.state_dict().values()))
    return _Pretrained(network.to(memory_format=torch.channels_last), fingerprint)
