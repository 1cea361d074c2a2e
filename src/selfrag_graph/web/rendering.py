"""Fill in the page's templates, which can also use those of `display`."""

from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from selfrag_graph.base.passage import document_name
from selfrag_graph.display.decisions import decisions
from selfrag_graph.events import progress_of
from selfrag_graph.web.citations import closest, prose, sources

_TEMPLATES = Environment(
    loader=ChoiceLoader([PackageLoader(__package__), PackageLoader("selfrag_graph.display")]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(closest=closest, prose=prose, sources=sources)
_TEMPLATES.globals.update(decisions=decisions, progress_of=progress_of, document_name=document_name)
_TEMPLATES.filters["percent"] = lambda share: f"{round(100 * share, 1):g}%"


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
