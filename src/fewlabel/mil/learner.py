"""The one multiple-instance learner: an encoder, an aggregator and objectives, trained together."""

import inspect
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import clone
from torch import Tensor

from fewlabel.checks import check_choice, check_number
from fewlabel.core.conf import tuned_values
from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest
from fewlabel.data.examples import Bags
from fewlabel.methods.base import Prediction
from fewlabel.mil.aggregators import Attention
from fewlabel.mil.batches import BagBatches, BagReader
from fewlabel.mil.composed import ComposedModule
from fewlabel.mil.encoders import Encoder, Layers, as_encoder
from fewlabel.mil.module import BagModule, Recipe
from fewlabel.mil.networks import CHUNK_VALUES, KINDS, Architecture, instance_kind
from fewlabel.mil.objectives.label import LabelLoss
from fewlabel.mil.packing import Layout
from fewlabel.mil.parts import Blueprint, Preparation, Stage
from fewlabel.mil.stacked import FillerBags, stack_size
from fewlabel.mil.tuned import tuned_part
from fewlabel.nn.devices import accelerator_of, full_precision, inference_device
from fewlabel.nn.stacking import Member, allows_stacking
from fewlabel.nn.training import make_trainer, restore, train, weights_of
from fewlabel.outcomes.base import UNLABELED
from fewlabel.parts.base import Part
from fewlabel.parts.context import FitContext


