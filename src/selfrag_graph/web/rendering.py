"""Fill in the page's templates, which can also use those of `display`."""

from typing import Any

from jinja2 import ChoiceLoader, PackageLoader

from selfrag_graph.display import templates
from selfrag_graph.display.decisions import decisions
from selfrag_graph.events import progress_of
from selfrag_graph.web.citations import closest, prose, rendered, sources

_TEMPLATES = templates().overlay(
    loader=ChoiceLoader([PackageLoader(__package__), templates().loader])
)
_TEMPLATES.globals.update(closest=closest, prose=prose, rendered=rendered, sources=sources)
_TEMPLATES.globals.update(decisions=decisions, progress_of=progress_of)
_TEMPLATES.filters["percent"] = lambda share: f"{round(100 * share, 1):g}%"


def render(template: str, **values: Any) -> str:
    return str(_TEMPLATES.get_template(template).render(values))
