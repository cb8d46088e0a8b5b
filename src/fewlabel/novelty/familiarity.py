"""Telling which new cases are unlike all the training cases, and which columns have shifted."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fewlabel.checks import check_number
from fewlabel.core.wording import some
from fewlabel.data.examples import Bags, Examples, Table
from fewlabel.data.folds import assign_folds
from fewlabel.novelty.column_profiles import Anomaly, NumberProfile, TextProfile, cases, text_profiles
from fewlabel.novelty.mahalanobis import Ellipsoid
from fewlabel.novelty.shift import ShiftTest
from fewlabel.novelty.tails import upper_bounds
from fewlabel.parts.base import FrozenEmbedding, Part, StoredPart
from fewlabel.preprocessing.bag_rows import are_embeddings, as_table
from fewlabel.preprocessing.encoding import TableEncoder

FOLDS = 10
MIN_SUBJECTS = 5  # fewer show nothing of how cases vary
MIN_ROWS, MAX_ROWS, MAX_CELLS = 200, 5000, 2_000_000  # of the sample on which the distance is fitted
LEAST_SHRINKAGE = 0.01  # so that a column which is the sum of others may be rounded differently
EMBEDDING_SHRINKAGE = 0.5  # another organ differs along the main axes, and an odd slide along the least
MAX_ENCODED = 10_000  # cases whose vectors are compared at once
CASES_ARE = {"table": "row", "text": "text", "bags": "bag", "images": "image"}
MAX_ANOMALIES = 6  # that get a sentence each


@dataclass(frozen=True)
class Novelty:
    """Which new cases are unlike the training cases, and what to tell the user about them."""

    unfamiliar: np.ndarray  # (n_examples,) bool
    sentences: tuple[str, ...]  # for the user; none if no case is unfamiliar and nothing has shifted


@dataclass(eq=False, repr=False)
class Familiarity(Part):
    """Learns what the training cases are like, with no labels, and marks new cases that are unlike them all.

    Whether a case is marked does not depend on the other new cases, with one exception: where a whole column seems to
    be in another unit, each case with a value in it other than 0 is marked. A bag is compared by its row in `as_table`.

    Parameters
    ----------
    false_alarms : float
        About the share of ordinary cases that are marked.
    shift_chance : float
        The chance that an ordinary file is said to have any shifted column, at most.
    least_shift : float
        A column has shifted only if the share of cases below some value, or in some category, changes by this much.
    unit_factors : (float, float)
        The least factor between two units, and the one by which a column must stand out if others have shifted too.
    embedding : FrozenEmbedding or None
        By whose vectors images and texts are compared.

    Attributes
    ----------
    numbers_, texts_, shift_test_, ellipsoid_ : dict, list of dict, dict, dict
        The fields of a `NumberProfile`, of each `TextProfile`, of a `ShiftTest` and of an `Ellipsoid`.
    encoder_ : TableEncoder
        Gives the rows that the ellipsoid measures. The wild values that it hides are marked by `numbers_`.
    usual_distance_, max_distance_ : float
        The median distance of held-out training subjects, and the distance beyond which a case is unfamiliar.
    max_gaps_ : float
        The share of empty cells beyond which a case is unfamiliar.
    n_cases_ : int
    of_columns_ : Familiarity
        Of the columns beside free text, if there are any.
    """

    false_alarms: float = 0.02
    shift_chance: float = 0.01
    least_shift: float = 0.2
    unit_factors: tuple[float, float] = (1.8, 5.0)
    embedding: FrozenEmbedding | None = None

    @classmethod
    def migrate(cls, stored: StoredPart) -> None:
        """Older models compared no vectors."""
        stored.settings.setdefault("embedding", None)

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        for name in ("false_alarms", "shift_chance", "least_shift"):
            check_number(name, getattr(self, name), 1e-6, 1)
        for factor in self.unit_factors:
            check_number("Each of unit_factors", factor, 1)

    def fit(self, examples: Examples, groups: np.ndarray | None = None) -> Self:
        """Fit on all training examples, labelled or not. `groups` has each one's subject."""
        self.check()
        self.n_cases_ = len(examples)
        if (columns := _beside_texts(examples)) is not None:
            self.of_columns_ = self.copy_of(self).set_params(embedding=None).fit(columns, groups)
        if self.embedding is not None:
            some_cases = np.sort(np.random.default_rng(0).permutation(len(examples))[:MAX_ENCODED])
            examples, groups = self._encoded(examples.take(some_cases)), None if groups is None else groups[some_cases]
        table = as_table(examples)
        frame = table.frame
        subjects = np.arange(len(table)) if groups is None else pd.factorize(groups)[0]
        rows_a_subject = _rows_a_subject(subjects)
        numbers, texts = frame.select_dtypes("number"), frame.select_dtypes(exclude="number")
        self.numbers_ = vars(NumberProfile.of(numbers, self.false_alarms, rows_a_subject))
        self.texts_ = [vars(profile) for profile in text_profiles(texts, subjects, self.false_alarms)]
        self.shift_test_ = vars(ShiftTest(self.shift_chance / frame.shape[1], self.least_shift, rows_a_subject))
        self.max_gaps_ = float(1 + np.quantile(_gap_shares(frame), 0.99, method="higher")) / 2
        size = np.clip(MAX_CELLS // frame.shape[1], MIN_ROWS, MAX_ROWS)
        sample = np.sort(np.random.default_rng(0).permutation(len(table))[:size])
        shrinkage = EMBEDDING_SHRINKAGE if are_embeddings(examples) else LEAST_SHRINKAGE
        self._fit_distance(table.take(sample), subjects[sample], shrinkage)
        return self

    def compare(self, examples: Examples) -> Novelty:
        """Mark the unfamiliar cases, and say in which columns they or the whole file differ."""
        # In parts, since the vectors of a large file would take much memory as a table.
        n_parts = len(examples) // MAX_ENCODED + 1 if self.embedding else 1
        parts = [examples.take(np.arange(start, len(examples), n_parts)) for start in range(n_parts)]
        found = [self._compared(self._encoded(part), CASES_ARE[examples.content]) for part in parts]
        unfamiliar, sentences = np.zeros(len(examples), dtype=bool), list(found[0].sentences)
        for start, one in enumerate(found):
            unfamiliar[start::n_parts] = one.unfamiliar
        if (columns := _beside_texts(examples)) is not None:
            of_columns = self.of_columns_._compared(columns, "row")
            unfamiliar, sentences = unfamiliar | of_columns.unfamiliar, [*sentences, *of_columns.sentences]
        return Novelty(unfamiliar, (*self._count_sentences(unfamiliar), *sentences))

    def rows(self, examples: Examples) -> np.ndarray:
        """Return the standardised row by which each case is compared with others."""
        return self.encoder_.transform(as_table(self._encoded(examples)))

    def _encoded(self, examples: Examples) -> Examples:
        return examples if self.embedding is None else self.embedding.encode_instances(examples)

    def _compared(self, examples: Examples, noun: str) -> Novelty:
        table = as_table(examples)
        are_named = isinstance(examples, Table) or examples.feature_names is not None
        anomalies = self._anomalies(table.frame, self.unit_factors if are_named else None)
        by_column = np.zeros(len(table), dtype=bool)
        for anomaly in anomalies:
            if anomaly.rows is not None:
                by_column |= anomaly.rows
        empty = _gap_shares(table.frame) > self.max_gaps_
        contributions = Ellipsoid(**self.ellipsoid_).contributions(self.encoder_.transform(table))
        distances = np.sqrt(contributions.sum(axis=1).clip(0))
        distant = (distances > self.max_distance_) & ~by_column & ~empty
        unfamiliar = by_column | empty | distant

        if are_embeddings(examples) or self.embedding is not None:
            return Novelty(
                unfamiliar, tuple(self._feature_sentences(anomalies, distances, table.frame.shape[1] - 1, noun))
            )
        are_means = isinstance(examples, Bags) and not examples.are_images
        sentences = _column_sentences(anomalies, "The bags' mean of " if are_means else "")
        if empty.any():
            sentences.append(f"Most values are missing in {cases(empty.sum())}.")
        if distant.any():
            causes = pd.Series(self._encoded_names()[contributions[distant].argmax(axis=1)])
            commonest = some(causes.value_counts().index, 3)
            sentences.append(
                f"The combination of values is unusual in {cases(distant.sum())}, above all in: {commonest}."
            )
        return Novelty(unfamiliar, tuple(sentences))

    def _anomalies(self, frame: pd.DataFrame, unit_factors: tuple[float, float] | None) -> list[Anomaly]:
        """Return what is amiss in single columns. What marks the most cases comes first."""
        test = ShiftTest(**self.shift_test_)
        found = NumberProfile(**self.numbers_).anomalies(frame, test, unit_factors)
        for fields in self.texts_:
            found += TextProfile(**fields).anomalies(frame, test)
        return sorted(found, key=lambda one: 0 if one.rows is None else -int(one.rows.sum()))

    def _fit_distance(self, table: Table, subjects: np.ndarray, shrinkage: float) -> None:
        self.encoder_, ellipsoid = _fitted_ellipsoid(table, shrinkage)
        self.ellipsoid_ = vars(ellipsoid)
        self.usual_distance_ = self.max_distance_ = float("inf")
        if len(np.unique(subjects)) < MIN_SUBJECTS:
            return
        folds = assign_folds(np.zeros(len(table), dtype=int), subjects, FOLDS, seed=0)
        distances = np.empty(len(table))
        for fold in np.unique(folds):
            encoder, others = _fitted_ellipsoid(table.take(np.flatnonzero(folds != fold)), shrinkage)
            distances[folds == fold] = others.distances(encoder.transform(table.take(np.flatnonzero(folds == fold))))
        # A fold ignores a column that varies only in its held-out rows, which the whole fit does not.
        distances = np.maximum(distances, ellipsoid.distances(self.encoder_.transform(table)))
        logs = np.log(distances.clip(1e-6))[:, None]
        bound = upper_bounds(logs, self.false_alarms, _rows_a_subject(subjects))
        self.usual_distance_ = float(np.exp(np.median(logs)))
        self.max_distance_ = float(np.exp(bound[0]))

    def _encoded_names(self) -> np.ndarray:
        """Return the column from which each of the encoder's outputs comes."""
        numbers, texts = self.encoder_.number_columns_, self.encoder_.text_columns_
        widths = [indicators.max() + 1 for indicators in self.encoder_.one_hot_.indicators_] if texts else []
        return np.repeat([*numbers, *texts], [1] * len(numbers) + widths)

    def _count_sentences(self, unfamiliar: np.ndarray) -> list[str]:
        if not unfamiliar.any():
            return []
        return [
            f"Unfamiliar: {unfamiliar.sum():,} of {cases(len(unfamiliar))}, unlike all {self.n_cases_:,} that the "
            f"model was trained on. About {100 * self.false_alarms:g}% of ordinary cases are marked too."
        ]

    def _feature_sentences(self, anomalies: list[Anomaly], distances: np.ndarray, width: int, noun: str) -> list[str]:
        """Say how far off cases are whose features have no names."""
        n_shifted = sum(one.rows is None for one in anomalies)
        typical = np.median(distances)
        sentences = [f"Of the {width:,} features, {min(n_shifted, width):,} shifted."] if n_shifted else []
        if (n_shifted or typical > self.max_distance_) and np.isfinite(self.usual_distance_):
            sentences.append(
                f"The typical {noun} is {typical / self.usual_distance_:.1f} times as far from the training {noun}s' "
                f"centre as they are, and unfamiliar starts at {self.max_distance_ / self.usual_distance_:.1f}."
                + (" Check the tissue, stain, scanner and feature extractor." if noun == "bag" else "")
            )
        return sentences


def _beside_texts(examples: Examples) -> Table | None:
    return examples.beside_texts if isinstance(examples, Table) and examples.texts else None


def _rows_a_subject(subjects: np.ndarray) -> float:
    return len(subjects) / len(np.unique(subjects))


def _gap_shares(frame: pd.DataFrame) -> np.ndarray:
    return frame.isna().to_numpy().mean(axis=1)


def _fitted_ellipsoid(table: Table, shrinkage: float) -> tuple[TableEncoder, Ellipsoid]:
    encoder = TableEncoder(clip=False).fit(table)
    return encoder, Ellipsoid.around(encoder.transform(table), shrinkage)


def _column_sentences(anomalies: list[Anomaly], opening: str) -> list[str]:
    told, others = anomalies[:MAX_ANOMALIES], anomalies[MAX_ANOMALIES:]
    sentences = [f"{opening}{one.column!r} {one.text}" for one in told]
    named = {one.column for one in told}
    if more := list(dict.fromkeys(one.column for one in others if one.column not in named)):
        sentences.append(f"Other columns that are unlike those in training: {some(more)}.")
    return sentences
