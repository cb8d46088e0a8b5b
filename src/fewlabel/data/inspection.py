"""What `fewlabel inspect` says about a dataset."""

from collections import Counter

import numpy as np

from fewlabel.core.messages import joined
from fewlabel.core.wording import some
from fewlabel.data.dataset import Dataset
from fewlabel.data.describe import shape_text, wild_value_notes
from fewlabel.data.examples import Bags, Table


def long_description(dataset: Dataset) -> str:
    """Return a line for each fact about the data, and then the notes."""
    examples = dataset.examples
    facts: dict[str, object] = {"Dataset": dataset.name, "Cases": shape_text(examples)}
    facts |= dataset.outcome.facts(dataset.y)
    facts["Ids"] = some(dataset.ids, 3)
    sizes = [] if dataset.groups is None else Counter(dataset.groups).values()
    facts["Groups"] = f"{len(sizes)}, such as patients, of up to {max(sizes)} cases" if sizes else "none"
    if dataset.sites is not None:
        sites = Counter(filter(None, dataset.sites)).most_common()
        facts["Sites"] = f"{len(sites)}: {some(f'{site} ({count})' for site, count in sites)}"
    if isinstance(examples, Table):
        facts |= _table_facts(dataset, examples)
    elif not examples.are_whole_images:
        facts |= _bag_facts(dataset, examples)
    width = max(map(len, facts)) + 2
    lines = [f"{name + ':':{width}}{value}" for name, value in facts.items()]
    notes = [*dataset.notes, *dataset.pick_notes, *wild_value_notes(examples, dataset.ids, limit=40)]
    return joined("\n", lines + (["", *notes] if notes else []))


def _bag_facts(dataset: Dataset, bags: Bags) -> dict[str, object]:
    return {
        "Instances": bags.sizes.sum(),
        "Bag sizes": f"{bags.sizes.min()} to {bags.sizes.max()}, median {np.median(bags.sizes):g}",
        "Coordinates": f"for {sum(xy is not None for xy in dataset.coords or [])} bags",
    }


def _table_facts(dataset: Dataset, table: Table) -> dict[str, object]:
    frame = table.frame
    numbers = frame.select_dtypes("number").columns
    texts = [f"{name} ({frame[name].nunique()} values)" for name in frame.columns.drop([*numbers, *table.texts])]
    lengths = {name: frame[name].str.len() for name in table.texts}
    free = [f"{name} (median {of.median():.0f} characters, at most {of.max():.0f})" for name, of in lengths.items()]
    gaps = [f"{name} ({count})" for name, count in frame.isna().sum().items() if count]
    repeated = dataset.ids[frame.duplicated().to_numpy()]
    return {
        "Number columns": f"{len(numbers)}: {some(numbers, 40)}" if len(numbers) else "none",
        "Category columns": f"{len(texts)}: {some(texts, 40)}" if texts else "none",
        **({"Free text": some(free, 40)} if free else {}),
        "Missing values": some(gaps, 40) or "none",
        "Repeated rows": f"{len(repeated)}: {some(repeated)}" if len(repeated) else "none",
    }
