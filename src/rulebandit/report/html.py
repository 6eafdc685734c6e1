"""Self-contained HTML pages. Every value is escaped, so users' text stays text."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from rulebandit import __version__
from rulebandit.rules.conditions import shown
from rulebandit.rules.printing import figures_of, percent


def render(template: str, **values: Any) -> str:
    """Fill in one of `templates/`. A page extends base.html and imports macros from parts.html."""
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("rulebandit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(version=__version__, figures_of=figures_of)
    environment.filters.update(shown=shown, percent=percent)
    return environment
