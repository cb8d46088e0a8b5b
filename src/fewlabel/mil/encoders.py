"""Encoders: the settings from which an `Architecture` is made once the instances' shape is known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fewlabel.checks import check_number
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.mil.networks import Architecture, NormalisedArchitecture, Shape, instance_kind
from fewlabel.outcomes.kinds import OUTCOMES
from fewlabel.parts.base import Part
from fewlabel.parts.building import tuned_part


class Encoder(Part):
    """The settings of a network's first layers. A subclass overrides `architecture` or `for_shape`."""

    outcomes = tuple(OUTCOMES)

    def for_shape(self, shape: Shape) -> "Encoder":
        """Return the encoder that a fitted learner keeps for instances of this shape."""
        return self

    def architecture(self, shape: Shape, dropout: float | None) -> Architecture:
        """Return the layers for such instances. `dropout` is the learner's setting; None leaves it to the encoder."""
        raise NotImplementedError


def as_encoder(encoder: Encoder | str) -> Encoder:
    """Return the encoder of conf/encoder/ that a name stands for, or the encoder itself."""
    return tuned_part("encoder", encoder) if isinstance(encoder, str) else encoder


@dataclass(eq=False, repr=False, kw_only=True)
class Layers(Encoder):
    """Convolutions, each followed by 2 x 2 max pooling, and then dense layers.

    Parameters
    ----------
    convs : list of (channels, kernel, padding)
    dense : list of int
        The widths of the dense layers.
    usual_dropout : float
        After each dense layer, unless the learner sets `dropout`.
    """

    stackable = True

    convs: Sequence[Sequence[int]]
    dense: Sequence[int]
    usual_dropout: float = 0.0

    def architecture(self, shape: Shape, dropout: float | None) -> Architecture:
        """Return these layers, or raise an InputError if the instances are too small for them or are no images."""
        if not self.dense or any(len(conv) != 3 for conv in self.convs):
            raise InputError("An encoder needs a dense layer, and [channels, kernel, padding] for each of its convs.")
        for width in (*self.dense, *(number for conv in self.convs for number in conv[:2])):
            check_number("The size of an encoder's layer", width, 1, whole=True)
        convs = tuple((channels, kernel, padding) for channels, kernel, padding in self.convs)
        made = Architecture(shape, convs, tuple(self.dense), self.usual_dropout if dropout is None else dropout)
        if convs and (len(shape) != 3 or min(made.stages[-1]) < 1):
            raise _unfit(shape)
        return made


@dataclass(eq=False, repr=False, kw_only=True)
class Halving(Encoder):
    """As many 3 x 3 convolutions as it takes to halve an image of any size to about `last_side` pixels.

    Parameters
    ----------
    first_channels, most_channels : int
        The channels double from the first up to the most.
    last_side : int
    dense, usual_dropout
        As in `Layers`.
    """

    first_channels: int
    most_channels: int
    last_side: int
    dense: Sequence[int]
    usual_dropout: float = 0.0

    def for_shape(self, shape: Shape) -> Layers:
        """Return the `Layers` that bring images of this shape down to about `last_side` pixels."""
        if len(shape) != 3:
            raise _unfit(shape)
        depth = max(1, int(math.log2(min(shape[1:]) / self.last_side)))
        convs = [[min(self.first_channels * 2**level, self.most_channels), 3, 1] for level in range(depth)]
        return Layers(convs=convs, dense=self.dense, usual_dropout=self.usual_dropout)


@dataclass(eq=False, repr=False, kw_only=True)
class Normalised(Encoder):
    """Convolutions of stride 2, or for features a dense layer, and then a dense layer. Each is batch-normalised.

    Parameters
    ----------
    first_channels, most_channels, last_side : int
        As in `Halving`.
    feature_width : int
        Of the first layer for features.
    width : int
        Of the last layer.
    """

    first_channels: int
    most_channels: int
    last_side: int
    feature_width: int
    width: int

    def architecture(self, shape: Shape, dropout: float | None) -> Architecture:
        """Return batch-normalised layers, with as many convolutions as the images' size needs."""
        for name, value in self.get_params().items():
            check_number(f"method.encoder.{name}", value, 1, whole=True)
        if len(shape) == 1:
            return NormalisedArchitecture(shape, (), (self.feature_width, self.width), dropout or 0.0)
        depth = max(1, math.ceil(math.log2(max(shape[1:]) / self.last_side)))
        convs = tuple((min(self.first_channels * 2**level, self.most_channels), 3, 1) for level in range(depth))
        return NormalisedArchitecture(shape, convs, (self.width,), dropout or 0.0)


@dataclass(eq=False, repr=False, kw_only=True)
class ByShape(Encoder):
    """The encoder that suits the instances.

    Parameters
    ----------
    features, grey, colour, other_images : Encoder or str
        A name is one of conf/encoder/.
    least_side, most_side : int
        The sizes of image that `grey` and `colour` take.
    """

    features: Encoder | str
    grey: Encoder | str
    colour: Encoder | str
    other_images: Encoder | str
    least_side: int
    most_side: int

    def resolved_settings(self) -> dict[str, Any]:
        """Return the constructor's arguments, with each name replaced by its encoder."""
        choices = ("features", "grey", "colour", "other_images")
        return super().resolved_settings() | {name: as_encoder(getattr(self, name)) for name in choices}

    def for_shape(self, shape: Shape) -> Encoder:
        """Choose by the instances' kind and, for images, by their size."""
        usual_size = all(self.least_side <= side <= self.most_side for side in shape[1:])
        chosen = getattr(self, instance_kind(shape)) if usual_size else self.other_images
        return as_encoder(chosen).for_shape(shape)


def _unfit(shape: Shape) -> InputError:
    return InputError(Setting("method.encoder"), f" does not fit instances of shape {shape}. Leave it out, or use mlp.")
