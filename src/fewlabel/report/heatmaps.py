"""A value for each instance of one bag, drawn at the instances' places and perhaps over the slide."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from fewlabel.report.style import panels, styled, wrapped

OPACITY = 0.6  # of tiles over a thumbnail


@dataclass(frozen=True)
class Backdrop:
    """A picture of a whole slide. Lengths are in the units of the patches' coordinates."""

    pixels: np.ndarray  # (rows, columns, 3) uint8
    width: float
    height: float
    patch_side: float
    caption: str


def attention_figure(coords: np.ndarray, attention: np.ndarray, title: str, backdrop: Backdrop | None) -> Figure:
    """Draw a bag's attention at its instances' places."""
    return _figure(coords, {"": rescaled(attention)}, title, "Attention, from least to most", backdrop)


def class_figure(coords: np.ndarray, maps: Mapping[str, np.ndarray], title: str, backdrop: Backdrop | None) -> Figure:
    """Draw a panel for each class's probabilities, all on one scale from 0 to 1."""
    return _figure(coords, maps, title, "Probability, of each instance alone", backdrop)


def rescaled(weights: np.ndarray) -> np.ndarray:
    """Stretch weights to run from 0 to 1. Equal ones all become 1."""
    return (weights - weights.min()) / np.ptp(weights) if np.ptp(weights) else np.ones_like(weights)


def grid_step(coords: np.ndarray) -> float:
    """Return the usual distance between neighbouring instances, or 1 if they have only one place."""
    places = np.unique(coords, axis=0)
    return float(np.median(KDTree(places).query(places, k=2)[0][:, 1])) if len(places) > 1 else 1.0


def draw_tiles(ax: Axes, coords: np.ndarray, values: np.ndarray, side: float | None = None) -> PolyCollection:
    """Draw a square with its top left corner at each place, coloured by a value from 0 to 1."""
    squares = coords[:, None] + (side or grid_step(coords)) * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    tiles = PolyCollection(list(squares), array=values, cmap="viridis", clim=(0, 1), rasterized=True, antialiased=False)
    ax.add_collection(tiles)
    ax.autoscale_view()
    ax.set_aspect("equal")
    ax.invert_yaxis()  # as in an image
    return tiles


def _figure(
    coords: np.ndarray, maps: Mapping[str, np.ndarray], title: str, legend: str, backdrop: Backdrop | None
) -> Figure:
    side = backdrop.patch_side if backdrop else grid_step(coords)
    width, height = (backdrop.width, backdrop.height) if backdrop else np.ptp(coords, axis=0) + side
    n_panels = len(maps) + (backdrop is not None)
    inches = {1: 7.0, 2: 5.0}.get(n_panels, 4.0)
    size = (inches, 0.8 * inches * float(np.clip(height / width, 0.5, 1.3)) + 0.7)
    with styled():
        figure, axes = panels(n_panels, 4 if n_panels in (4, 7, 8) or n_panels > 9 else 3, size)
        for ax, (name, values) in zip(axes[-len(maps) :], maps.items(), strict=True):
            tiles = draw_tiles(ax, coords, values, side)
            tiles.set_alpha(OPACITY if backdrop else 1)
            ax.set_title(wrapped(name))
        if backdrop:
            _lay_under(axes, backdrop)
            figure.supxlabel(wrapped(backdrop.caption, 120), fontsize="medium")
        for ax in axes:
            ax.locator_params(nbins=4)
            ax.label_outer()
        figure.colorbar(tiles, ax=axes, label=legend, shrink=0.7)
        figure.suptitle(wrapped(title, 70))
    return figure


def _lay_under(axes: list[Axes], backdrop: Backdrop) -> None:
    """Show the slide in the first panel, and in grey under the others so that the stain does not tint their tiles."""
    grey = backdrop.pixels.mean(axis=2).astype(np.uint8)
    for ax in axes:
        pixels = backdrop.pixels if ax is axes[0] else grey
        ax.imshow(pixels, cmap="gray", vmin=0, vmax=255, extent=(0, backdrop.width, backdrop.height, 0))
        ax.set(xlim=(0, backdrop.width), ylim=(backdrop.height, 0))
