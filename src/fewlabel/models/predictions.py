"""The files of a prediction: <name>.csv, and for bags <name>_attention.csv and <name>_heatmaps/."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from fewlabel.core.files import csv_bytes
from fewlabel.core.hashing import digest
from fewlabel.core.outputs import Output, Outputs, starts_with, written_in
from fewlabel.methods.base import Prediction
from fewlabel.models.model import attention_table
from fewlabel.readers.new_cases import Cases


@dataclass(frozen=True)
class PredictionFiles:
    path: Path

    @property
    def table(self) -> Output:
        return Output(self.path, starts_with("id,prediction,p_"))

    @property
    def attention(self) -> Output:
        return Output(self.path.with_name(f"{self.path.stem}_attention.csv"), starts_with("id,instance,x,y,attention"))

    @property
    def heatmaps(self) -> Path:
        return self.path.with_name(f"{self.path.stem}_heatmaps")

    def write(self, table: pd.DataFrame, cases: Cases, prediction: Prediction, outputs: Outputs) -> dict[str, Path]:
        """Write all the files or none, remove those of an earlier prediction, and return what went where."""
        attention = attention_table(cases, prediction)
        placed = [] if attention is None else [n for n, coords in enumerate(cases.coords or []) if coords is not None]
        heatmaps = {position: self._heatmap(str(cases.ids[position])) for position in placed}
        new = [self.table, *([] if attention is None else [self.attention]), *heatmaps.values()]
        outputs.check(new)
        paths = {output.path for output in new}
        outputs.remove([output for output in self._earlier() if output.path not in paths])
        written = {"Predictions": outputs.write(self.table, csv_bytes(table))}
        if attention is not None:
            written["Attention"] = outputs.write(self.attention, csv_bytes(attention))
        for position, output in tqdm(heatmaps.items(), "Heatmaps", leave=False, delay=2, disable=None):
            outputs.write(output, _draw(cases, prediction, position, table.prediction.iloc[position]))
            written["Heatmaps"] = self.heatmaps
        return written

    def _heatmap(self, name: str) -> Output:
        safe = re.sub(r"[^\w .-]|^\.", "_", name)[:100]
        stem = safe if safe == name else f"{safe}-{digest(name)[:6]}"
        return Output(self.heatmaps / f"{stem}.png", _is_plot)

    def _earlier(self) -> Iterator[Output]:
        """Yield what may go with the table that is there now. With no ledger, its ids tell the heatmaps' names."""
        yield self.attention
        yield from map(Output, written_in(self.heatmaps))
        if self.path.is_file() and self.heatmaps.is_dir():
            with self.path.open(encoding="utf-8", errors="replace", newline="") as file:
                yield from (self._heatmap(row[0]) for row in csv.reader(file) if row)


def _is_plot(path: Path) -> bool:
    return b"Software\0Matplotlib" in path.read_bytes()


def _draw(cases: Cases, prediction: Prediction, position: int, label: str) -> bytes:
    from fewlabel.report.attention_figures import heatmap_figure

    assert cases.coords is not None and prediction.attention is not None
    coords, png = cases.coords[position], io.BytesIO()
    assert coords is not None
    figure = heatmap_figure(coords, prediction.attention[position], f"{cases.ids[position]}: {label}")
    figure.savefig(png, format="png", dpi=120)
    return png.getvalue()
