"""`embedding=pretrained`: the vectors that frozen networks give for images, texts, or the patches of bags."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.preprocessing import normalize

from fewlabel.checks import check_choice, check_number
from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest, text_digest
from fewlabel.core.messages import Phrase, Setting, Settings
from fewlabel.data.examples import Bags, Examples, Table
from fewlabel.encoders.base import HALVES, Encoder, Items
from fewlabel.encoders.hub import files_digest, model_folder
from fewlabel.encoders.images import ImageEncoder
from fewlabel.encoders.texts import TextEncoder, own_prompt
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.kinds import OUTCOMES
from fewlabel.parts.base import FrozenEmbedding, StoredPart
from fewlabel.parts.context import ACCELERATORS

PREPROCESSING = ("interpolation", "crop_pct", "crop_mode", "mean", "std")
STRETCHED = {"interpolation": "bilinear", "crop_pct": 1.0, "crop_mode": "squash"}  # as version 1 scaled every patch


@dataclass(eq=False, repr=False)
class PretrainedEmbedding(FrozenEmbedding):
    """Nothing is learned, so a case's vectors are computed once, and a cache serves every fold and command.

    Parameters
    ----------
    model : str
        A model of timm or of sentence-transformers on huggingface.co, or a folder that holds one. Several are joined
        by "+", and their vectors stand side by side.
    size : int or None
        The side that images are scaled to. None is the model's own, but `small_side` for patches no larger than that,
        and 224 for whole images if the model's own is over 384.
    small_side : int
    accelerator : str
        As the trainer's.
    arguments : dict or None
        Of a timm model's constructor. A layer is given by its name in `timm.layers` or `torch.nn`.
    precision : {32, "16-mixed", "bf16-mixed"} or None
        None is 16-mixed on a GPU, and 32 on a CPU.
    preprocessing : dict or None
        Replaces parts of a timm model's own, such as `{"crop_mode": "squash"}`.
    prompt : str or None
        What is put before each text. None is the model's own.

    Attributes
    ----------
    files_digest_ : str
        Of the model's files as `fit` found them. Other files are refused.
    state_digest_ : str or None
        In its place in a model of format 2: the digest of the loaded weights.
    """

    outcomes = tuple(OUTCOMES)

    model: str = "timm/resnet18.a1_in1k"
    size: int | None = None
    small_side: int = 64
    accelerator: str | None = "auto"
    arguments: dict[str, Any] | None = None
    precision: str | int | None = None
    preprocessing: dict[str, Any] | None = None
    prompt: str | None = None

    @classmethod
    def migrate(cls, stored: StoredPart) -> None:
        """Keep the preprocessing of older models, which was the same for every network."""
        stored.settings.setdefault("preprocessing", STRETCHED)
        stored.settings.setdefault("prompt", None)
        stored.rename("weights_digest_", "state_digest_")

    def check(self) -> None:
        """Check the settings, without loading the network."""
        check_number("embedding.size", self.size, 8, whole=True, optional=True)
        check_number("embedding.small_side", self.small_side, 8, whole=True)
        check_choice("trainer.accelerator", self.accelerator or "auto", ACCELERATORS)
        check_choice("embedding.precision", str(self.precision or 32), ("32", *HALVES))
        for name, example in (("arguments", {"init_values": 1e-5}), ("preprocessing", {"crop_mode": "squash"})):
            if not isinstance(getattr(self, name) or {}, dict):
                settings = Settings({f"embedding.{name}.{key}": value for key, value in example.items()})
                raise InputError(Setting(f"embedding.{name}"), " holds values by name, as in: ", settings)
        for key in self.preprocessing or ():
            check_choice("A key of embedding.preprocessing", key, PREPROCESSING)
        if not isinstance(self.model, str) or not self.model:
            raise InputError(Setting("embedding.model"), " takes the name of a model, or its folder.")

    def check_data(self, examples: Examples, outcome: Outcome) -> None:
        """Encode one case, so that a network that cannot is refused before any training."""
        if not (examples.texts if isinstance(examples, Table) else examples.are_images):
            raise InputError(
                Settings({"embedding": "pretrained"}),
                " takes images or text. For features, use ",
                Settings({"embedding": "mean"}),
                Phrase(" or vae.", " or 'vae'."),
            )
        smallest = 0 if isinstance(examples, Table) else examples.sizes.argmin()
        self.transform(examples.take(np.array([smallest])))

    def weights_digest(self) -> str:
        """Return the digest of the models' files. A model from the Hub is downloaded if it has not been."""
        return digest([files_digest(model_folder(name)) for name in self._models()])

    def resolved_settings(self) -> dict[str, Any]:
        """Return the settings with the prompt, which may follow from the model's name."""
        prompts = set(map(self._prompt, self._models()))
        return super().resolved_settings() | ({"prompt": prompts.pop()} if len(prompts) == 1 else {})

    def prepare(self, examples: Examples, outcome: Outcome) -> None:
        """Encode all the cases, and for texts the names of the classes, so that no fit loads a network."""
        for encoder, items in self._work(examples):
            encoder.prepare(items)
            if isinstance(examples, Table):
                encoder.prepare(_text_items(_as_words(outcome.stratum_names)))

    def fit(self, examples: Examples, y: None = None) -> Self:
        """Remember which weights were found. Nothing is learned from the examples."""
        self.files_digest_ = self.weights_digest()
        return self

    def transform(self, examples: Examples) -> np.ndarray:
        """Return a row for each case: the mean of a bag's features, or the vectors of an image or of a row's texts.

        Each vector of an image or a text has length 1. That of an empty text is all NaN.
        """
        if examples.content == "bags":
            return np.stack([bag.mean(axis=0, dtype=np.float64) for bag in self.encode_instances(examples)])
        self._check_weights()
        blocks = []
        for encoder, items in self._work(examples):
            blocks.append(normalize(np.concatenate(encoder.vectors(items)), copy=False))
            blocks[-1][items.sizes == 0] = np.nan
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def name_vectors(self, table: Table, names: Sequence[str]) -> np.ndarray:
        """Return the row that a case would have if each of its texts were a name."""
        frame = table.frame[list(table.texts)].iloc[[0] * len(names)].reset_index(drop=True)
        return self.transform(Table(frame.assign(**dict.fromkeys(table.texts, _as_words(names))), table.texts))

    def encode_instances(self, examples: Examples) -> Bags:
        """Return the cases as bags of features. An image or a row's texts are a bag of one."""
        if isinstance(examples, Table) or examples.are_whole_images:
            return Bags.from_packed(np.nan_to_num(self.transform(examples)), np.ones(len(examples), dtype=int))
        self._check_weights()
        source = _Features(list(self._work(examples)))
        positions, shape = np.arange(len(examples)), source[0].shape[1:]
        return replace(examples, source=source, positions=positions, instance_shape=shape, source_digest=None)

    def _models(self) -> list[str]:
        return [self.model] if Path(self.model).is_dir() else self.model.split("+")

    def _prompt(self, model: str) -> str:
        return own_prompt(model, model_folder(model)) if self.prompt is None else str(self.prompt)

    def _image_encoder(self, model: str) -> ImageEncoder:
        of_images = self.size, self.small_side, self.arguments or {}, self.preprocessing or {}
        return ImageEncoder(model, self.accelerator or "auto", self.precision, *of_images)

    def _work(self, examples: Examples) -> Iterator[tuple[Encoder, Items]]:
        """Yield each encoder with the items that it gets: the images, or each column of text in turn."""
        for model in self._models():
            if isinstance(examples, Bags):
                yield self._image_encoder(model), _image_items(examples)
            else:
                encoder = TextEncoder(model, self.accelerator or "auto", self.precision, self._prompt(model))
                for name in examples.texts:
                    yield encoder, _text_items(examples.frame[name].fillna("").tolist())

    def _check_weights(self) -> None:
        of_files = getattr(self, "files_digest_", None)
        then = of_files or getattr(self, "state_digest_", None)
        if then is None:
            return
        now = self.weights_digest() if of_files else self._image_encoder(self.model).state_digest()
        if now != then:
            raise InputError(
                "The weights of ",
                Settings({"embedding.model": self.model}),
                f" have changed since this model was fitted (their digest was {then}, and is {now}). Put the earlier "
                "weights back, or fit again.",
            )


@dataclass(frozen=True)
class _Features(Sequence[np.ndarray]):
    """Each bag's features, which are read when they are asked for, since a cohort's may not fit in memory."""

    work: list[tuple[Encoder, Items]]

    def __len__(self) -> int:
        return len(self.work[0][1].keys)

    def __getitem__(self, position: Any) -> Any:
        return np.hstack([encoder.vectors(items.only(position))[0] for encoder, items in self.work])


def _image_items(bags: Bags) -> Items:
    if bags.are_whole_images and hasattr(bags.source, "picture"):
        picture = bags.source.picture
        return Items(bags.digests(), lambda at: partial(picture, int(bags.positions[at])), bags.sizes)
    return Items(bags.digests(), bags.__getitem__, bags.sizes)


def _text_items(texts: list[str]) -> Items:
    return Items(list(map(text_digest, texts)), texts.__getitem__, np.array(list(map(len, texts))))


def _as_words(names: Sequence[str]) -> list[str]:
    return [name.replace("_", " ") for name in names]
