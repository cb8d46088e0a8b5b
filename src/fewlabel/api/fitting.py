"""Training on everything: `fewlabel.fit`, and the steps that it shares with the command."""

import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from fewlabel.api.reading import as_source
from fewlabel.config.arguments import jobs_from_arguments
from fewlabel.config.assemble import load_source
from fewlabel.config.candidates import CandidateMaker, protocol_of
from fewlabel.config.compose import Composer, Job
from fewlabel.config.inputs import job_inputs
from fewlabel.config.validate import idle_trainer_notes
from fewlabel.core.errors import InputError, in_python_terms
from fewlabel.core.files import csv_bytes
from fewlabel.core.outputs import Output, Outputs, starts_with
from fewlabel.core.python_terms import as_python
from fewlabel.data.dataset import Dataset
from fewlabel.data.describe import short_description
from fewlabel.models.fitting import fit_model
from fewlabel.models.model import Model
from fewlabel.models.savable import check_savable
from fewlabel.models.storage import model_files, save_model


@in_python_terms
def fit(
    data: Any,
    method: Any = "auto",
    *,
    classifier: Any = "svm_rbf",
    embedding: Any = None,
    prelabel: Any = None,
    labels: int | None = None,
    seed: int = 0,
    sampling: str = "balanced",
    trainer: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    config_dir: str | Path | None = None,
    verbose: bool = True,
) -> Model:
    """Train one method on all the data. The arguments are those of `run`, each with one value, but for these.

    Parameters
    ----------
    out : path
        Where to write `model/` and `labels.csv`, as the command does. A method that cannot be saved is then refused
        before it is trained. Without `out` nothing is written, and `Model.save` keeps the model.
    overwrite : bool
        Whether to replace a model in `out`.
    """
    chosen = {"dataset": as_source(data), "method": method, "classifier": classifier, "embedding": embedding}
    fixed = {"protocol": {"labels": labels, "seed": seed, "sampling": sampling}, "trainer": dict(trainer or {})}
    composer, jobs = jobs_from_arguments(chosen | {"prelabel": prelabel}, fixed | dict(settings or {}), config_dir)
    planned = PlannedFit(composer, jobs, None if out is None else Path(out), overwrite)
    if verbose:
        print(as_python("\n".join(planned.outlook())), flush=True)
    model = planned.train()
    if out is not None:
        planned.save(model)
        for note in planned.outputs.notes:
            print(note)
    return model


class PlannedFit:
    """One dataset and method, checked. With `out`, so is the place that the model will take."""

    def __init__(self, composer: Composer, jobs: Sequence[Job], out: Path | None, overwrite: bool) -> None:
        if len(jobs) > 1:
            raise InputError(f"fit takes one dataset and one method, and these settings make {len(jobs)} jobs.")
        self.composer, (self.job,), self.will_save = composer, jobs, out is not None
        self.protocol = protocol_of(self.job)
        source = load_source(self.job.settings["dataset"])
        self.dataset = source if isinstance(source, Dataset) else source.whole(self.protocol.seed)
        self.outputs = Outputs((out or Path()).expanduser(), job_inputs(jobs, [source]), "out=")
        self._folder = self.outputs.folder / "model"
        self._labels = Output(self.outputs.folder / "labels.csv", starts_with("id,label,source,confidence,label_next"))
        if self.will_save:
            self._check_outputs(overwrite)
        self.candidate = CandidateMaker(composer, self.job, self.dataset).alone()
        self.candidate.check_data(self.dataset)

    def outlook(self) -> list[str]:
        return [short_description(self.dataset), *idle_trainer_notes([self.job], self.composer)]

    def train(self) -> Model:
        candidate = self.candidate
        try:
            check_savable(candidate.method, self.dataset.examples, self.dataset.y)
        except InputError as error:
            if self.will_save:
                raise
            warnings.warn(f"This model will predict, but cannot be saved. {error}", stacklevel=4)
        if self.will_save:
            self.outputs.folder.mkdir(parents=True, exist_ok=True)
        settings = {"name": candidate.name, "seed": self.protocol.seed, **candidate.settings}
        return fit_model(self.dataset, candidate.method, candidate.unlabelled, self.protocol, settings)

    def save(self, model: Model) -> tuple[Path, Path]:
        """Write the model and its labels.csv, and return where they went."""
        return save_model(model, self._folder, self.outputs), self.outputs.write(self._labels, csv_bytes(model.labels))

    def _check_outputs(self, overwrite: bool) -> None:
        self.outputs.check([*model_files(self._folder), self._labels])
        for path in (self._folder / "model.json", self._labels.path):
            if path.exists() and not overwrite:
                raise InputError(f"{path} exists. Choose another out=. To replace it, add: --overwrite")
