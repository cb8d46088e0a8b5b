"""Training on everything: `fewlabel.fit`, and the steps that it shares with the command."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from fewlabel.api.own_estimators import recalled
from fewlabel.api.reading import as_source
from fewlabel.config.arguments import design_settings, jobs_from_arguments, with_settings
from fewlabel.config.assemble import load_source
from fewlabel.config.candidates import CandidateMaker, protocol_of
from fewlabel.config.compose import Composer, Job
from fewlabel.config.designs import Designs
from fewlabel.config.inputs import job_inputs
from fewlabel.config.validate import idle_trainer_notes
from fewlabel.core.errors import InputError
from fewlabel.core.files import csv_bytes
from fewlabel.core.messages import for_python
from fewlabel.core.outputs import Output, Outputs, starts_with
from fewlabel.fitting.estimating import Validator
from fewlabel.fitting.final_model import fit_model
from fewlabel.labelling.rounds import Rounds
from fewlabel.models.model import Model
from fewlabel.models.storage import model_files, save_model
from fewlabel.records.store import Store
from fewlabel.serialisation.savable import check_savable
from fewlabel.study.plan import Planner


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
    splits: str | PathLike[str] | None = None,
    overlap: str = "refuse",
    holdout: str | None = None,
    trainer: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    estimate: bool = True,
    config_dir: str | Path | None = None,
    verbose: bool = True,
) -> Model:
    """Train one method on all the data. The arguments are those of `run`, each with one value, but for these.

    Parameters
    ----------
    splits, overlap, holdout
        The folds from which the expected scores and the calibration come. The model trains on all the cases.
    out : path
        Where to write `model/` and `labels.csv`, as the command does. A method that cannot be saved is then refused
        before it is trained. Without `out` nothing is written, and `Model.save` keeps the model. An estimator that
        `run` was given for this folder, in this session, may be given by the name that `run` printed.
    overwrite : bool
        Whether to replace a model in `out`.
    estimate : bool
        Whether to cross-validate the method, unless a study in `out` has. Without either, the model has no expected
        scores, calibration or prediction sets.
    """
    chosen = {"method": method, "classifier": classifier, "embedding": embedding, "prelabel": prelabel}
    if out is not None:
        chosen = {group: recalled(Path(out).expanduser(), group, choice) for group, choice in chosen.items()}
    protocol = {"labels": labels, "seed": seed, "sampling": sampling} | design_settings(splits, overlap, holdout)
    fixed = with_settings({"protocol": protocol, "trainer": dict(trainer or {})}, settings)
    composer, jobs = jobs_from_arguments({"dataset": as_source(data), **chosen}, fixed, config_dir)
    planned = PlannedFit(composer, jobs, None if out is None else Path(out), overwrite)
    say = _say if verbose else None
    if say:
        say("\n".join(planned.announcement()))
    model = planned.train(estimate, say)
    if say and model.card:
        say("\n".join(model.card.gist))
    if out is not None:
        model = replace(model, folder=planned.save(model)[0].resolve())
        for note in planned.outputs.notes:
            print(note)
    return model


def _say(text: str) -> None:
    print(for_python(text), flush=True)


class PlannedFit:
    """One dataset and method, checked. With `out`, so is the place that the model will take."""

    def __init__(self, composer: Composer, jobs: Sequence[Job], out: Path | None, overwrite: bool) -> None:
        if len(jobs) > 1:
            raise InputError(f"fit takes one dataset and one method, and these settings make {len(jobs)} jobs.")
        self.composer, (self.job,), self.will_save = composer, jobs, out is not None
        source = load_source(self.job.settings["dataset"])
        source = source if out is None else Rounds.read(out.expanduser()).marking(source)
        self.protocol = Designs().applied(protocol_of(self.job), self.job, source)
        self._fingerprint = source.fingerprint
        self.dataset = source.whole(self.protocol.seed)
        self.outputs = Outputs((out or Path()).expanduser(), job_inputs(jobs, [source]), "out=")
        self._folder = self.outputs.folder / "model"
        self._labels = Output(self.outputs.folder / "labels.csv", starts_with("id,label,source,confidence,label_next"))
        if self.will_save:
            self._check_outputs(overwrite)
        self.candidate = CandidateMaker(composer, self.job, self.dataset).alone()
        self.candidate.check_data(self.dataset)

    def announcement(self) -> list[str]:
        return [self.dataset.description(), *idle_trainer_notes([self.job], self.composer)]

    def train(self, estimate: bool = True, say: Callable[[str], None] | None = None) -> Model:
        """`say` is told what estimating will cost, where it is slow."""
        candidate = self.candidate
        try:
            check_savable(candidate.method, self.dataset.examples, self.dataset.y)
        except InputError as error:
            if self.will_save:
                raise
            warnings.warn(f"This model will predict, but cannot be saved. {error}", stacklevel=4)
        if self.will_save:
            self.outputs.folder.mkdir(parents=True, exist_ok=True)
        study = Store(self.outputs.folder) if self.will_save else None
        planner, workers = Planner(self.composer.in_session), self.job.settings["workers"]
        validator = Validator(planner, study, self._fingerprint, estimate, workers, say)
        return fit_model(self.dataset, candidate, self.protocol, validator)

    def save(self, model: Model) -> tuple[Path, Path]:
        """Write the model and its labels.csv, and return where they went."""
        assert model.labels is not None
        if not self.dataset.public and self.protocol.labels is None and model.labels.label_next.notna().any():
            with self.outputs.lock:
                rounds = Rounds.read(self.outputs.folder)
                rounds.add_ranking(self.dataset, model.labels.label_next.dropna().sort_values().index.to_numpy())
                rounds.write()
        return save_model(model, self._folder, self.outputs), self.outputs.write(self._labels, csv_bytes(model.labels))

    def _check_outputs(self, overwrite: bool) -> None:
        self.outputs.check([*model_files(self._folder), self._labels])
        for path in (self._folder / "model.json", self._labels.path):
            if path.exists() and not overwrite:
                raise InputError(f"{path} exists. Choose another out=. To replace it, add: --overwrite")
