"""`dataset.clinical`: columns of a table with a row for each bag, which join the bags in a model."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from fewlabel.core.errors import InputError, Question
from fewlabel.core.messages import Setting
from fewlabel.core.wording import some
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags, Table
from fewlabel.data.schema import Schema
from fewlabel.readers.bags.id_matching import id_column, remembered_ids
from fewlabel.readers.bags.label_table import NamedRows
from fewlabel.readers.columns.by_schema import SchemaReader
from fewlabel.readers.columns.features import read_features
from fewlabel.readers.columns.giveaways import check_for_giveaways
from fewlabel.readers.options import Options
from fewlabel.readers.tables.raw import RawTable, name_key

_ABOUT_COLUMNS = ("drop", "keep", "numeric", "categorical")


def split_options(options: Options) -> tuple[Options, Options]:
    """Return the options for the clinical columns, and those for the rest. Each list keeps the names of its own."""
    clinical = set(map(name_key, options.clinical or []))

    def keeping(are_clinical: bool) -> Options:
        lists: dict[str, Any] = {
            setting: [name for name in getattr(options, setting) or [] if (name_key(name) in clinical) == are_clinical]
            for setting in _ABOUT_COLUMNS
        }
        return replace(options, **lists)

    return keeping(True), keeping(False)


def with_clinical(dataset: Dataset, raw: RawTable, options: Options) -> Dataset:
    """Give the bags these columns, which have a row for each and are read as a table's features are."""
    assert isinstance(dataset.examples, Bags)
    for role in ("label", "event", "follow_up", "id", "group", "site"):
        if (column := getattr(dataset.reading, role)) in raw.cells:
            raise InputError(
                Setting("dataset.clinical"), f" names {column!r}, which is the {role} and never a feature. Remove it."
            )
    features = read_features(raw, list(raw.cells), options)
    features.refuse_texts()
    if not features.values and not features.left_out:  # dataset.drop names them all
        return replace(dataset, notes=(*dataset.notes, *raw.notes))
    frame = features.finish(raw)
    check_for_giveaways(raw, frame, dataset.outcome, dataset.y, dataset.reading.label, options)
    note = f"Clinical columns, which join the model where they help: {some(frame.columns, 20)}."
    return replace(
        dataset,
        examples=replace(dataset.examples, clinical=Table(frame)),
        notes=(*dataset.notes, *raw.notes, note),
        reading=replace(dataset.reading, clinical=features.columns),
    )


def rows_of_new_bags(table: RawTable, ids: Sequence[str], schema: Schema) -> NamedRows:
    """Match a table of clinical columns to new bags, by the training table's column of ids if it has that."""
    others = RawTable(table.source, table.cells.drop(columns=table.present(schema.clinical)))
    try:
        return NamedRows(table, remembered_ids(table, schema.id, ids) or id_column(others, ids, "", "bags"), ids)
    except Question as question:
        raise InputError(question.cause, f" Name it {schema.id!r}, as in training.") from None


def read_new_clinical(
    rows: NamedRows, schema: Schema, accept: Collection[str], decimal: str | None
) -> tuple[Table, list[str]]:
    """Return the model's columns for new bags, and the doubts about them."""
    table = rows.raw
    if absent := [name for name in schema.clinical if not table.find(name)]:
        raise InputError(
            f"{table.source} lacks clinical columns that the model needs: {some(absent, 20)}. It has: "
            f"{some(table.cells.columns, 20)}."
        )
    columns = rows.columns(table.present(schema.clinical))
    reader = SchemaReader(columns, replace(schema, columns=schema.clinical), accept, decimal)
    frame = reader.read()
    if unlisted := rows.unlisted:
        reader.doubts.append(
            f"{len(unlisted)} bags have no row in {table.source}, so no clinical values: {some(unlisted, 3)}."
        )
    return Table(frame), reader.doubts
