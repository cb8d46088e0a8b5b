"""`fewlabel fit`: train on everything and keep the model."""

import argparse
from pathlib import Path

import numpy as np

from fewlabel.config.assemble import build_method, check_fits_data, load_source, method_spec, overridden
from fewlabel.config.plan import NOT_IN_KEY, versions
from fewlabel.config.single import single_job
from fewlabel.core.checks import some
from fewlabel.core.errors import InputError
from fewlabel.core.files import csv_bytes
from fewlabel.core.hashing import derive_seed
from fewlabel.core.outputs import Output, Outputs, starts_with
from fewlabel.data.dataset import Dataset
from fewlabel.data.describe import short_description
from fewlabel.data.labels import UNLABELED
from fewlabel.methods.context import FitContext
from fewlabel.models.labels import label_table
from fewlabel.models.model import Model
from fewlabel.models.storage import model_files, save_model
from fewlabel.readers.inputs import dataset_inputs
from fewlabel.readers.new_cases import schema_of
from fewlabel.study.fold import check_prediction, fit_method
from fewlabel.study.splits import Protocol, whole_split


def main(arguments: argparse.Namespace) -> int:
    composer, job = single_job(arguments, defaults=("method=auto", "protocol.labels=null"))
    settings, protocol = job.settings, job.settings["protocol"]
    out = Path(settings["out"]).expanduser()
    folder, labels = out / "model", Output(out / "labels.csv", starts_with("id,label,source,confidence,label_next"))
    outputs = Outputs(out, dataset_inputs(settings["dataset"]), "out=")
    outputs.check([*model_files(folder), labels])
    for path in (folder / "model.json", labels.path):
        if path.exists() and not arguments.overwrite:
            raise InputError(f"{path} exists. Choose another out=. To replace it, add: --overwrite")
    source = load_source(settings["dataset"])
    dataset = source if isinstance(source, Dataset) else source.whole(protocol["seed"])
    print(short_description(dataset), flush=True)
    split = whole_split(
        dataset, Protocol(seed=protocol["seed"], labels=protocol["labels"], sampling=protocol["sampling"])
    )
    spec = method_spec(settings, dataset.kind)
    method = build_method(spec, overridden(spec, job, composer, dataset.kind))
    check_fits_data(method, dataset)
    folder.parent.mkdir(parents=True, exist_ok=True)

    fitted, _ = fit_method(
        method, spec["method"]["unlabelled"], split, derive_seed("method", protocol["seed"]), FitContext()
    )
    prediction = check_prediction(fitted.infer(dataset.examples), len(dataset.y), len(dataset.classes))
    input_order = np.argsort(split.train)
    inferred = fitted.transduction_ if spec["method"]["unlabelled"] == "used" else None
    inferred = None if inferred is None else inferred[input_order]
    table = label_table(dataset, split.y_train[input_order], inferred, prediction.probabilities)

    described = {key: value for key, value in settings["dataset"].items() if key not in NOT_IN_KEY}
    kept = {"name": job.choices["method"], "dataset": described, "seed": protocol["seed"], **spec}
    folder = save_model(Model(fitted, list(dataset.classes), schema_of(dataset), kept), folder, versions(), outputs)
    labels_path = outputs.write(labels, csv_bytes(table))
    learner = " + ".join(job.choices[group] for group in ("method", "classifier") if group in spec)
    print(f"Fitted {learner} with {np.count_nonzero(split.y_train != UNLABELED)} labels.", *fitted.notes_)
    print(f"Model:  {folder}")
    print(f"Labels: {labels_path} ({some(f'{count} {kind}' for kind, count in table.source.value_counts().items())})")
    if len(ranked := table.nsmallest(5, "label_next").dropna(subset="label_next")):
        print(f"Most worth labelling next: {some(ranked.id)}")
    for note in outputs.notes:
        print(note)
    return 0
