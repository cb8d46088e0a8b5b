"""The one multiple-instance learner: an encoder, an aggregator and objectives, trained together."""

import inspect
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import clone
from torch import Tensor

from fewlabel.checks import check_choice, check_number
from fewlabel.core.conf import tuned_values
from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest
from fewlabel.core.messages import Setting
from fewlabel.core.wording import WARNING
from fewlabel.data.examples import Bags
from fewlabel.methods.base import Prediction
from fewlabel.methods.continuous import unserved
from fewlabel.mil.augment import AUGMENTATIONS
from fewlabel.mil.batches import BagBatches, BagLabels, BagReader, SharedInstances, WholeBags
from fewlabel.mil.composed import ComposedModule
from fewlabel.mil.encoders import Encoder, as_encoder
from fewlabel.mil.factories import class_of, factory, optimisation
from fewlabel.mil.module import BagModule, Recipe
from fewlabel.mil.networks import KINDS, Architecture, instance_kind
from fewlabel.mil.packing import Layout
from fewlabel.mil.parts import Blueprint, Preparation, Stage
from fewlabel.mil.stacked import StackedBags, stack_size
from fewlabel.nn.devices import accelerator_of, full_precision, inference_device
from fewlabel.nn.first_weights import DefaultWeights
from fewlabel.nn.schedules import LinearDecay
from fewlabel.nn.stacking import StackableTraining, allows_stacking, is_stackable
from fewlabel.nn.trainer import make_trainer, without_callbacks
from fewlabel.nn.training import CHECKED_BAGS, Training, check_restored, restore, seeded_for, weights_of
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.continuous import Continuous
from fewlabel.outcomes.kinds import OUTCOMES, stored_outcome
from fewlabel.parts.base import Part, StoredPart
from fewlabel.parts.catalogue import name_of
from fewlabel.parts.context import FitContext, numbered_classes


@dataclass(frozen=True, kw_only=True)
class BagTraining(StackableTraining):
    """What `BagLearner.prepare_training` hands to the loop, and the loop to `finish_training`."""

    bags: Bags
    no_label: float  # the target of an unlabelled bag
    had_unlabelled: bool
    labelled: tuple[Bags, np.ndarray]  # with their labels


