"""`embedding=pretrained`: a frozen timm network, whose features are cached on disk for each bag."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torchvision.transforms.v2 import functional as TF

from fewlabel.core.cache import cache_folder
from fewlabel.core.checks import check_number
from fewlabel.core.errors import InputError
from fewlabel.core.files import replacing
from fewlabel.core.hashing import digest
from fewlabel.data.examples import Bags, Examples
from fewlabel.methods.part import Part
from fewlabel.methods.rows import MeanEmbedding
from fewlabel.nn.devices import full_precision, inference_device

SMALL_SIDE = 64  # small patches are scaled to this, not to the hundreds of pixels that a model was trained on
CHUNK_PIXELS = 2**19


class PretrainedEmbedding(Part):
    """A bag's row is the mean of its instances' features. Nothing is fitted, so the cache serves every fold."""

    def __init__(self, model: str = "timm/resnet18.a1_in1k", size: int | None = None) -> None:
        self.model = model
        self.size = size

    def check_data(self, examples: Examples, n_classes: int) -> None:
        check_number("embedding.size", self.size, 8, whole=True, optional=True)
        if not (isinstance(examples, Bags) and examples.are_images):
            raise InputError("embedding=pretrained takes bags of images. For features, use embedding=mean or vae.")
        _network(self.model)

    def network_accelerator(self) -> str:
        return "auto"

    def weights_digest(self) -> str:
        return _network(self.model)[1]

    def fit(self, bags: Bags, y: None = None) -> Self:
        return self

    def transform(self, bags: Bags) -> np.ndarray:
        return MeanEmbedding().transform(self.encode_instances(bags))

    def encode_instances(self, bags: Bags) -> Bags:
        source = _Features(bags, self.model, self.size)
        return replace(bags, source=source, positions=np.arange(len(bags)), instance_shape=source[0].shape[1:])


@dataclass(frozen=True)
class _Features(Sequence[np.ndarray]):
    bags: Bags
    model: str
    size: int | None

    def __len__(self) -> int:
        return len(self.bags)

    def __getitem__(self, position: Any) -> Any:
        images = self.bags[position]
        network, fingerprint = _network(self.model)
        path = cache_folder() / "pretrained" / fingerprint / f"{digest(images, self.size)}.npy"
        try:
            return np.load(path)
        except (OSError, ValueError, EOFError):
            features = self._compute(network, images)
            with replacing(path) as draft, draft.open("wb") as file:
                np.save(file, features)
            return features

    @torch.inference_mode()
    def _compute(self, network: Any, images: np.ndarray) -> np.ndarray:
        config, device = network.pretrained_cfg, inference_device(None)
        small = max(images.shape[2:]) <= SMALL_SIDE and not config.get("fixed_input_size")
        side = self.size or (SMALL_SIDE if small else config["input_size"][-1])
        features = []
        for chunk in torch.tensor(images).split(max(1, CHUNK_PIXELS // side**2)):
            x = TF.resize(chunk.to(device).expand(-1, 3, -1, -1) / 255, [side, side])
            with full_precision():
                features.append(network(TF.normalize(x, config["mean"], config["std"])))
        return torch.cat(features).cpu().numpy()


@lru_cache(maxsize=1)
def _network(name: str) -> tuple[Any, str]:
    """Return the network, and a digest of its weights and of this code."""
    import timm

    hub_name = (
        f"local-dir:{name}" if Path(name).is_dir() else f"hf-hub:{name}" if "/" in name and ":" not in name else name
    )
    try:
        with torch.random.fork_rng([]):
            network = timm.create_model(hub_name, pretrained=True, num_classes=0).eval()
    except Exception as error:
        raise InputError(
            f"Cannot load embedding.model={name}: {str(error).strip().splitlines()[0]} It must be a timm model on "
            "huggingface.co, or a folder that holds one."
        ) from error
    weights = [value.numpy() for value in network.state_dict().values()]
    fingerprint = digest(Path(__file__).read_text("utf-8"), *weights)
    return network.to(inference_device(None)).to(memory_format=torch.channels_last), fingerprint
