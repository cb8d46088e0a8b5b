"""A job's settings, cut down to those that its method uses: a spec, with a node for each of the method's parts.

A method's config says by its `role` what its `_target_` is:

- `labeler` (the default): fits rows, and its `transduction_` feeds the classifier.
- `rows`: fits rows and predicts by itself.
- `bags`: fits bags and predicts by itself.
- `classifier`: there is no target; the classifier is fitted alone.
- `by_kind`: the config holds one config under `table` and one under `bags`.
"""

from fewlabel.checks import check_choice
from fewlabel.config.nodes import RESERVED, Settings, class_of, parameters, short_names, takes_trainer
from fewlabel.core.errors import InputError
from fewlabel.methods.rows import MeanEmbedding
from fewlabel.study.fold import UNLABELLED_MODES

ROLES = ("labeler", "rows", "bags", "classifier")
SUPERVISED = {"role": "classifier", "unlabelled": "ignored"}


def method_spec(settings: Settings, kind: str) -> Settings:
    method = for_kind(settings["method"], kind)
    check_choice("A method's role", method["role"], ROLES)
    check_choice("A method's unlabelled", method["unlabelled"], UNLABELLED_MODES)
    spec = {"method": method}
    if method["role"] == "labeler" or (method["role"] == "classifier" and class_of(method) is None):
        spec["classifier"] = settings["classifier"]
    if method["role"] == "bags" and settings["prelabel"]:
        spec["prelabel"] = for_kind(settings["prelabel"], "table")
        if spec["prelabel"]["role"] not in ("labeler", "rows"):
            raise InputError("prelabel takes a table method that infers labels, such as wasserstein_t0.8 or poisson.")
        spec["method"] = method | {"unlabelled": "used"}
    embedding = class_of(settings["embedding"])
    makes_rows = method["role"] != "bags" or "prelabel" in spec
    if embedding is not MeanEmbedding and (makes_rows or hasattr(embedding, "encode_instances")):
        spec["embedding"] = settings["embedding"]
    return spec


def twin_of(settings: Settings, kind: str, name: str) -> tuple[str, Settings] | None:
    """Return the name and spec of the method that lacks only the unlabelled data, or None if it uses none."""
    spec = method_spec(settings, kind)
    if spec["method"]["unlabelled"] != "used":
        return None
    if "classifier" in spec:
        return "supervised", spec | {"method": SUPERVISED}
    twin = method_spec(settings | {"prelabel": None}, kind)
    if twin["method"]["unlabelled"] == "ignored":
        return name, twin
    return f"{name}_twin", twin | {"method": twin["method"] | {"unlabelled": "ignored"}}


def uses_setting(settings: Settings, name: str, key: str) -> bool:
    """Say whether a key of `method`, `per_method`, `classifier` or `prelabel` matters to the method of this name."""
    group, _, rest = key.partition(".")
    method = settings["method"]
    if group == "method":
        return rest.partition(".")[0] in {*method, *RESERVED["method"], *parameters(method), *short_names(method)}
    if group == "per_method":
        return rest.startswith(f"{name}.")
    if key == "prelabel":
        return for_kind(method, "bags")["role"] == "bags"
    return any(group in method_spec(settings, kind) for kind in ("table", "bags"))


def for_kind(method: Settings, kind: str) -> Settings:
    usual = {"role": "labeler", "unlabelled": method.get("unlabelled", "used")}
    return usual | (method[kind] if method.get("role") == "by_kind" else method)


def with_trainer(node: Settings, usual: Settings, trainer: Settings, asked: Settings) -> Settings:
    """Give the trainer's settings to a node that holds a network. `usual` is the node as its config file has it.

    What was `asked` of all networks wins over the config file, and what was asked of this one wins over both.
    """
    if not takes_trainer(node):
        return node
    own, given = own_trainer(usual), node.get("trainer") or {}
    just_this = {key: value for key, value in given.items() if value != own.get(key, trainer.get(key))}
    return node | {"trainer": trainer | own | asked | just_this}


def own_trainer(usual: Settings) -> Settings:
    """Return the trainer settings that a config file writes out, as opposed to those it refers to."""
    own = usual.get("trainer")
    return {key: value for key, value in own.items() if "${" not in str(value)} if isinstance(own, dict) else {}
