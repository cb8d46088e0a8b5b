"""`fewlabel.run`: cross-validating methods."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.api.from_jobs import plan_study, run_options
from fewlabel.api.own_estimators import recalled, remember
from fewlabel.api.reading import as_source
from fewlabel.api.study import Study
from fewlabel.config.arguments import design_settings, jobs_from_arguments
from fewlabel.config.specs import idle_trainer_notes
from fewlabel.core.errors import InputError, TrainingError
from fewlabel.core.messages import for_python, joined
from fewlabel.core.screen import wrapped
from fewlabel.report.screen import answers_text

BUDGET = "budget"


def run(
    data: Any,
    methods: Any = "auto",
    *,
    classifier: Any = "svm_rbf",
    embedding: Any = None,
    prelabel: Any = None,
    labels: Any = BUDGET,
    folds: int = 10,
    repeats: int = 5,
    seed: int = 0,
    sampling: str = "balanced",
    validation: float = 0.0,
    twins: bool = True,
    splits: str | PathLike[str] | None = None,
    overlap: str = "refuse",
    holdout: str | None = None,
    by: str | Sequence[str] | None = None,
    trainer: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | PathLike[str] = "runs/default",
    workers: int | None = None,
    report: bool = True,
    tracker: str | None = None,
    config_dir: str | Path | None = None,
    verbose: bool = True,
) -> Study:
    """Cross-validate methods with and without unlabelled data, computing only the folds that `out` lacks.

    Parameters
    ----------
    data : Dataset, a built-in set's name, a table's path or DataFrame, or a list of those
    methods, classifier, embedding, prelabel : a config's name, an estimator, a list of those, or a dict of estimators
        A method may also be the class of a LightningModule.
        Every combination is run. An estimator is named by its key in the dict, or else by its class. One that
        `run` was given for this `out`, in this session, may be given by the name that `run` printed.
    labels : int, None, or a list of those
        The labels that a method may use in a fold. None keeps all. By default a built-in set's budget, else all.
    folds, repeats, seed, sampling, validation, twins
        As the command's `protocol.*`.
    splits : path
        Your own splits, in place of random folds: a table of ids and folds, or CLAM's split files or their folder.
    overlap : {"refuse", "drop", "allow"}
        What to do about a patient who has cases on both sides of one of `splits`. "drop" leaves them out of training.
    holdout : None or "site"
        Whether to leave each of the data's sites out in turn. With this or `splits`, `folds` does not apply, and
        `repeats` only with a budget of `labels`.
    by : column or list
        Also score each subgroup by these columns, such as "sex", or by "unfamiliar".
    trainer : dict
        Arguments of Lightning's Trainer for every network, such as `{"max_epochs": 20}`. Each fold gets its own copy of
        a callback, logger or profiler.
    settings : dict
        Any other settings of the command, such as `{"method.alpha": 30}`.
    out : path
        The study's folder.
    workers : int
        Folds at a time. By default every core that memory allows.
    report : bool
        Whether to write `<out>/report`.
    tracker : None or "wandb"
    config_dir : path
        A folder of your own configs and modules.
    verbose : bool
        Whether to print what was read, a progress bar, and which method to use.

    Raises
    ------
    InputError
        Before any training, if the data or an argument cannot be used.
    TrainingError
        After all other folds are done and stored, if any failed.
    """
    if np.ndim(labels) and len(set(labels)) < len(labels):
        raise InputError(
            "Here labels is a budget, or a list of different ones. The cases' labels go to read_table or read_bags."
        )
    chosen = {"method": methods, "classifier": classifier, "embedding": embedding, "prelabel": prelabel}
    datasets = data if isinstance(data, list | tuple) else [data]
    swept = {"dataset": [as_source(one) for one in datasets]} | recalled(out, chosen)
    if labels is not BUDGET:
        swept["protocol.labels"] = labels
    protocol = {"folds": folds, "repeats": repeats, "seed": seed, "sampling": sampling, "twins": twins}
    protocol["validation"] = validation
    arguments = {"protocol": protocol | design_settings(splits, overlap, holdout), "trainer": dict(trainer or {})}
    options = {"tracker": tracker or "none", "out": Path(out), "workers": workers, "report": report, "by": by}
    jobs = jobs_from_arguments(swept, arguments, options, settings, config_dir=config_dir)

    planned = plan_study(jobs, run_options(jobs[0]))
    for job in jobs:
        remember(planned.store.folder, job.objects.estimators)
    if verbose:
        for line in (*planned.description(), *idle_trainer_notes(jobs), *planned.runner.announcement()):
            print(for_python(wrapped(line)), flush=True)
    study = planned.compute(progress=verbose)
    if verbose:
        print("", for_python(answers_text(study.in_words(), planned.own_results(study), from_python=True)), sep="\n")
    planned.write_report(study)
    planned.send_to_tracker(study)
    for note in planned.outputs.notes:
        print(for_python(note))
    if failures := list(planned.failures(study)):
        rest = f"The other folds are stored: load_study({str(out)!r}) reads them."
        raise TrainingError(joined("\n", [*failures, rest])) from planned.first_error(study)
    return study
