"""Filling in the templates of the pages."""

from typing import Any


def rendered(template: str, **values: Any) -> str:
    """Fill in a template, with all text escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("fewlabel.report")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return templates.get_template(template).render(**values)
