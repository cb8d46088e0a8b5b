"""What the user said about how to read their files: the `dataset.*` settings that the readers share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

Names = Sequence[object] | None


@dataclass(frozen=True, kw_only=True)
class Options:
    """A column is given by its name or position. docs/own-data.md explains each setting."""

    label: object = None
    id: object = None
    group: object = None
    positive: object = None
    classes: Names = None
    merge: Names = None
    drop: Names = None
    keep: Names = None
    categorical: Names = None
    numeric: Names = None
    missing: Names = None
    decimal: str | None = None
    sheet: str | None = None
    transpose: bool | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.type == Names and isinstance(value := getattr(self, field.name), str | int | float):
                object.__setattr__(self, field.name, [value])

    def adding(self, setting: str, values: Iterable[object]) -> dict[str, object]:
        """Return a list setting with more values. Given twice, a setting keeps only its last list."""
        return {setting: [*(getattr(self, setting) or []), *values]}
