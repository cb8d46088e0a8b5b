"""`embedding=pretrained`: a frozen timm network, whose features are cached on disk for each bag."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torchvision.transforms.v2 import functional as TF

from fewlabel.checks import check_choice, check_number
from fewlabel.core.cache import cache_folder
from fewlabel.core.errors import InputError
from fewlabel.core.files import replacing
from fewlabel.core.hashing import digest
from fewlabel.core.messages import Phrase, Setting, Settings
from fewlabel.data.examples import Bags, Examples
from fewlabel.mil.timm_networks import Pretrained, pretrained
from fewlabel.nn.devices import ACCELERATORS, CPU, device_name, full_precision, inference_device
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.kinds import OUTCOMES
from fewlabel.parts.base import Part
from fewlabel.parts.catalogue import CATALOGUE

CHUNK_PIXELS = {"cpu": 2**19, "cuda": 2**23}  # a batch: 10 or 167 images of 224 pixels
HALVES = {"16-mixed": torch.float16, "bf16-mixed": torch.bfloat16}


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
    arguments : dict or None
        Of the model's constructor. A layer is given by its name in `timm.layers` or `torch.nn`.
    precision : {32, "16-mixed", "bf16-mixed"} or None
        None is 16-mixed on a GPU, and 32 on a CPU.

    Attributes
    ----------
    weights_digest_ : str or None
        Of the weights that `fit` found. Other weights are refused, unless it is None.
    """

    outcomes = tuple(OUTCOMES)

    model: str = "timm/resnet18.a1_in1k"
    size: int | None = None
    small_side: int = 64
    accelerator: str | None = "auto"
    arguments: dict[str, Any] | None = None
    precision: str | int | None = None

    def check(self) -> None:
        """Check the settings, without loading the network."""
        check_number("embedding.size", self.size, 8, whole=True, optional=True)
        check_number("embedding.small_side", self.small_side, 8, whole=True)
        check_choice("trainer.accelerator", self.network_accelerator(), ACCELERATORS)
        check_choice("embedding.precision", str(self.precision or 32), ("32", *HALVES))
        if not isinstance(self.arguments or {}, dict):
            raise InputError(
                Setting("embedding.arguments"),
                " holds values by name, as in: ",
                Settings({"embedding.arguments.init_values": 1e-5}),
            )

    def check_data(self, examples: Examples, outcome: Outcome) -> None:
        """Encode one image on the CPU, so that a network that cannot is refused before any training."""
        if not (isinstance(examples, Bags) and examples.are_images):
            raise InputError(
                Settings({"embedding": "pretrained"}),
                " takes bags of images. For features, use ",
                Settings({"embedding": "mean"}),
                Phrase(" or vae.", " or 'vae'."),
            )
        trial = self._features(examples, CPU)
        try:
            n_axes = replace(trial, precision="32")._compute(examples[0][:1]).ndim
        except (AssertionError, AttributeError, RuntimeError) as error:
            raise InputError(
                self._model_setting(),
                f" cannot encode images of {trial.side} pixels: {error}\nSet ",
                Setting("embedding.size"),
                " to a side that it takes, or leave that out.",
            ) from error
        if n_axes != 2:
            raise InputError(self._model_setting(), " gives a map for an image, where a vector is needed.")

    def network_accelerator(self) -> str:
        """Return the accelerator that the network asks for."""
        return self.accelerator or "auto"

    def weights_digest(self) -> str:
        """Load the network, and return the digest of its weights, preprocessing and arguments."""
        return self._network().digest

    def fit(self, bags: Bags, y: None = None) -> Self:
        """Remember which weights were found. Nothing is learned from the bags."""
        self.weights_digest_: str | None = self.weights_digest()
        return self

    def transform(self, bags: Bags) -> np.ndarray:
        """Return the mean of each bag's features."""
        return np.stack([bag.mean(axis=0, dtype=np.float64) for bag in self.encode_instances(bags)])

    def encode_instances(self, bags: Bags) -> Bags:
        """Return the same bags with features in place of images. A bag is encoded when it is first read."""
        fitted_with = getattr(self, "weights_digest_", None)
        if fitted_with not in (None, self.weights_digest()):
            raise InputError(
                "The weights of ",
                self._model_setting(),
                f" have changed since this model was fitted (their digest was {fitted_with}, and is "
                f"{self.weights_digest()}). Put the earlier weights back, or fit again.",
            )
        source = self._features(bags, inference_device({"accelerator": self.accelerator}, self.context.gpu))
        self.context.note_device(f"{device_name(source.device)}, {source.precision}")
        return replace(bags, source=source, positions=np.arange(len(bags)), instance_shape=source[0].shape[1:])

    def _features(self, bags: Bags, device: torch.device) -> "_Features":
        config = self._network().network.pretrained_cfg
        small = max(bags.instance_shape[1:]) <= self.small_side and not config.get("fixed_input_size")
        side = self.size or (self.small_side if small else config["input_size"][-1])
        precision = self.precision or ("16-mixed" if device.type == "cuda" else 32)
        return _Features(bags, self._network(), side, device, str(precision))

    def _model_setting(self) -> Settings:
        return Settings({"embedding.model": self.model})

    def _network(self) -> Pretrained:
        return pretrained(self.model, self.arguments)


@dataclass(frozen=True)
class _Features(Sequence[np.ndarray]):
    """Each bag's features, read from the cache on disk or computed and put there."""

    bags: Bags
    pretrained: Pretrained
    side: int
    device: torch.device
    precision: str

    def __len__(self) -> int:
        return len(self.bags)

    def __getitem__(self, position: Any) -> Any:
        images = self.bags[position]
        name = digest(images, self.side, self.precision, CATALOGUE["pretrained_embedding"].version)
        path = cache_folder() / "pretrained" / self.pretrained.digest / f"{name}.npy"
        try:
            return np.load(path)
        except (OSError, ValueError, EOFError):
            features = self._compute(images)
            with replacing(path) as draft, draft.open("wb") as file:
                np.save(file, features)
            return features

    def _compute(self, images: np.ndarray) -> np.ndarray:
        config = self.pretrained.network.to(self.device).pretrained_cfg
        features = []
        autocast = torch.autocast(self.device.type, HALVES.get(self.precision), enabled=self.precision in HALVES)
        with torch.inference_mode(), full_precision():
            for chunk in torch.tensor(images).split(max(1, CHUNK_PIXELS[self.device.type] // self.side**2)):
                x = TF.resize(chunk.to(self.device).expand(-1, 3, -1, -1) / 255, [self.side, self.side])
                with autocast:
                    features.append(self.pretrained.features(TF.normalize(x, config["mean"], config["std"])).float())
        found = torch.cat(features)
        if not found.isfinite().all():
            raise InputError(
                "The pretrained encoder gave values that are not finite. Set ",
                Settings({"embedding.precision": 32}),
                ".",
            )
        return found.cpu().numpy()
