"""The built-in parts by name, with their values from conf/, for learners that were made in Python."""

from typing import Any

from fewlabel.checks import check_choice
from fewlabel.core.conf import builtin_options, tuned_values
from fewlabel.parts.building import build


def tuned_part(group: str, name: str) -> Any:
    """Build the encoder, aggregator or objective that conf/<group>/<name>.yaml describes."""
    check_choice(f"method.{group}", name, builtin_options(group))
    return build(tuned_values(group, name))
