"""Figures of what a multiple-instance method attends to, and of what its decoder redraws."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fewlabel.records.schema import FoldRecord
from fewlabel.report.heatmaps import draw_tiles, rescaled
from fewlabel.report.overview import Overview
from fewlabel.report.style import COLOURS, Picture, panels, wrapped

MAX_METHODS = 4
MAX_TASKS = 6
MAX_INSTANCES = 14  # of a bag, those of most weight


def attention_figures(overview: Overview) -> Iterator[Picture]:
    """Draw the attention on the first fold's kept bags, and their reconstructions, for each dataset and budget."""
    with_bags = (result for result in overview.complete if _bags_with(result.records[0], "coords", "instances"))
    for number, (task, same) in enumerate(overview.by_task(with_bags, MAX_TASKS), start=1):
        same.sort(key=lambda result: result.cell.method.endswith("_twin"))
        records = {overview.method(result.cell): result.records[0] for result in same[:MAX_METHODS]}
        first = same[0].records[0]
        last = same[0].cell.outcome.stratum_names[-1]
        start = (
            f"{task}: the first fold's first test bags of {same[0].cell.outcome.stratum_noun} {last!r}, right or wrong."
        )
        if _bags_with(first, "truth"):
            start += " Bags with several positive instances come first."
        for part, draw, legend in (
            ("picture", _tissue, "Each patch is dimmed by its attention, rescaled from least to most."),
            ("coords", _maps, "Attention is rescaled from least to most."),
            ("instances", _gallery, "Weights stand under the instances, and the truly positive ones are framed."),
        ):
            if bags := [b for b in _bags_with(first, part) if part != "picture" or b in _bags_with(first, "instances")]:
                yield Picture("Attention", f"attention_{number}", f"{start} {legend}", draw(records, bags))
                break
        if redrawn := {name: record for name, record in records.items() if _bags_with(record, "redrawn")}:
            caption = f"{task}: test instances, and their reconstructions from the mean of the posterior."
            yield Picture("Attention", f"reconstructions_{number}", caption, _reconstructions(redrawn))


def _bags_with(record: FoldRecord, *parts: str) -> list[int]:
    """Return the test bags of which a record kept one of these parts, under keys such as bag3_coords."""
    named = (key.removeprefix("bag").partition("_") for key in record.evidence)
    return [int(number) for number, _, part in named if part in parts]


def _weights(record: FoldRecord, bag: int) -> np.ndarray:
    return np.split(record.evidence["attention"], np.cumsum(record.evidence["bag_sizes"]))[bag]


def _show(ax: Axes, image: np.ndarray) -> None:
    ax.imshow(image[..., 0] if image.shape[2] == 1 else image, cmap="gray", vmin=0, vmax=255)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(False)


def _maps(records: dict[str, FoldRecord], bags: list[int]) -> Figure:
    figure, axes = panels(len(records) * len(bags), len(records))
    for ax, (bag, name) in zip(axes, ((bag, name) for bag in bags for name in records), strict=True):
        record = records[name]
        draw_tiles(ax, record.evidence[f"bag{bag}_coords"], rescaled(_weights(record, bag)))
        ax.set(title=wrapped(f"{name}: {record.ids[bag]}"), xticks=[], yticks=[])
    return figure


def _tissue(records: dict[str, FoldRecord], bags: list[int]) -> Figure:
    first = next(iter(records.values()))
    rows = []
    for bag in bags:
        picture, coords, patches = (first.evidence[f"bag{bag}_{part}"] for part in ("picture", "coords", "instances"))
        layers = {"all cells": np.ones(len(coords)), "positive cells": first.evidence.get(f"bag{bag}_truth")}
        layers |= {name: rescaled(_weights(record, bag)) for name, record in records.items()}
        dimmed = {name: _dimmed(picture, coords, patches.shape[-1], w) for name, w in layers.items() if w is not None}
        rows.append({str(first.ids[bag]): picture} | dimmed)
    figure, axes = panels(len(rows) * len(rows[0]), len(rows[0]), (1.9, 2.1))
    for ax, (name, image) in zip(axes, (item for row in rows for item in row.items()), strict=True):
        _show(ax, image)
        ax.set_title(wrapped(name, 22))
    return figure


def _dimmed(picture: np.ndarray, centres: np.ndarray, side: int, weights: np.ndarray) -> np.ndarray:
    light = np.zeros(picture.shape[:2])
    for (x, y), weight in zip(np.maximum(centres.round().astype(int) - side // 2, 0), weights, strict=True):
        window = light[y : y + side, x : x + side]
        np.maximum(window, weight, out=window)
    return (picture * light[..., None]).astype(np.uint8)


def _strip(ax: Axes, images: np.ndarray, slots: int) -> None:
    """Draw images side by side, the i-th from i to i + 1."""
    joined = np.concatenate(list(images), axis=2).transpose(1, 2, 0)
    _show(ax, joined)
    ax.images[-1].set_extent((0, len(images), 0, 1))
    ax.set(xlim=(0, slots), ylim=(0, 1), anchor="E")


def _gallery(records: dict[str, FoldRecord], bags: list[int]) -> Figure:
    first = next(iter(records.values()))
    figure, axes = panels(len(bags), 1, (9, 0.95 + 0.16 * len(records)))
    for ax, bag in zip(axes, bags, strict=True):
        weights = np.array([_weights(record, bag) for record in records.values()])
        shown = np.sort(np.argsort(-weights.max(axis=0))[:MAX_INSTANCES])
        _strip(ax, first.evidence[f"bag{bag}_instances"][shown], MAX_INSTANCES)
        positive = np.flatnonzero(first.evidence.get(f"bag{bag}_truth", np.zeros(weights.shape[1]))[shown])
        ax.bar(positive + 0.5, 0.94, 0.94, 0.03, fill=False, edgecolor=COLOURS[4], linewidth=2.5)
        labels = ["\n".join(f"{weight:.2f}" for weight in column) for column in weights[:, shown].T]
        ax.set_xticks([-0.01, *(np.arange(len(shown)) + 0.5)], ["\n".join(name[:40] for name in records), *labels])
        ax.get_xticklabels()[0].set_horizontalalignment("right")
        ax.tick_params(length=0)
    return figure


def _reconstructions(records: dict[str, FoldRecord]) -> Figure:
    first = next(iter(records.values()))
    bag = _bags_with(first, "redrawn")[0]
    strips = {name: record.evidence[f"bag{bag}_redrawn"] for name, record in records.items()}
    n = len(first.evidence[f"bag{bag}_redrawn"])
    strips = {"instance": first.evidence[f"bag{bag}_instances"][:n]} | strips
    figure, axes = panels(len(strips), 1, (1.5 + 0.6 * n, 0.62))
    for ax, (name, images) in zip(axes, strips.items(), strict=True):
        _strip(ax, images, n)
        ax.set_ylabel(wrapped(name, 22), rotation=0, horizontalalignment="right", verticalalignment="center")
    return figure
