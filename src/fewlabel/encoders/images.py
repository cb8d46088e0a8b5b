"""Encoding images with a timm network, after the preprocessing that its config names."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest
from fewlabel.core.messages import Setting, Settings
from fewlabel.encoders.base import Encoder
from fewlabel.encoders.hub import files_digest, load_error

BATCH_PIXELS = {"cpu": 2**19, "cuda": 2**23}  # 10 or 167 images of 224 pixels
LARGE_SIDE, USUAL_SIDE = 384, 224  # DINOv2's own 518 pixels take seven times as long as 224


@dataclass(frozen=True)
class ImageEncoder(Encoder):
    """An item is a bag of patches, as (patches, channels, height, width) bytes, or a function that opens a picture."""

    size: int | None
    small_side: int
    arguments: dict[str, Any]
    preprocessing: dict[str, Any]

    size_a_step = 256

    def compute(self, items: list[Any]) -> list[np.ndarray]:
        """Return a vector for each picture, or for each patch of each bag."""
        import torch

        are_bags = isinstance(items[0], np.ndarray)
        side = self._side(items[0].shape[2:] if are_bags else None)
        network = self._network(side)
        transform = self._transform(network, side)
        with self.running() as device:
            network.to(device)
            batch_size = max(1, BATCH_PIXELS[device.type] // side**2)
            if are_bags:
                chunks = torch.from_numpy(np.concatenate(items)).split(batch_size)
                batches = (transform(chunk.to(device).expand(-1, 3, -1, -1) / 255) for chunk in chunks)
            else:
                parts = (items[start : start + batch_size] for start in range(0, len(items), batch_size))
                batches = (torch.stack([transform(picture()) for picture in part]).to(device) for part in parts)
            found = torch.cat([self._features(network, batch) for batch in batches]).cpu().numpy()
        return np.split(found, np.cumsum([len(item) if are_bags else 1 for item in items])[:-1])

    def state_digest(self) -> str:
        """Return the digest by which models of formats 1 and 2 know their network."""
        network = self._network(None)
        known_by = [network.pretrained_cfg.get(key) for key in ("mean", "std", "input_size", "fixed_input_size")]
        if self.arguments:
            known_by.append(json.dumps(self.arguments, sort_keys=True))
        return digest(known_by, *(value.cpu().contiguous().numpy() for value in network.state_dict().values()))

    def _config(self) -> dict[str, Any]:
        try:
            config = json.loads((self.folder / "config.json").read_bytes())
            return {"architecture": config["architecture"]} | config.get("pretrained_cfg", config)
        except (OSError, ValueError, KeyError) as error:
            cause = ValueError("it has no config.json that names a timm architecture")
            raise load_error(self.model, cause, "Images need a model that timm has saved.") from error

    def _side(self, patch_shape: tuple[int, ...] | None) -> int:
        config = self._config()
        own = config.get("input_size", [USUAL_SIDE])[-1]
        if self.size:
            return self.size
        if patch_shape is None:
            return USUAL_SIDE if own > LARGE_SIDE else own
        is_small = max(patch_shape) <= self.small_side and not config.get("fixed_input_size")
        return self.small_side if is_small else own

    def _network(self, side: int | None) -> Any:
        """A transformer that was trained on one size is built for the side that it will get."""
        config, arguments = self._config(), self.arguments
        is_resized = side is not None and side != config.get("input_size", [side])[-1]
        if is_resized and config.get("fixed_input_size") and not arguments.get("dynamic_img_size"):
            arguments = {"img_size": side} | arguments
        try:
            return _load(str(self.folder), json.dumps(arguments, sort_keys=True), files_digest(self.folder))
        except InputError:
            raise
        except Exception as error:
            advice = "If the model's page gives timm.create_model more arguments, put them in "
            raise load_error(self.model, error, advice, Setting("embedding.arguments"), ".") from error

    def _transform(self, network: Any, side: int) -> Any:
        from timm.data import create_transform, resolve_model_data_config

        config = resolve_model_data_config(network) | {"input_size": (3, side, side)}
        return create_transform(**config | self.preprocessing)

    def _features(self, network: Any, images: Any) -> Any:
        """If the network gives all its tokens, as Virchow does, join the class token to the patches' mean."""
        import torch

        model, side = Settings({"embedding.model": self.model}), images.shape[-1]
        try:
            patch = getattr(getattr(network, "patch_embed", None), "patch_size", (1,))[0]
            assert side % patch == 0, f"its patches have {patch}"
            output = network(images).float()
        except (AssertionError, AttributeError, RuntimeError) as error:
            advice = "\nSet ", Setting("embedding.size"), " to a side that it takes, or leave that out."
            raise InputError(model, f" cannot encode images of {side} pixels: {error}", *advice) from error
        if output.ndim > 3:
            raise InputError(model, " gives a map for an image, where a vector is needed.")
        if output.ndim == 3:
            return torch.cat([output[:, 0], output[:, network.num_prefix_tokens :].mean(dim=1)], dim=1)
        return output


@lru_cache(maxsize=2)
def _load(folder: str, arguments: str, digest_of_files: str) -> Any:
    """The digest only keys the cache, so that a network is loaded again when its files have changed."""
    import timm
    import torch

    given = {key: _argument(key, value) for key, value in json.loads(arguments).items()}
    usual: dict[str, Any] = {"pretrained": True, "num_classes": 0}
    with torch.random.fork_rng([]):
        network: Any = timm.create_model(f"local-dir:{folder}", **usual | given).eval()
    return network.to(memory_format=torch.channels_last)


def _argument(key: str, value: Any) -> Any:
    """A layer is given by name. It is never imported from elsewhere, since a saved model holds these."""
    if not (key.endswith(("_layer", "_fn")) and isinstance(value, str)):
        return value
    import timm
    from torch import nn

    for module in (timm.layers, nn):
        layer = getattr(module, value.rpartition(".")[2], None)
        made = getattr(layer, "func", layer)  # some are partials
        if isinstance(made, type) and issubclass(made, nn.Module):
            return layer
    raise InputError(
        Setting(f"embedding.arguments.{key}"), f" must name a layer of timm.layers or torch.nn, not {value!r}."
    )
