"""The files of a prediction: <name>.csv, <name>_by_group.csv, <name>_attention.csv and <name>_heatmaps/."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from tqdm import tqdm

from fewlabel.core.errors import InputError
from fewlabel.core.files import csv_bytes
from fewlabel.core.hashing import digest
from fewlabel.core.messages import Option
from fewlabel.core.outputs import Output, Outputs, starts_with, written_in
from fewlabel.models.model import PredictedCases, attention_table
from fewlabel.prediction.class_maps import ClassMaps

if TYPE_CHECKING:  # it imports Matplotlib, which a table's prediction does not need
    from fewlabel.prediction.thumbnails import Thumbnails

HEADERS = ("id,prediction,p_", "id,prediction,low,high,", "id,risk,median_time,")  # how each outcome's table starts


@dataclass(frozen=True)
class PredictionFiles:
    """Where a prediction goes, given the path of its main table."""

    path: Path

    @property
    def table(self) -> Output:
        """The table with a row for each case."""
        return Output(self.path, lambda path: any(starts_with(start)(path) for start in HEADERS))

    def write(
        self,
        predicted: PredictedCases,
        outputs: Outputs,
        class_maps: ClassMaps | None = None,
        thumbnails: "Thumbnails | None" = None,
    ) -> dict[str, Path]:
        """Write all the files or none, remove those of an earlier prediction, and return what went where.

        Heatmaps show attention, or with `class_maps` each class. With `thumbnails` they are drawn over the slides.
        """
        ids, attention = list(map(str, predicted.cases.ids)), predicted.of_method.attention
        placed = {bag: coords for bag, coords in enumerate(predicted.cases.coords or []) if coords is not None}
        has_values = attention is not None or class_maps is not None
        if thumbnails:
            self._check_thumbnails(thumbnails, {ids[bag]: coords for bag, coords in placed.items()}, has_values)
        by_class = None if class_maps is None else class_maps.of(predicted.cases.examples)

        tables = {"Predictions": (self.table, predicted.table)}
        if predicted.by_group is not None:
            tables["By group"] = (self._by_group, predicted.by_group)
        if has_values:
            tables["Attention"] = (self._attention, _instance_table(predicted, by_class))
        heatmaps = {bag: self._heatmap(ids[bag]) for bag in placed} if has_values else {}
        new = [*(output for output, _ in tables.values()), *heatmaps.values()]
        outputs.check(new)
        paths = {output.path for output in new}
        outputs.remove([output for output in self._earlier() if output.path not in paths])

        written = {what: outputs.write(output, csv_bytes(frame)) for what, (output, frame) in tables.items()}
        values = by_class or attention or []
        for bag, output in tqdm(heatmaps.items(), "Heatmaps", leave=False, delay=2, disable=None):
            label = predicted.table.iloc[bag, 1]
            label = label if isinstance(label, str) else f"{predicted.table.columns[1]} {label:.3g}"
            outputs.write(output, _draw(ids[bag], label, placed[bag], values[bag], thumbnails))
            written["Heatmaps"] = self._heatmaps
        return written

    @property
    def _by_group(self) -> Output:
        return Output(self.path.with_name(f"{self.path.stem}_by_group.csv"))

    @property
    def _attention(self) -> Output:
        return Output(self.path.with_name(f"{self.path.stem}_attention.csv"), starts_with("id,instance,x,y,attention"))

    @property
    def _heatmaps(self) -> Path:
        return self.path.with_name(f"{self.path.stem}_heatmaps")

    def _check_thumbnails(self, thumbnails: "Thumbnails", coords: dict[str, np.ndarray], has_values: bool) -> None:
        if not coords:
            need = "bags whose patches have coordinates, such as HDF5 files with coords"
            raise InputError(Option("thumbnails"), f" needs {need}. These cases have none.")
        if not has_values:
            cause = "This model has no attention to draw over the thumbnails."
            raise InputError(f"{cause} Add: ", Option("heatmaps", "classes"))
        if thumbnails.folder.resolve() == self._heatmaps.resolve():
            cause = f"The heatmaps would replace the thumbnails in {self._heatmaps}."
            raise InputError(f"{cause} Choose another ", Option("out"), ".")
        thumbnails.check(coords)

    def _heatmap(self, name: str) -> Output:
        safe = re.sub(r"[^\w .-]|^\.", "_", name)[:100]
        stem = safe if safe == name else f"{safe}-{digest(name)[:6]}"
        return Output(self._heatmaps / f"{stem}.png", _is_plot)

    def _earlier(self) -> Iterator[Output]:
        """Yield what may go with the table that is there now. With no ledger, its ids tell the heatmaps' names."""
        yield from (self._by_group, self._attention)
        yield from map(Output, written_in(self._heatmaps))
        if self.path.is_file() and self._heatmaps.is_dir():
            with self.path.open(encoding="utf-8", errors="replace", newline="") as file:
                yield from (self._heatmap(row[0]) for row in csv.reader(file) if row)


def _is_plot(path: Path) -> bool:
    return b"Software\0Matplotlib" in path.read_bytes()


def _instance_table(predicted: PredictedCases, by_class: list[pd.DataFrame] | None) -> pd.DataFrame:
    """Return the table of attention, with any p_<class>. A method that has no attention leaves that column empty."""
    if by_class is None:
        return predicted.attention
    weights = predicted.of_method.attention or [np.full(len(bag), np.nan) for bag in by_class]
    probabilities = pd.concat(by_class, ignore_index=True).add_prefix("p_")
    return pd.concat([attention_table(predicted.cases, weights), probabilities], axis=1)


def _draw(
    name: str, label: str, coords: np.ndarray, values: np.ndarray | pd.DataFrame, thumbnails: "Thumbnails | None"
) -> bytes:
    from fewlabel.report.heatmaps import attention_figure, class_figure
    from fewlabel.report.style import styled

    backdrop = thumbnails.backdrop(name, coords) if thumbnails else None
    if isinstance(values, pd.DataFrame):
        figure = class_figure(coords, {key: values[key].to_numpy() for key in values}, f"{name}: {label}", backdrop)
    else:
        figure = attention_figure(coords, values, f"{name}: {label}", backdrop)
    png = io.BytesIO()
    with styled():
        figure.savefig(png, format="png", dpi=120)
    return png.getvalue()
