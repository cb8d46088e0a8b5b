"""Where the built-in configs are."""

from pathlib import Path
from typing import Any

GROUPS = ("dataset", "method", "classifier", "embedding")

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"  # a wheel, or a checkout


def builtin_options(group: str) -> list[str]:
    """Return the names of a group's built-in configs."""
    return sorted(path.stem for path in (CONF / group).glob("*.yaml"))


def tuned_values(group: str, name: str) -> dict[str, Any]:
    """Return one built-in config file as it is written, without following its `defaults`."""
    import yaml

    return yaml.safe_load((CONF / group / f"{name}.yaml").read_text(encoding="utf-8"))