@dataclass(eq=False, repr=False, kw_only=True)
class BagLearner(Part):
    """A scikit-learn-style estimator on bags. With no arguments it is AD-MIL.

    A subclass may instead override `module` to give a whole network, and then has no aggregator or objectives.
    `fit` is three steps: `prepare_training`, the training loop, and `finish_training`.

    Parameters
    ----------
    encoder : Encoder, str or None
        A name is one of conf/encoder/. None follows the instances' shape.
    aggregator : class, functools.partial, str or None
        Makes the aggregator from a `Blueprint`. A name is one of conf/aggregator/. None is `attention`.
    objectives : dict or None
        By name, what makes each `Objective`, given as the aggregator is. None is the label's loss alone.
    recipes : dict or None
        For "features", "grey" and "colour", the values of a `Recipe`. Those left out come from conf/recipe/.
    dropout : float or None
        None takes the encoder's.
    augment : float
        The strength of the augmentation; 0 turns it off.
    learning_rate, weight_decay, max_instances : number or None
        None takes the recipe's. `max_instances` are drawn from a bag in each step.
    batch_size : int or None
        Labelled bags a step. None is a twelfth of them, from 8 to 32.
    optimizer, scheduler : class, functools.partial, str or None
        A name is one of conf/optimizer/ or conf/scheduler/. None is `adam` and `linear_decay`. A module that has its
        own `configure_optimizers` ignores them.
    trainer : dict or None
        Arguments of Lightning's Trainer, and `keep_weights`.
    random_state : int

    Attributes
    ----------
    instance_shape_ : tuple
    stored_outcome_ : dict
        The outcome that it was fitted to, as plain values.
    n_classes_ : int
        The size of the network's last layer.
    encoder_, aggregator_, objectives_, recipe_
        The parts as they were settled for these instances. Prediction reads nothing from conf/.
    placed_share_ : float
        The share of the training bags that had coordinates. If none had, the network never gets any.
    weights_ : dict of arrays
    history_ : dict of lists
        The loss, its terms and all that was logged, a value an epoch.
    found_signal_ : bool
        False if an objective did not find in the labels what it looks for.
    notes_ : list of str
    """

    outcomes = tuple(OUTCOMES)
    learns_labels: ClassVar[bool] = True
    placed_share_ = 0.0

    encoder: Encoder | str | None = None
    aggregator: Any = None
    objectives: dict[str, Any] | None = None
    recipes: dict[str, dict[str, Any]] | None = None
    dropout: float | None = None
    augment: float = 1.0
    learning_rate: float | None = None
    weight_decay: float | None = None
    max_instances: int | None = None
    batch_size: int | None = None
    optimizer: Any = None
    scheduler: Any = None
    trainer: dict[str, Any] | None = None
    random_state: int = 0

    @classmethod
    def migrate(cls, stored: StoredPart) -> None:
        """Give an outcome to a learner that was saved with only the number of its classes."""
        super().migrate(stored)
        if "n_classes_" in stored.fitted:
            stored.fitted.setdefault("stored_outcome_", numbered_classes(stored.fitted["n_classes_"]).stored())

    def module(self, architecture: Architecture, recipe: Recipe) -> BagModule:
        """Make the untrained network."""
        blueprint = Blueprint(architecture.width, self._fitted_outcome(), architecture, recipe)
        return ComposedModule(blueprint, self.augment, self.aggregator_, self.objectives_)

    def uses_unlabelled(self) -> bool:
        """Tell whether any objective sees unlabelled bags."""
        objectives = map(class_of, self._objectives().values())
        return self._is_composed() and any(objective.uses_unlabelled() for objective in objectives)

    def unlabelled_per_step(self) -> int:
        """Return how many unlabelled bags a step draws: the most that an objective asks for."""
        if not self._is_composed():
            return 0
        asked = [0]
        for objective in (getattr(self, "objectives_", None) or self._objectives()).values():
            if setting := inspect.signature(objective).parameters.get("unlabelled_batch_size"):
                check_number("method.unlabelled_batch_size", setting.default, 1, whole=True)
                asked.append(setting.default)
        return max(asked)

    def resolved_settings(self) -> dict[str, Any]:
        """Return the constructor's arguments, with the parts and recipes that names and Nones stand for."""
        filled = {"encoder": self._encoder(), "recipes": {kind: self._recipe_values(kind) for kind in KINDS}}
        filled |= self._optimisation()
        if self._is_composed():
            filled |= {"aggregator": self._aggregator(), "objectives": self._objectives()}
        return {name: filled.get(name, value) for name, value in super().resolved_settings().items()}

    def saved_settings(self) -> dict[str, Any]:
        """Leave out the optimiser and the scheduler too, so that loading need not trust their libraries."""
        return {
            name: value for name, value in super().saved_settings().items() if name not in ("optimizer", "scheduler")
        }

    def check(self) -> None:
        """Check the learner's own settings. Its parts check theirs when they are made, in `check_shape` and `fit`."""
        self._encoder()
        self._optimisation()
        self.unlabelled_per_step()
        for kind in self.recipes or ():
            check_choice("A key of method.recipes", kind, KINDS)
        check_number("method.dropout", self.dropout, 0, 0.99, optional=True)
        check_number("method.augment", self.augment, 0, 3)
        check_number("method.learning_rate", self.learning_rate, 1e-12, optional=True)
        check_number("method.weight_decay", self.weight_decay, optional=True)
        check_number("method.max_instances", self.max_instances, 1, whole=True, optional=True)
        check_number("method.batch_size", self.batch_size, 1, whole=True, optional=True)
        make_trainer(self.trainer)

    def check_shape(self, shape: tuple[int, ...], outcome: Outcome) -> None:
        """Raise an InputError if the settings do not suit such instances and such an outcome."""
        trial = clone(self)
        trial._settle(shape, outcome)
        with torch.random.fork_rng([]):
            module = trial._untrained()
            if isinstance(module, ComposedModule):
                module.check_output(outcome.n_outputs)

    def network_accelerator(self) -> str:
        """Return the accelerator that `trainer` asks for."""
        return accelerator_of(self.trainer)

    def stack_size(self, bags: Bags, n_labels: int, card_bytes: int) -> int:
        """Return how many folds of such bags to train at once. Each part must say that it is `stackable`.

        A subclass trains alone, so its own `fit` is always called.
        """
        if type(self) is not BagLearner or not allows_stacking(self.trainer):
            return 1
        if [class_of(one) for one in self._optimisation().values()] != [torch.optim.Adam, LinearDecay]:
            return 1
        recipe, objectives = self._recipe(bags.instance_shape), self._objectives().values()
        parts = [type(self._encoder().for_shape(bags.instance_shape)), AUGMENTATIONS[recipe.augmentation]]
        if not all(map(is_stackable, [*parts, *map(class_of, [self._aggregator(), *objectives])])):
            return 1
        bags_a_step = (self.batch_size or _usual_batch_size(n_labels)) + self.unlabelled_per_step()
        return stack_size(bags, bags_a_step, recipe.max_instances, card_bytes)

    def fit(self, bags: Bags, y: np.ndarray, inferred: np.ndarray | None = None) -> Self:
        """Fit on bags, of which `inferred` marks those whose label came from another method."""
        training = self.prepare_training(bags, y, inferred)
        training.run(self.context)
        return self.finish_training(training)

    def prepare_training(self, bags: Bags, y: np.ndarray, inferred: np.ndarray | None = None) -> BagTraining:
        """Do what comes before the loop: make the network, fit the scale of its inputs, and run label-free stages."""
        self.check()
        outcome = self._outcome_of(y).fitted_to(y)
        self._settle(bags.instance_shape, outcome)
        known = outcome.known(y)
        if inferred is None:
            inferred = np.zeros(len(y), dtype=bool)
        targets = outcome.network_targets(y)
        labels = BagLabels(targets, known & ~inferred, inferred)
        self.placed_share_ = float(bags.are_placed.mean())
        with seeded_for(self.random_state):
            module = self._untrained(is_first=True)
            if not self._architecture().takes_pixels:
                module.inputs.calibrate(bags)
            objectives = dict(module.objectives) if isinstance(module, ComposedModule) else {}
            for name, objective in objectives.items():
                run = partial(self._run_stage, self.objectives_[name], bags.are_images)
                objective.prepare(module, Preparation(bags, outcome.hide(y, inferred), self.random_state, run))
        module.make_optimizer, module.make_scheduler = self._optimisation().values()
        covers_all = any(objective.covers_all_bags for objective in objectives.values())
        batch_size = self.batch_size or (1 if covers_all else _usual_batch_size(int(labels.given.sum())))

        def make_batches(device: torch.device, shared: SharedInstances | None = None) -> BagBatches:
            drop = self.recipe_["instance_drop"] if self.augment else 0.0
            reader = BagReader(bags, device, self.recipe_["max_instances"], drop, shared)
            if reader.resident is None and device.type == "cuda":
                self.context.note("The bags did not fit on the GPU, so each step read its own.")
            return BagBatches(reader, labels, batch_size, None if covers_all else self.unlabelled_per_step())

        make_validation = None
        if self.context.held_out is not None and self.learns_labels:
            held_bags, held_y = self.context.held_out
            make_validation = partial(WholeBags, self._as_in_training(held_bags), outcome.network_targets(held_y))
        n_steps = math.ceil(labels.given.sum() / batch_size)
        return BagTraining(
            module,
            make_batches,
            self.trainer,
            self.random_state,
            mixed=bags.are_images,
            make_validation=make_validation,
            is_pretraining=not self.learns_labels,
            stack_batches=StackedBags,
            bags=bags,
            no_label=outcome.hide(targets[:1], np.array([True])).item(),
            shape=(bags.instance_shape, outcome.n_outputs, n_steps, self.placed_share_ > 0, known.all()),
            had_unlabelled=not known.all(),
            labelled=(bags.take(np.flatnonzero(known)), y[known]),
        )

    def finish_training(self, training: BagTraining) -> Self:
        """Do what comes after the loop: keep the weights, the curves and what the objectives have to report."""
        module = training.module
        if isinstance(module, ComposedModule):
            objectives = module.objectives.values()
            left_out = self._objectives().keys() - self.objectives_.keys()
            self.notes_ = [f"Left out, since they need classes: {', '.join(sorted(left_out))}."] if left_out else []
            for objective in objectives:
                self.notes_ += objective.notes(module.history, training.had_unlabelled)
            self.notes_ += [
                f"{WARNING}The objective {name} returned no loss, so it taught nothing." for name in module.without_loss
            ]
            self.found_signal_ = all(objective.found_signal(module.history) for objective in objectives)
            if self.aggregator_ is not None:
                self.aggregator_: partial | None = partial(self.aggregator_, **getattr(module.aggregator, "chosen", {}))
        self.weights_ = weights_of(module)
        self.history_ = training.curves
        if self._has_own_layers():
            few = training.labelled[0].take(np.arange(len(training.labelled[1]))[:CHECKED_BAGS])
            check_restored(module, self.network(), lambda network: self._outputs(few, network)[0])
        if isinstance(outcome := self._fitted_outcome(), Continuous):
            bags, y = training.labelled
            scores = self._outputs(bags, self.network())[0][:, 0].numpy()
            self.stored_outcome_ = outcome.with_training_scores(y, scores).stored()
        return self

    def network(self) -> Any:
        """Return the trained module, ready to predict."""
        return restore(self._untrained, self.weights_, inference_device(self.trainer, self.context.gpu))

    def infer(self, bags: Bags) -> Prediction:
        """Predict each bag from all its instances, and give their attention."""
        outputs, attention = self._outputs(bags, self.network())
        return Prediction(self._fitted_outcome().from_network(outputs).numpy(), attention)

    def reconstruct(self, instances: np.ndarray) -> np.ndarray | None:
        """Return uint8 images as the decoder redraws them, or None if no objective has a decoder."""
        module = self.network()
        with torch.inference_mode():
            redrawn = module.redraw(torch.tensor(instances).to(module.device))
            return None if redrawn is None else (255 * redrawn.clamp(0, 1)).round().byte().cpu().numpy()

    def _outputs(self, bags: Bags, module: BagModule) -> tuple[Tensor, list[np.ndarray]]:
        """Return the last layer for each bag, and its instances' attention."""
        outputs, attention = [], []
        with torch.inference_mode():
            for z, layout in embedded(module, self._as_in_training(bags)):
                of_bags, weights = module.classify(z, layout)
                outputs.append(of_bags.double().cpu())
                attention += np.split(weights.cpu().numpy(), layout.starts[1:].tolist())
        return torch.cat(outputs), attention

    def _as_in_training(self, bags: Bags) -> Bags:
        """Return the bags without coordinates if training had none. Refuse any that lack those which it relies on."""
        if not self.placed_share_:
            return replace(bags, coords=None)
        aggregator = class_of(getattr(self, "aggregator_", None))
        if self.placed_share_ == 1 and getattr(aggregator, "uses_coords", False) and not bags.are_placed.all():
            raise InputError(
                f"{aggregator.__name__} was trained on the instances' coordinates, and "
                f"{np.count_nonzero(~bags.are_placed)} of these {len(bags)} bags have none."
            )
        return bags

    def _run_stage(self, objective: partial, mixed: bool, stage: Stage) -> None:
        def trained(context: FitContext) -> dict[str, np.ndarray]:
            Training(stage, stage.batches, self.trainer, self.random_state, mixed, is_pretraining=True).run(context)
            return weights_of(stage)

        cache = self.context.stages
        if cache is None:
            trained(replace(self.context, checkpoints=None))
            return
        as_used = partial(objective, **dict.fromkeys(stage.unused_settings))
        inputs = [self.recipe_["augmentation"], self.recipe_["max_deviations"], self.augment]
        rates = [stage.learning_rate, stage.weight_decay]
        settings = [as_used, self.encoder_, self.dropout, inputs, rates, without_callbacks(self.trainer)]
        start = digest(stage.data_digest, self.random_state, *weights_of(stage).values())
        weights = cache.once(settings, start, self.context, trained)
        stage.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})

    def _has_own_layers(self) -> bool:
        """Tell whether any of the layers that predict are the user's."""
        if not self.learns_labels or not self._is_composed():
            return self.learns_labels
        parts = [type(self.encoder_), *map(class_of, [self.aggregator_, *self.objectives_.values()])]
        return not all(map(name_of, parts))

    def _is_composed(self) -> bool:
        return type(self).module is BagLearner.module

    def _encoder(self) -> Encoder:
        encoder = as_encoder("by_shape" if self.encoder is None else self.encoder)
        if not isinstance(encoder, Encoder):
            raise InputError(
                Setting("method.encoder"), f" must be a name or a fewlabel.mil.encoders.Encoder, not {encoder!r}."
            )
        return encoder

    def _optimisation(self) -> dict[str, partial]:
        return optimisation(self.optimizer, self.scheduler, self.learning_rate, self.weight_decay)

    def _aggregator(self) -> partial | None:
        return factory("aggregator", "attention" if self.aggregator is None else self.aggregator)

    def _objectives(self) -> dict[str, partial]:
        given = {"label": "label"} if self.objectives is None else self.objectives
        if not isinstance(given, dict):
            raise InputError(Setting("method.objectives"), f" must hold the objectives by name, not {given!r}.")
        kept = {name: factory("objective", objective) for name, objective in given.items() if objective is not None}
        if not kept:
            raise InputError(Setting("method.objectives"), " is empty, so there is nothing to learn.")
        return kept

    def _objectives_for(self, outcome: Outcome) -> dict[str, partial]:
        """Leave out the objectives that need classes, unless just the label's loss would be left of several."""
        given = self._objectives()
        kept = {name: one for name, one in given.items() if outcome.is_discrete or not class_of(one).needs_classes}
        if len(kept) < len(given) and all(class_of(one).uses_labels for one in kept.values()):
            raise unserved(f"The objective {min(given.keys() - kept.keys())}", outcome)
        return kept

    def _recipe_values(self, kind: str) -> dict[str, Any]:
        given = (self.recipes or {}).get(kind) or {}
        for name in given:
            check_choice(f"A key of method.recipes.{kind}", name, [field.name for field in fields(Recipe)])
        return tuned_values("recipe", kind) | given

    def _recipe(self, shape: tuple[int, ...]) -> Recipe:
        own = {name: getattr(self, name) for name in ("learning_rate", "weight_decay", "max_instances")}
        given = {name: value for name, value in own.items() if value is not None}
        return Recipe(**self._recipe_values(instance_kind(shape)) | given)

    def _outcome_of(self, y: np.ndarray) -> Outcome:
        return self.context.outcome_of(y)

    def _fitted_outcome(self) -> Outcome:
        return stored_outcome(dict(self.stored_outcome_))

    def _settle(self, shape: tuple[int, ...], outcome: Outcome) -> None:
        """Set the fitted attributes that the network is built from."""
        self.instance_shape_ = tuple(shape)
        self.stored_outcome_ = {"outcome": outcome.kind, **outcome.stored()}
        self.n_classes_ = outcome.n_outputs
        self.encoder_ = self._encoder().for_shape(self.instance_shape_)
        self.recipe_ = asdict(self._recipe(shape))
        if self._is_composed():
            self.aggregator_ = self._aggregator()
            self.objectives_: dict[str, partial] = self._objectives_for(outcome)

    def _architecture(self) -> Architecture:
        return self.encoder_.architecture(self.instance_shape_, self.dropout)

    def _untrained(self, is_first: bool = False) -> BagModule:
        """Make the network. Only a training needs the encoder's pretrained weights: a fitted model has its own."""
        architecture = self._architecture()
        with DefaultWeights() as default_weights:
            module = self.module(architecture, Recipe(**self.recipe_))
        if is_first:
            architecture.load_weights(module.encoder)
        default_weights.redraw(module)
        module.outcome = self._fitted_outcome()
        module.before_training()
        return module.to(memory_format=torch.channels_last)


def _usual_batch_size(n_labels: int) -> int:
    """Few labels need every step that they can get. With more, larger steps are faster and learn as well."""
    return int(np.clip(n_labels // 12, 8, 32))


def embedded(module: BagModule, bags: Bags) -> Iterator[tuple[Tensor, Layout]]:
    """Embed every instance, several small bags or a chunk of a large one at a time."""
    for batch in WholeBags(bags, np.zeros(len(bags), dtype=int), module.device).epoch():
        with full_precision():
            z = module.embed_in_chunks(batch.labelled.x)
        yield z, batch.labelled.layout
