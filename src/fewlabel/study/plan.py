"""From a method, a dataset and a protocol to a cell, with the key under which its records are kept."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

from sklearn.base import BaseEstimator

from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest
from fewlabel.core.messages import Setting
from fewlabel.core.versions import versions
from fewlabel.data.dataset import Source
from fewlabel.labelling.selection_bias import selection_cautions
from fewlabel.methods.base import Method, seeded
from fewlabel.methods.continuous import Unserved, unserved
from fewlabel.parts.base import FrozenEmbedding, frozen_embedding_in, parts_in
from fewlabel.parts.context import FitContext
from fewlabel.records.schema import Cell
from fewlabel.study.fingerprints import Fingerprints, library_versions
from fewlabel.study.protocol_checks import check_protocol
from fewlabel.study.splits import Protocol, make_split, method_seed
from fewlabel.study.subgroups import subgroups_by_id


@dataclass(frozen=True, eq=False)
class Candidate:
    """A method with the names under which its results appear."""

    name: str
    method: Method
    unlabelled: str  # used, ignored or revealed
    classifier: str = ""
    variant: list[str] = field(default_factory=list)  # the settings that differ from the usual ones, as key=value
    named_parts: dict[str, BaseEstimator] = field(default_factory=dict)  # what its names stand for
    settings: dict[str, Any] = field(default_factory=dict)  # to show
    command: str = ""  # that runs it again
    fit_command: str = ""
    fit_arguments: dict[str, Any] = field(default_factory=dict)
    twin: "Candidate | None" = None

    def check_data(self, source: Source) -> None:
        """Let the parts that suit only some data, such as an image encoder, refuse before anything is trained."""
        examples, outcome = source.whole().examples, source.outcome
        name = " + ".join(filter(None, [self.name, self.classifier]))
        if any(outcome.kind not in part.outcomes for part in parts_in(self.method)):
            raise unserved(name, outcome)
        try:
            for part in parts_in(self.method):
                part.check_data(examples, outcome)
        except Unserved:
            raise unserved(name, outcome) from None


@dataclass(frozen=True, eq=False)
class Plan:
    """A cell with all that it takes to compute it."""

    cell: Cell
    source: Source
    protocol: Protocol
    method: Method
    unlabelled: str
    session_modules: frozenset[str] = frozenset()  # to send to workers as they are in memory, not as they are on disk

    @cached_property
    def accelerators(self) -> set[str]:
        """What the method's networks ask to run on. With any, its folds are long, and each is a task of its own."""
        return set(filter(None, (part.network_accelerator() for part in parts_in(self.method))))

    @cached_property
    def frozen_embeddings(self) -> list[FrozenEmbedding]:
        """The method's pretrained encoders. It has several if it chooses among them."""
        return [part for part in parts_in(self.method) if isinstance(part, FrozenEmbedding)]


