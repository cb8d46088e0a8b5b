"""Which of a job's choices its method uses. Those are its spec: a choice for each part, by group.

A method's config says by its `role` what its `_target_` is:

- `labeler` (the default): fits rows, and its `transduction_` feeds the classifier.
- `rows`: fits rows and predicts by itself.
- `bags`: fits bags and predicts by itself.
- `classifier`: there is no target; the classifier is fitted alone.
- `by_kind`: the config holds one config under `table`, one under `bags`, and perhaps one under `embeddings`, for
  images and text. For a number or survival, `scores` and `bag_scores` take their places.
"""

from dataclasses import replace

from fewlabel.checks import check_choice
from fewlabel.config.choices import Choice
from fewlabel.config.embeddings import embedding_choice
from fewlabel.config.job import Job
from fewlabel.config.nodes import USE_KEYS, parameters, short_names
from fewlabel.config.precedence import with_trainer
from fewlabel.core.errors import InputError
from fewlabel.methods.rows import MeanEmbedding
from fewlabel.outcomes.base import Outcome
from fewlabel.study.fold import UNLABELLED_MODES

Spec = dict[str, Choice]

ROLES = ("labeler", "rows", "bags", "classifier")
_CLASSIFIER_ALONE = {"role": "classifier", "unlabelled": "ignored"}
SUPERVISED = Choice("supervised", _CLASSIFIER_ALONE, _CLASSIFIER_ALONE)  # the twin of every labeller


def method_spec(
    job: Job, kind: str, outcome: Outcome | None = None, with_prelabel: bool = True, has_pixels: bool = True
) -> Spec:
    """Return the parts of the job's method for data of this content, as `Source.content` gives it."""
    method = job.choice("method", kind, outcome)
    if not has_pixels and "method" not in job.objects.estimators:  # so that PyTorch need not be imported
        unused = dict.fromkeys(getattr(method.target, "for_pixels", ()))
        method = replace(method, node=method.node | unused, usual=method.usual | unused)
    role = method.node["role"]
    check_choice("A method's role", role, ROLES)
    check_choice("A method's unlabelled", method.node["unlabelled"], UNLABELLED_MODES)
    spec = {"method": method}
    if role == "labeler" or (role == "classifier" and method.target is None):
        spec["classifier"] = job.choice("classifier", kind, outcome)
    if role == "bags" and with_prelabel and job.has_prelabel:
        spec["prelabel"] = job.choice("prelabel")
        if spec["prelabel"].node["role"] not in ("labeler", "rows"):
            raise InputError("prelabel takes a table method that infers labels, such as wasserstein_t0.8 or poisson.")
        spec["method"] = method.with_values({"unlabelled": "used"})
    makes_rows = role != "bags" or "prelabel" in spec
    embedding = embedding_choice(job, kind, makes_rows)
    if embedding.target is not MeanEmbedding and (makes_rows or hasattr(embedding.target, "encode_instances")):
        spec["embedding"] = embedding
    return {group: with_trainer(job, group, choice) for group, choice in spec.items()}


def twin_spec(job: Job, kind: str, outcome: Outcome, spec: Spec, has_pixels: bool) -> tuple[str, Spec] | None:
    """Return the name and spec of the method that lacks only the unlabelled data, or None if `spec` uses none."""
    if spec["method"].node["unlabelled"] != "used":
        return None
    if "classifier" in spec:
        return SUPERVISED.name, spec | {"method": SUPERVISED}
    twin = method_spec(job, kind, outcome, with_prelabel=False, has_pixels=has_pixels) if "prelabel" in spec else spec
    method = twin["method"]
    if method.node["unlabelled"] == "ignored":
        return method.name, twin
    return f"{method.name}_twin", twin | {"method": method.with_values({"unlabelled": "ignored"})}


def validation_share(job: Job, spec: Spec) -> float:
    """Return the share of the labels that this method holds out. One that trains no network on them keeps all."""
    has_network = any(spec[group].takes_trainer for group in ("method", "classifier") if group in spec)
    return job.settings["protocol"]["validation"] if has_network else 0.0


def uses_setting(job: Job, key: str) -> bool:
    """Tell whether a key of `method`, `per_method`, `classifier` or `prelabel` matters to the job's method."""
    group, _, rest = key.partition(".")
    method = job.settings["method"]
    if group == "method":
        return rest.partition(".")[0] in {*method, *USE_KEYS, *parameters(method), *short_names(method)}
    if group == "per_method":
        return rest.startswith(f"{job.names['method']}.")
    if key == "prelabel":
        return job.choice("method", "bags").node["role"] == "bags"
    return any(group in method_spec(job, kind) for kind in ("table", "bags"))


def idle_trainer_notes(jobs: list[Job]) -> list[str]:
    """Name the learners of bags that changed trainer settings cannot reach, since their rivals do follow them."""
    changed = [job for job in jobs if job.settings["trainer"] != job.files.defaults()["trainer"]]
    learners = (job.choice("method", "bags") for job in changed)
    idle = dict.fromkeys(one.name for one in learners if one.node["role"] == "bags" and not one.takes_trainer)
    return [f"{name} takes no argument named trainer, so the trainer's settings do not apply to it." for name in idle]
