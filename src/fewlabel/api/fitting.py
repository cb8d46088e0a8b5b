"""`fewlabel.fit`: training one method on everything."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from fewlabel.api.from_jobs import plan_fit
from fewlabel.api.own_estimators import recalled
from fewlabel.api.reading import as_source
from fewlabel.config.arguments import design_settings, jobs_from_arguments
from fewlabel.config.specs import idle_trainer_notes
from fewlabel.core.errors import InputError
from fewlabel.core.messages import for_python
from fewlabel.core.screen import wrapped
from fewlabel.models.model import Model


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
    validation: float = 0.0,
    splits: str | PathLike[str] | None = None,
    overlap: str = "refuse",
    holdout: str | None = None,
    by: str | Sequence[str] | None = None,
    trainer: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | PathLike[str] | None = None,
    overwrite: bool = False,
    estimate: bool = True,
    workers: int | None = None,
    config_dir: str | Path | None = None,
    verbose: bool = True,
) -> Model:
    """Train one method on all the data, and return the model.

    The arguments are those of `run`, each with one value, but for these.

    Parameters
    ----------
    splits, overlap, holdout
        The folds from which the expected scores and the calibration come. The model trains on all the cases.
    out : path
        Where to write `model/` and `labels.csv`, as the command does. A method that cannot be saved is then refused
        before it is trained. Without `out` nothing is written, and `Model.save` keeps the model.
    overwrite : bool
        Whether to replace a model in `out`.
    estimate : bool
        Whether to cross-validate the method, unless a study in `out` has. Without either, the model has no expected
        scores, calibration or prediction sets.
    """
    chosen = {"method": method, "classifier": classifier, "embedding": embedding, "prelabel": prelabel}
    swept = {"dataset": as_source(data)} | recalled(out, chosen)
    protocol = {"labels": labels, "seed": seed, "sampling": sampling, "validation": validation}
    protocol |= design_settings(splits, overlap, holdout)
    arguments = {"protocol": protocol, "trainer": dict(trainer or {}), "by": by, "workers": workers}
    jobs = jobs_from_arguments(swept, arguments, settings, config_dir=config_dir)
    if len(jobs) > 1:
        raise InputError(f"fit takes one dataset and one method, and these settings make {len(jobs)} jobs.")

    planned = plan_fit(jobs[0], out, overwrite, estimate)
    if verbose:
        _say(planned.dataset.description(), *idle_trainer_notes(jobs))
    model = planned.train(_say if verbose else None)
    if verbose and model.card:
        _say(*model.card.gist)
    if out is None:
        return model
    folder, _ = planned.save(model)
    _say(*planned.outputs.notes)
    return replace(model, folder=folder.resolve())


def _say(*lines: str) -> None:
    for line in lines:
        print(for_python(wrapped(line)), flush=True)
