"""Where the built-in configs are."""

from pathlib import Path
from typing import Any

GROUPS = ("dataset", "method", "classifier", "embedding")

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"  # a wheel, or a checkout


def builtin_options(group: str) -> list[str]:
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def tuned_values(group: str, name: str) -> dict[str, Any]:
    """Return a built-in config's values, for an estimator that was made in Python and so was given none."""
    import yaml

    values = yaml.safe_load((CONF / group / f"{name}.yaml").read_text(encoding="utf-8"))
    return {key: value for key, value in values.items() if not key.startswith("_")}
