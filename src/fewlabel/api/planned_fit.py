"""The core of `fit`: checking that a model can be kept, training it on everything, and saving it."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fewlabel.core.errors import InputError
from fewlabel.core.files import csv_bytes
from fewlabel.core.messages import Option
from fewlabel.core.outputs import Output, Outputs, starts_with
from fewlabel.data.dataset import Source
from fewlabel.fitting.estimating import Validator
from fewlabel.fitting.final_model import fit_model
from fewlabel.labelling.rounds import Rounds
from fewlabel.models.folder import model_files
from fewlabel.models.model import Model
from fewlabel.parts.context import LogFolder
from fewlabel.readers.columns.subgroups import UNFAMILIAR, subgroups_in
from fewlabel.records.store import Store
from fewlabel.serialisation.savable import check_savable
from fewlabel.study.plan import Candidate, Planner
from fewlabel.study.splits import Protocol


@dataclass(frozen=True)
class FitOptions:
    """Where a model goes, and how its scores are estimated."""

    out: Path | None = None  # without one, nothing is written
    overwrite: bool = False
    estimate: bool = True  # whether to cross-validate, unless a study in `out` has
    workers: int | None = None
    in_session: bool = False  # of Python, in which modules can change after their import
    by: Sequence[str] = ()  # columns, in each of whose subgroups the card also scores it


class PlannedFit:
    """One dataset and method, checked, as is the place that the model will take.

    No output may replace the source's own files, or the further `inputs`.
    """

    def __init__(
        self, source: Source, candidate: Candidate, protocol: Protocol, options: FitOptions, inputs: Iterable[Path] = ()
    ) -> None:
        self.source, self.candidate, self.protocol, self.options = source, candidate, protocol, options
        self.dataset = source.whole(protocol.seed)
        self.outputs = Outputs(options.out or Path(), [*inputs, *source.inputs], "out=")
        self._folder = self.outputs.folder / "model"
        self._labels = Output(self.outputs.folder / "labels.csv", starts_with("id,label,source,confidence,label_next"))
        if options.out:
            self._check_outputs()
        candidate.check_data(self.dataset)
        for name in set(options.by) - {UNFAMILIAR}:
            subgroups_in(self.dataset, name)

    def train(self, say: Callable[[str], None] | None = None) -> Model:
        """Return the fitted model. `say` is told what estimating will cost, where it is slow."""
        options, study = self.options, None
        try:
            check_savable(self.candidate.method, self.dataset)
        except InputError as error:
            if options.out:
                raise
            warnings.warn(f"This model will predict, but cannot be saved. {error}", stacklevel=3)
        if options.out:
            options.out.mkdir(parents=True, exist_ok=True)
            study = Store(options.out)
        planner = Planner(options.in_session, options.by)
        validator = Validator(planner, study, self.source.fingerprint, options.estimate, options.workers, say)
        logs = LogFolder(study.logs, "model") if study else None
        return fit_model(self.dataset, self.candidate, self.protocol, validator, logs)

    def save(self, model: Model) -> tuple[Path, Path]:
        """Write the model and its labels.csv, and return where they went."""
        assert model.labels is not None
        ranks = model.labels.label_next.dropna()
        if len(ranks) and not self.dataset.public and self.protocol.labels is None:
            with self.outputs.lock:
                rounds = Rounds.read(self.outputs.folder)
                rounds.add_ranking(self.dataset, ranks.sort_values().index.to_numpy())
                rounds.write()
        folder = model.write(self._folder, self.outputs)
        return folder, self.outputs.write(self._labels, csv_bytes(model.labels))

    def _check_outputs(self) -> None:
        self.outputs.check([*model_files(self._folder), self._labels])
        for path in (self._folder / "model.json", self._labels.path):
            if path.exists() and not self.options.overwrite:
                raise InputError(f"{path} exists. Choose another out=. To replace it, add: ", Option("overwrite", True))
