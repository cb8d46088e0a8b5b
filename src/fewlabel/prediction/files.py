"""The files of a prediction: <name>.csv, <name>_by_group.csv, <name>_attention.csv and <name>_heatmaps/."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from tqdm import tqdm

from fewlabel.core.errors import InputError
from fewlabel.core.files import csv_bytes
from fewlabel.core.hashing import digest
from fewlabel.core.outputs import Output, Outputs, starts_with, written_in
from fewlabel.methods.base import Prediction
from fewlabel.models.model import Applied, attention_table
from fewlabel.prediction.class_maps import ClassMaps
from fewlabel.readers.new_cases import Cases

if TYPE_CHECKING:  # it imports Matplotlib, which a table's prediction does not need
    from fewlabel.prediction.thumbnails import Thumbnails


@dataclass(frozen=True)
class PredictionFiles:
    path: Path

    @property
    def table(self) -> Output:
        return Output(self.path, starts_with("id,prediction,p_"))

    @property
    def by_group(self) -> Output:
        return Output(self.path.with_name(f"{self.path.stem}_by_group.csv"))

    @property
    def attention(self) -> Output:
        return Output(self.path.with_name(f"{self.path.stem}_attention.csv"), starts_with("id,instance,x,y,attention"))

    @property
    def heatmaps(self) -> Path:
        return self.path.with_name(f"{self.path.stem}_heatmaps")

    def write(
        self,
        applied: Applied,
        outputs: Outputs,
        class_maps: ClassMaps | None = None,
        thumbnails: "Thumbnails | None" = None,
    ) -> dict[str, Path]:
        """Write all the files or none, remove those of an earlier prediction, and return what went where.

        Heatmaps show attention, or with `class_maps` each class. With `thumbnails` they are drawn over the slides.
        """
        table, cases, prediction = applied.table, applied.cases, applied.of_method
        has_values = prediction.attention is not None or class_maps is not None
        placed = {n: coords for n, coords in enumerate(cases.coords or []) if coords is not None}
        if thumbnails:
            self._check_thumbnails(thumbnails, {str(cases.ids[n]): coords for n, coords in placed.items()}, has_values)
        by_class = None if class_maps is None else class_maps.of(cases.examples)
        drawn = by_class or prediction.attention or []
        attention = _instance_table(cases, prediction, by_class)
        heatmaps = {position: self._heatmap(str(cases.ids[position])) for position in placed if has_values}
        tables = {"Predictions": (self.table, table), "By group": (self.by_group, applied.by_group)}
        tables = {
            what: one
            for what, one in (tables | {"Attention": (self.attention, attention)}).items()
            if one[1] is not None
        }
        new = [*(output for output, _ in tables.values()), *heatmaps.values()]
        outputs.check(new)
        paths = {output.path for output in new}
        outputs.remove([output for output in self._earlier() if output.path not in paths])
        written = {what: outputs.write(output, csv_bytes(frame)) for what, (output, frame) in tables.items()}
        for position, output in tqdm(heatmaps.items(), "Heatmaps", leave=False, delay=2, disable=None):
            name, coords = str(cases.ids[position]), placed[position]
            values = drawn[position]
            outputs.write(output, _draw(name, table.prediction.iloc[position], coords, values, thumbnails))
            written["Heatmaps"] = self.heatmaps
        return written

    def _check_thumbnails(self, thumbnails: "Thumbnails", coords: dict[str, np.ndarray], has_values: bool) -> None:
        if not coords:
            raise InputError(
                "--thumbnails needs bags whose patches have coordinates, such as HDF5 files with coords. "
                "These cases have none."
            )
        if not has_values:
            raise InputError("This model has no attention to draw over the thumbnails. Add: --heatmaps=classes")
        if thumbnails.folder.resolve() == self.heatmaps.resolve():
            raise InputError(f"The heatmaps would replace the thumbnails in {self.heatmaps}. Choose another --out.")
        thumbnails.check(coords)

    def _heatmap(self, name: str) -> Output:
        safe = re.sub(r"[^\w .-]|^\.", "_", name)[:100]
        stem = safe if safe == name else f"{safe}-{digest(name)[:6]}"
        return Output(self.heatmaps / f"{stem}.png", _is_plot)

    def _earlier(self) -> Iterator[Output]:
        """Yield what may go with the table that is there now. With no ledger, its ids tell the heatmaps' names."""
        yield from (self.by_group, self.attention)
        yield from map(Output, written_in(self.heatmaps))
        if self.path.is_file() and self.heatmaps.is_dir():
            with self.path.open(encoding="utf-8", errors="replace", newline="") as file:
                yield from (self._heatmap(row[0]) for row in csv.reader(file) if row)


def _is_plot(path: Path) -> bool:
    return b"Software\0Matplotlib" in path.read_bytes()


def _instance_table(cases: Cases, prediction: Prediction, by_class: list[pd.DataFrame] | None) -> pd.DataFrame | None:
    """Return the table of attention, with any p_<class>. A method that has no attention leaves that column empty."""
    if by_class is None:
        return attention_table(cases, prediction)
    weights = prediction.attention or [np.full(len(bag), np.nan) for bag in by_class]
    probabilities = pd.concat(by_class, ignore_index=True).add_prefix("p_")
    return pd.concat([attention_table(cases, replace(prediction, attention=weights)), probabilities], axis=1)


def _draw(
    name: str, label: str, coords: np.ndarray, values: np.ndarray | pd.DataFrame, thumbnails: "Thumbnails | None"
) -> bytes:
    from fewlabel.report.heatmaps import attention_figure, class_figure
    from fewlabel.report.style import styled

    backdrop, png = thumbnails.backdrop(name, coords) if thumbnails else None, io.BytesIO()
    if isinstance(values, pd.DataFrame):
        figure = class_figure(coords, {key: values[key].to_numpy() for key in values}, f"{name}: {label}", backdrop)
    else:
        figure = attention_figure(coords, values, f"{name}: {label}", backdrop)
    with styled():
        figure.savefig(png, format="png", dpi=120)
    return png.getvalue()