class Planner:
    """Plans the cells of one command or call. It checks and digests what they share only once."""

    def __init__(self, in_session: bool = False, by: Sequence[str] = ()) -> None:
        self._by = by  # the columns by which the cells are also scored
        self._subgroups: dict[object, dict[str, dict[str, str]]] = {}
        self._in_session = in_session  # in which modules can be changed, or their files edited, after their import
        self._fingerprints = Fingerprints()
        self._check_protocol = cache(check_protocol)
        self._folds_digest = cache(self._digest_folds)
        self._description = cache(Source.description)
        self._cautions = cache(selection_cautions)

    def plans(
        self, candidate: Candidate, source: Source, protocol: Protocol, repeats: int, twins: bool
    ) -> Iterator[Plan]:
        """Yield the plan of the candidate's twin, if it has one and `twins` are wanted, and then its own."""
        repeats = protocol.useful_repeats(repeats)
        self._check_protocol(source, protocol, repeats)
        candidate.check_data(source)
        if candidate.twin:
            candidate.twin.check_data(source)
        twin = candidate.twin and self._plan(candidate.twin, source, protocol, repeats, None)
        if twin and twins:
            yield twin
        yield self._plan(candidate, source, protocol, repeats, twin.cell if twin else None)

    def _plan(self, candidate: Candidate, source: Source, protocol: Protocol, repeats: int, twin: Cell | None) -> Plan:
        design, dataset = protocol.design, source.fixed
        name = [source.name, candidate.name, candidate.classifier, sorted(candidate.variant), protocol.labels]
        if design:
            name.append(design.key)
        method = [self._fingerprint(candidate.method), candidate.unlabelled, library_versions(candidate.method)]
        cell = Cell(
            cell_id=digest(name, method, self._folds_digest(source, protocol)),
            run_key=digest(name),
            pairing=digest(source.name, source.fingerprint, protocol.settings()),
            dataset=source.name,
            method=candidate.name,
            classifier=candidate.classifier,
            variant=candidate.variant + (design.variant if design else []),
            labels=protocol.labels,
            seed=protocol.seed,
            folds=protocol.folds,
            repeats=repeats,
            kind=source.kind,
            outcome=source.outcome,
            public=source.public,
            twin_id=twin.cell_id if twin else None,
            twin_method=twin.method if twin else None,
            settings=candidate.settings | {"protocol": protocol.settings()},
            data_fingerprint=source.fingerprint,
            code_fingerprint=digest(method),
            part_fingerprints={name: self._fingerprint(part) for name, part in candidate.named_parts.items()},
            command=candidate.command,
            versions=versions(),
            fit_command=candidate.fit_command,
            fit_arguments=candidate.fit_arguments,
            data_text="\n  ".join([self._description(source), *(design.notes if design else [])]),
            cautions=self._cautions(dataset) if dataset else [],
            subgroups=self._subgroups_for(candidate, source, protocol),
            n_labels=dataset.n_labels if dataset else None,
            design=design.kind if design else "random",
            test_ratio=design.test_ratio(dataset.labelled) if design and dataset else None,
        )
        modules = frozenset(self._fingerprints.own_modules if self._in_session else ())
        return Plan(cell, source, protocol, candidate.method, candidate.unlabelled, modules)

    def _subgroups_for(self, candidate: Candidate, source: Source, protocol: Protocol) -> dict[str, dict[str, str]]:
        embedding = frozen_embedding_in(candidate.method) if self._by else None
        key = source, replace(protocol, labels=None), embedding and self._fingerprint(embedding)
        if key not in self._subgroups:
            self._subgroups[key] = subgroups_by_id(self._by, source, protocol, embedding)
        return self._subgroups[key]

    def _fingerprint(self, estimator: BaseEstimator) -> str:
        return self._fingerprints.of(seeded(estimator, 0, FitContext()))  # its own seeds are never used

    def _digest_folds(self, source: Source, protocol: Protocol) -> str:
        """Digest the first fold as it is really made, so that a change in splitting, drawing or seeding shows."""
        split = make_split(source, protocol, 0, 0)
        truth = split.dataset.instance_labels
        return digest(
            [source.fingerprint, split.dataset.fingerprint, self._fingerprints.of(type(source)), protocol.settings()],
            None if truth is None else [digest(truth[bag]) for bag in range(len(truth))],
            *(split.train, split.y_train, split.test),
            method_seed(protocol, 0, 0),
        )


def distinct(plans: Iterable[Plan]) -> list[Plan]:
    """Return each cell once, with the most repeats that were asked for. Two cells may not share a name."""
    named: dict[str, Plan] = {}
    for plan in plans:
        cell = plan.cell
        earlier = named.setdefault(cell.run_key, plan).cell
        if earlier.data_fingerprint != cell.data_fingerprint:
            raise InputError(
                f"Two different datasets are both named {cell.dataset}. Give each its own ",
                Setting("dataset.name"),
                ".",
            )
        if earlier.cell_id != cell.cell_id:
            raise InputError(f"Two different methods are both named {cell.method}. Give them in a dict, by name.")
        if cell.repeats > earlier.repeats:
            named[cell.run_key] = plan
    return list(named.values())
