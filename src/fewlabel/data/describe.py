"""Saying what was read."""

from collections import Counter

import numpy as np

from fewlabel.core.wording import some
from fewlabel.data.dataset import Dataset, Source
from fewlabel.data.examples import Bags, Table
from fewlabel.data.labels import UNLABELED
from fewlabel.data.wild_values import extremes_of, find_fences, is_wild, summarise

QUICKLY_READ_BYTES = 2**30  # larger sets of bags are searched for wild values by the long description only


def short_description(source: Source) -> str:
    dataset = source if isinstance(source, Dataset) else source.whole(0)
    counts = np.bincount(dataset.y[dataset.y != UNLABELED], minlength=len(dataset.classes))
    classes = [f"{name} {count}" for name, count in zip(dataset.classes, counts, strict=True)]
    if len(classes) == 2:
        classes[1] += " (positive)"
    parts = [
        _shape(dataset.examples) + ("" if dataset is source else ", drawn for each fold"),
        some(classes, 12) or "no labels",
    ]
    if unlabelled := np.count_nonzero(dataset.y == UNLABELED):
        parts.append(f"{unlabelled} unlabelled")
    if dataset.groups is not None:
        parts.append(f"{len(set(dataset.groups))} groups")
    if dataset.sites is not None:
        parts.append(f"{len(set(dataset.sites) - {''})} sites")
    notes = [*dataset.notes, *_pick_notes(dataset)]
    if isinstance(dataset.examples, Table) or dataset.examples.nbytes <= QUICKLY_READ_BYTES:
        notes += _wild_value_notes(dataset, limit=3)
    return "\n".join([f"{dataset.name}: {'; '.join(parts)}", *(f"  {note}" for note in notes)])


def long_description(source: Source) -> str:
    dataset = source if isinstance(source, Dataset) else source.whole(0)
    examples = dataset.examples
    facts: dict[str, object] = {"Dataset": dataset.name, "Examples": _shape(examples)}
    for code, name in enumerate(dataset.classes):
        facts[f"Class {name}"] = np.count_nonzero(dataset.y == code)
    facts["Unlabelled"] = np.count_nonzero(dataset.y == UNLABELED)
    facts["Positive class"] = dataset.classes[1] if len(dataset.classes) == 2 else "none: scores are macro averages"
    facts["Ids"] = some(dataset.ids, 3)
    sizes = [] if dataset.groups is None else Counter(dataset.groups).values()
    facts["Groups"] = f"{len(sizes)}, the largest of {max(sizes)}" if sizes else "none"
    if dataset.sites is not None:
        sites = Counter(filter(None, dataset.sites)).most_common()
        facts["Sites"] = f"{len(sites)}: {some(f'{site} ({count})' for site, count in sites)}"
    facts |= _bag_facts(dataset, examples) if isinstance(examples, Bags) else _table_facts(dataset, examples)
    width = max(map(len, facts)) + 2
    lines = [f"{name + ':':{width}}{value}" for name, value in facts.items()]
    notes = [*dataset.notes, *_pick_notes(dataset), *_wild_value_notes(dataset, limit=40)]
    return "\n".join(lines + (["", *notes] if notes else []))


def _pick_notes(dataset: Dataset) -> list[str]:
    n_scored = np.count_nonzero(dataset.y_scored != UNLABELED)
    note = f"A model chose {dataset.n_chosen} of the labelled cases, so they only train. The other {n_scored} score it."
    return [note] if dataset.n_chosen else []


def _wild_value_notes(dataset: Dataset, limit: int) -> list[str]:
    examples = dataset.examples
    if isinstance(examples, Table):
        numbers = examples.frame.select_dtypes("number")
        names, values = list(numbers.columns), numbers.to_numpy(dtype=np.float64)
        wild = is_wild(values, find_fences(values))
    elif examples.are_images:
        return []
    else:
        summary = summarise(examples)
        fences = find_fences(extremes_of(summary))
        names = list(examples.feature_names or (f"feature {n + 1}" for n in range(examples.instance_shape[0])))
        values = np.where(is_wild(summary.least, fences), summary.least, summary.greatest)
        wild = is_wild(values, fences)
    cells = [
        f"{names[column]} = {values[case, column]:g} (id {dataset.ids[case]})" for case, column in np.argwhere(wild)
    ]
    return [f"Wild values, far beyond the rest of their column, are clipped: {some(cells, limit)}."] if cells else []


def _shape(examples: Table | Bags) -> str:
    if isinstance(examples, Table):
        return f"{len(examples)} rows x {examples.frame.shape[1]} features"
    shape = " x ".join(map(str, examples.instance_shape))
    return f"{len(examples)} bags of " + (
        f"{shape} images" if examples.are_images else f"instances with {shape} features"
    )


def _bag_facts(dataset: Dataset, bags: Bags) -> dict[str, object]:
    return {
        "Instances": bags.sizes.sum(),
        "Bag sizes": f"{bags.sizes.min()} to {bags.sizes.max()}, median {np.median(bags.sizes):g}",
        "Coordinates": f"for {sum(xy is not None for xy in dataset.coords or [])} bags",
    }


def _table_facts(dataset: Dataset, table: Table) -> dict[str, object]:
    frame = table.frame
    numbers = frame.select_dtypes("number").columns
    texts = [f"{name} ({frame[name].nunique()} values)" for name in frame.columns.drop(numbers)]
    gaps = [f"{name} ({count})" for name, count in frame.isna().sum().items() if count]
    repeated = dataset.ids[frame.duplicated().to_numpy()]
    return {
        "Number columns": f"{len(numbers)}: {some(numbers, 40)}" if len(numbers) else "none",
        "Text columns": f"{len(texts)}: {some(texts, 40)}" if texts else "none",
        "Empty cells": some(gaps, 40) or "none",
        "Repeated rows": f"{len(repeated)}: {some(repeated)}" if len(repeated) else "none",
    }
