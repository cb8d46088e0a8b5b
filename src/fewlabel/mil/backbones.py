"""A pretrained timm network as the encoder, to be fine-tuned."""

import itertools
import json
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.checks import check_number
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting, Settings
from fewlabel.encoders.hub import files_digest, model_folder
from fewlabel.mil.encoders import Encoder
from fewlabel.mil.networks import Architecture, Shape

MODEL = "method.model"


@dataclass(eq=False, repr=False, kw_only=True)
class Timm(Encoder):
    """A saved model holds all the weights and the network's config, and so needs neither the Hub nor the folder.

    Parameters
    ----------
    model : str
        Its name on the Hub, or a folder.
    side : int or None
        To which images are scaled. None leaves them as they are.
    frozen : float
        The share of the weights, counted from the input, that are not trained.
    encoder_rate : float
        Its learning rate, relative to that of the other layers.
    config : dict or None
        The model's config.json, which `for_shape` reads.
    """

    model: str
    side: int | None
    frozen: float
    encoder_rate: float
    config: dict[str, Any] | None = None

    def check(self) -> None:
        """Check the numbers."""
        check_number("method.side", self.side, 8, whole=True, optional=True)
        check_number("method.frozen", self.frozen, 0, 1)
        check_number("method.encoder_rate", self.encoder_rate)

    def weights_digest(self) -> str | None:
        """Return a digest of the model's files. A fitted encoder no longer reads them."""
        return None if self.config else files_digest(model_folder(self.model, MODEL))

    def for_shape(self, shape: Shape) -> Self:
        """Return a copy that holds the model's config."""
        if len(shape) != 3:
            raise InputError(Settings({"method.encoder": "timm"}), " takes images, and these instances are features.")
        try:
            config = json.loads((model_folder(self.model, MODEL) / "config.json").read_bytes())
            kept = {"architecture": config["architecture"], "model_args": config.get("model_args", {})}
        except (OSError, KeyError, json.JSONDecodeError) as error:
            raise InputError(
                Setting(MODEL), f" must be a model that timm has saved, and {self.model} is not."
            ) from error
        of_pixels = config.get("pretrained_cfg", config)
        return replace(self, config=kept | {key: of_pixels.get(key) for key in ("mean", "std", "fixed_input_size")})

    def architecture(self, shape: Shape, dropout: float | None) -> Architecture:
        """Return the network for such images."""
        with torch.random.fork_rng([]), torch.no_grad():
            try:
                width = Backbone(self, shape).eval()(torch.zeros(1, *shape)).shape[1]
            except (AssertionError, RuntimeError) as error:
                raise InputError(
                    f"{self.model} cannot take these images: {error}. Set ", Setting("method.side"), "."
                ) from error
        return TimmArchitecture(shape, (), (width,), dropout or 0.0, self)


@dataclass(frozen=True)
class TimmArchitecture(Architecture):
    """The layers of a `Timm` encoder."""

    settings: Timm

    takes_pixels = True

    @property
    def rate_share(self) -> float:
        """Pretrained weights need smaller steps than new ones."""
        return self.settings.encoder_rate

    def encoder(self) -> nn.Sequential:
        """Make the network, as yet with random weights."""
        return nn.Sequential(Backbone(self.settings, self.shape), nn.Dropout(self.dropout))

    def load_weights(self, encoder: Any) -> None:
        """Load the pretrained weights."""
        import timm

        backbone, folder = encoder[0], model_folder(self.settings.model, MODEL)
        pretrained = timm.create_model(f"local-dir:{folder}", pretrained=True, **backbone.arguments)
        backbone.network.load_state_dict(pretrained.state_dict())


class Backbone(nn.Module):
    """Scales and normalises images in [0, 1] as the network was trained, and gives its pooled features."""

    mean: Tensor
    std: Tensor

    def __init__(self, settings: Timm, shape: Shape) -> None:
        import timm

        super().__init__()
        assert settings.config is not None
        config, self.size = settings.config, (settings.side, settings.side) if settings.side else shape[1:]
        self.arguments: dict[str, Any] = {"num_classes": 0} | (
            {"img_size": self.size} if config["fixed_input_size"] else {}
        )
        # The config of a saved model is not trusted: it names one of timm's own networks, and loads nothing.
        if not timm.is_model(name := config["architecture"].partition(".")[0]):
            raise InputError(f"timm has no network named {name}.")
        own = {key: value for key, value in config["model_args"].items() if not key.startswith(("pretrained", "check"))}
        self.network = timm.create_model(name, **own | self.arguments)
        for key in ("mean", "std"):
            self.register_buffer(key, torch.tensor(config[key]).view(-1, 1, 1), persistent=False)
        weights = list(self.network.parameters())
        so_far = np.cumsum([weight.numel() for weight in weights])
        for weight in itertools.compress(weights, so_far <= settings.frozen * so_far[-1]):
            weight.requires_grad_(False)
        self.train()

    def train(self, mode: bool = True) -> Self:
        """Batch normalisation keeps its pretrained statistics: a few images are too small a batch."""
        super().train(mode)
        for layer in self.modules():
            if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                layer.eval()
        return self

    def forward(self, x: Tensor) -> Tensor:
        """Map (N, channels, height, width) to (N, width)."""
        if x.shape[2:] != self.size:
            x = F.interpolate(x, self.size, mode="bilinear", antialias=True)
        return self.network(((x - self.mean) / self.std).contiguous(memory_format=torch.channels_last))
