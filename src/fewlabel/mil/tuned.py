"""The built-in parts by name, with their values from conf/, for learners that Hydra did not make."""

from functools import partial
from pkgutil import resolve_name
from typing import Any

import yaml

from fewlabel.checks import check_choice
from fewlabel.core.conf import CONF, builtin_options, tuned_values


def tuned_part(group: str, name: str) -> Any:
    """Return what Hydra would make of conf/<group>/<name>.yaml."""
    check_choice(f"method.{group}", name, builtin_options(group))
    node = yaml.safe_load((CONF / group / f"{name}.yaml").read_text(encoding="utf-8"))
    make = partial(resolve_name(node["_target_"]), **tuned_values(group, name))
    return make if node.get("_partial_") else make()
