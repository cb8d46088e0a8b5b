"""What the commands that apply a saved model share."""

import argparse
import sys
from typing import Any

from fewlabel.calibration.base import Rule
from fewlabel.calibration.decisions import Shares
from fewlabel.core.errors import InputError
from fewlabel.models.loading import load_model
from fewlabel.models.model import Model


def model_of(arguments: argparse.Namespace) -> Model:
    """Load the model. The modules in `--config-dir` are trusted, as are those that `--trust` names."""
    own = []
    if arguments.config_dir:
        sys.path.append(str(arguments.config_dir.resolve()))
        own = [path.stem for path in arguments.config_dir.iterdir() if path.suffix == ".py" or any(path.glob("*.py"))]
    return load_model(arguments.model, trusted=[*own, *arguments.trust])


def reading_of(arguments: argparse.Namespace, *more: str) -> dict[str, Any]:
    """Return the options that say how to read the cases, and `more` of them, by name."""
    return {name: getattr(arguments, name) for name in ("accept", "decimal", "sheet", "clinical", *more)}


def rule_of(arguments: argparse.Namespace, model: Model) -> Rule:
    """Return how the model predicts, given `--prevalence`, `--sensitivity` and `--times`."""
    shares = _shares("--prevalence", arguments.prevalence), _shares("--sensitivity", arguments.sensitivity)
    times = [time for word in arguments.times for time in word.strip("[]").split(",") if time]
    return model.rule(*shares, times or None)


def _shares(option: str, words: list[str]) -> Shares:
    """
    >>> _shares("--prevalence", ["5%"]), _shares("--prevalence", ["a=b=0.1", "c=0.2"])
    (0.05, {'a=b': 0.1, 'c': 0.2})
    """
    shares = {}
    for name, _, text in (word.rpartition("=") for word in words):
        try:
            shares[name] = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            raise InputError(f"{option} takes a share, as in 0.05, 5% or CLASS=0.05, and not {text!r}.") from None
    return shares[""] if list(shares) == [""] else shares or None
