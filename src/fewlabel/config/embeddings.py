"""Which embedding a job uses. Images and text need none named: they get a pretrained encoder that suits them."""

from dataclasses import replace

from fewlabel.config.choices import Choice
from fewlabel.config.job import ENCODER_KEYS, PRETRAINED, Job
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Settings
from fewlabel.data.dataset import Source
from fewlabel.parts.base import FrozenEmbedding

MEAN = "mean"
TEXTS = ("text", "other_languages")


def embedding_choice(job: Job, kind: str, makes_rows: bool = True) -> Choice:
    """Return the embedding for data of this content. A method that `makes_rows` of images cannot take their pixels."""
    choice = job.choice("embedding")
    is_named = "embedding" in job.given or "embedding" in job.objects.estimators
    is_open = not is_named and (choice.name == MEAN or bool(job.given.keys() & ENCODER_KEYS))
    needs_encoder = kind in TEXTS or (kind == "images" and makes_rows)
    if is_open and kind == "images" and not makes_rows:
        return _untouched(job, MEAN)
    if is_open and needs_encoder and choice.name == MEAN:
        choice = _untouched(job, PRETRAINED)
        choice = choice.with_values({"accelerator": job.settings["trainer"]["accelerator"]})
    if kind in TEXTS and not (isinstance(choice.target, type) and issubclass(choice.target, FrozenEmbedding)):
        raise InputError("Leave out ", Settings({"embedding": choice.name}), ": free text needs a pretrained encoder.")
    if "default_for" not in choice.node:
        return choice
    return replace(_with_default_model(choice, kind), is_default=needs_encoder and choice.name == PRETRAINED)


def encoder_for_picking(job: Job, source: Source) -> FrozenEmbedding | None:
    """Return the encoder by whose vectors images or texts are picked for labelling, whichever method then learns."""
    if source.content not in ("images", *TEXTS):
        return None
    embedding = embedding_choice(job, source.content).build()
    if not isinstance(embedding, FrozenEmbedding):
        return None
    embedding.check()
    return embedding


def _untouched(job: Job, name: str) -> Choice:
    usual = job.files.defaults("embedding", name)
    return Choice(name, usual, usual)


def _with_default_model(choice: Choice, kind: str) -> Choice:
    """Fill in the model for such data, and the settings that go with it, unless the user has chosen another."""
    node, usual = ({key: one[key] for key in one if key != "default_for"} for one in (choice.node, choice.usual))
    defaults = choice.node["default_for"].get(kind, choice.node["default_for"]["bags"])
    if node["model"] in (None, defaults["model"]):
        node |= {key: value for key, value in defaults.items() if node[key] is None}
        usual |= defaults
    return replace(choice, node=node, usual=usual)