@dataclass(eq=False, repr=False, kw_only=True)
class BagLearner(Part):
    """A scikit-learn-style estimator on bags. With no arguments it is AD-MIL.

    A subclass may instead override `module` to give a whole network, and then has no aggregator or objectives.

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
    trainer : dict or None
        Arguments of Lightning's Trainer.
    random_state : int

    Attributes
    ----------
    instance_shape_, n_classes_ : tuple, int
    encoder_, aggregator_, objectives_, recipe_
        The parts as they were settled for these instances. Prediction reads nothing from conf/.
    weights_ : dict of arrays
    history_ : dict of lists
        The loss and its terms, a value an epoch.
    found_signal_ : bool
        False if an objective did not find in the labels what it looks for.
    notes_ : list of str
    """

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
    trainer: dict[str, Any] | None = None
    random_state: int = 0

    def module(self, architecture: Architecture, recipe: Recipe) -> BagModule:
        """Make the untrained network."""
        blueprint = Blueprint(architecture.width, self.n_classes_, architecture, recipe)
        return ComposedModule(blueprint, self.augment, self.aggregator_, self.objectives_)

    def unlabelled_per_step(self) -> int:
        """Return how many unlabelled bags a step draws: the most that an objective asks for."""
        asked = [0]
        for objective in self._objectives().values() if self._is_composed() else ():
            if setting := inspect.signature(objective).parameters.get("unlabelled_batch_size"):
                check_number("method.unlabelled_batch_size", setting.default, 1, whole=True)
                asked.append(setting.default)
        return max(asked)

    def resolved_settings(self) -> dict[str, Any]:
        filled = {"encoder": self._encoder(), "recipes": {kind: self._recipe_values(kind) for kind in KINDS}}
        if self._is_composed():
            filled |= {"aggregator": self._aggregator(), "objectives": self._objectives()}
        return {name: filled.get(name, value) for name, value in super().resolved_settings().items()}

    def check(self) -> None:
        """Check the learner's own settings. Its parts check theirs when they are made, in `check_shape` and `fit`."""
        self._encoder()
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

    def check_shape(self, shape: tuple[int, ...], n_classes: int) -> None:
        """Raise an InputError if the settings do not suit such instances."""
        trial = clone(self)
        trial._settle(shape, n_classes)
        with torch.random.fork_rng([]):
            module = trial._untrained()
            if isinstance(module, ComposedModule):
                module.check_output(n_classes)

    def network_accelerator(self) -> str:
        return accelerator_of(self.trainer)

    def stack_size(self, bags: Bags, n_labels: int, on_gpu: bool) -> int:
        """Only the built-in layers, attention and label's loss are known to ignore the bags that pad a batch."""
        if type(self) is not BagLearner or bags.are_images or not allows_stacking(self.trainer):
            return 1
        settled = clone(self)
        settled._settle(bags.instance_shape, 2)
        parts = list(map(_class_of, [settled.aggregator_, *settled.objectives_.values()]))
        if parts != [Attention, LabelLoss] or type(settled.encoder_) is not Layers:
            return 1
        if settled.recipe_["augmentation"] != "noise":
            return 1
        return stack_size(bags, self._bags_a_step(n_labels), settled.recipe_["max_instances"], on_gpu)

    def fit(self, bags: Bags, y: np.ndarray, inferred: np.ndarray | None = None) -> Self:
        """Fit on bags, of which `inferred` marks those whose label came from another method."""
        self.check()
        self._settle(bags.instance_shape, int(y.max()) + 1)
        recipe = Recipe(**self.recipe_)
        marks = np.zeros(len(y), dtype=bool) if inferred is None else inferred
        batch_size = self._bags_a_step(int(np.count_nonzero((y != UNLABELED) & ~marks)))

        def make_module() -> BagModule:
            module = self._untrained()
            module.inputs.calibrate(bags)
            given = np.where(marks, UNLABELED, y)
            for name, objective in module.objectives.items() if isinstance(module, ComposedModule) else ():
                run = partial(self._run_stage, self.objectives_[name], bags.are_images)
                objective.prepare(module, Preparation(bags, given, self.random_state, run))
            return module

        def make_batches(device: torch.device) -> BagBatches:
            reader = BagReader(bags, device, recipe.max_instances, recipe.instance_drop if self.augment else 0.0)
            return BagBatches(reader, y.astype(np.int64), marks, batch_size, self.unlabelled_per_step())

        training = make_module, make_batches, self.trainer, self.random_state, self.context
        if self.context.seat:
            shape = bags.instance_shape, self.n_classes_, -(-np.count_nonzero(y != UNLABELED) // batch_size)
            module = self.context.seat.result_of(Member(*training, FillerBags(), shape))
        else:
            module = train(*training, mixed=bags.are_images)
        if isinstance(module, ComposedModule):
            self._conclude(module, had_unlabelled=bool((y == UNLABELED).any()))
        self.weights_, self.history_ = weights_of(module), module.history
        return self

    def network(self) -> Any:
        """Return the trained module, ready to predict."""
        return restore(self._untrained, self.weights_, inference_device(self.trainer, self.context.gpu))

    def infer(self, bags: Bags) -> Prediction:
        module, probabilities, attention = self.network(), [], []
        with torch.inference_mode():
            for z, layout in embedded(module, bags):
                logits, weights = module.classify(z, layout)
                probabilities.append(logits.double().softmax(dim=1).cpu().numpy())
                attention += np.split(weights.cpu().numpy(), layout.sizes.cumsum(0).tolist()[:-1])
        return Prediction(np.concatenate(probabilities), attention)

    def reconstruct(self, instances: np.ndarray) -> np.ndarray | None:
        """Return uint8 images as the decoder redraws them, or None if no objective has a decoder."""
        module = self.network()
        with torch.inference_mode():
            redrawn = module.redraw(torch.tensor(instances).to(module.device))
            return None if redrawn is None else (255 * redrawn.clamp(0, 1)).round().byte().cpu().numpy()

    def _bags_a_step(self, n_labels: int) -> int:
        """Few labels need every step that they can get. With more, larger steps are faster and learn as well."""
        return self.batch_size or int(np.clip(n_labels // 12, 8, 32))

    def _run_stage(self, objective: partial, mixed: bool, stage: Stage) -> None:
        def trained(context: FitContext) -> dict[str, np.ndarray]:
            return weights_of(train(lambda: stage, stage.batches, self.trainer, self.random_state, context, mixed))

        if (cache := self.context.stages) is None:
            trained(replace(self.context, checkpoints=None))
            return
        as_used = partial(objective, **dict.fromkeys(stage.unused_settings))
        inputs = [self.recipe_["augmentation"], self.recipe_["max_deviations"], self.augment]
        rates = [stage.learning_rate, stage.weight_decay]
        settings = [as_used, self.encoder_, self.dropout, inputs, rates, self.trainer]
        start = digest(stage.data_digest, self.random_state, *weights_of(stage).values())
        weights = cache.once(settings, start, self.context, trained)
        stage.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})

    def _is_composed(self) -> bool:
        return type(self).module is BagLearner.module

    def _encoder(self) -> Encoder:
        encoder = as_encoder("by_shape" if self.encoder is None else self.encoder)
        if not isinstance(encoder, Encoder):
            raise InputError(f"method.encoder must be a name or a fewlabel.mil.encoders.Encoder, not {encoder!r}.")
        return encoder

    def _aggregator(self) -> partial | None:
        return _factory("aggregator", "attention" if self.aggregator is None else self.aggregator)

    def _objectives(self) -> dict[str, partial]:
        given = {"label": "label"} if self.objectives is None else self.objectives
        if not isinstance(given, dict):
            raise InputError(f"method.objectives must hold the objectives by name, not {given!r}.")
        kept = {name: _factory("objective", objective) for name, objective in given.items() if objective is not None}
        if not kept:
            raise InputError("method.objectives is empty, so there is nothing to learn.")
        return kept

    def _recipe_values(self, kind: str) -> dict[str, Any]:
        given = (self.recipes or {}).get(kind) or {}
        for name in given:
            check_choice(f"A key of method.recipes.{kind}", name, [field.name for field in fields(Recipe)])
        return tuned_values("recipe", kind) | given

    def _settle(self, shape: tuple[int, ...], n_classes: int) -> None:
        """Fix everything that the network is built from."""
        self.instance_shape_, self.n_classes_ = tuple(shape), n_classes
        self.encoder_ = self._encoder().for_shape(self.instance_shape_)
        own = {name: getattr(self, name) for name in ("learning_rate", "weight_decay", "max_instances")}
        given = {name: value for name, value in own.items() if value is not None}
        self.recipe_ = asdict(Recipe(**self._recipe_values(instance_kind(shape)) | given))
        if self._is_composed():
            self.aggregator_, self.objectives_ = self._aggregator(), self._objectives()

    def _untrained(self) -> BagModule:
        module = self.module(self.encoder_.architecture(self.instance_shape_, self.dropout), Recipe(**self.recipe_))
        module.initialise()
        return module.to(memory_format=torch.channels_last)

    def _conclude(self, module: ComposedModule, had_unlabelled: bool) -> None:
        objectives = module.objectives.values()
        for objective in objectives:
            objective.after_training(module)
        self.found_signal_ = all(objective.found_signal(module.history) for objective in objectives)
        self.notes_ = [note for objective in objectives for note in objective.notes(module.history, had_unlabelled)]
        if self.aggregator_ is not None:
            self.aggregator_ = partial(self.aggregator_, **getattr(module.aggregator, "chosen", {}))


def _factory(group: str, given: Any) -> partial:
    if isinstance(given, str):
        return tuned_part(group, given)
    if not isinstance(given, type | partial):
        raise InputError(
            f"An {group} is given as a name, a class or a functools.partial of one (in a config, with "
            f"_partial_: true), not as {type(given).__name__}."
        )
    return partial(given)


def _class_of(factory: Any) -> Any:
    return _class_of(factory.func) if isinstance(factory, partial) else factory


def embedded(module: BagModule, bags: Bags) -> Iterator[tuple[Tensor, Layout]]:
    """Embed every instance, several small bags or a chunk of a large one at a time."""
    chunk = max(1, CHUNK_VALUES // int(np.prod(bags.instance_shape)))
    for positions in bags.blocks(chunk):
        stored = torch.from_numpy(np.concatenate(list(bags.take(positions))))
        with full_precision():
            z = torch.cat([module.embed(part.to(module.device)) for part in stored.split(chunk)])
        yield z, Layout.of(torch.from_numpy(bags.sizes[positions]), module.device)
