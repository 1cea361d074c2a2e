"""Render results, reports and graphs. Nothing is fetched, and users' text stays text."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from selfrag_graph.base.passage import document_name
from selfrag_graph.display.decisions import brief

__all__ = ["account", "diagram", "render"]


def render(template: str, **values: Any) -> str:
    return str(templates().get_template(template).render(values))


def account(result: Any) -> list[str]:
    """Say in plain words how the question was read, what was found, and why it ended as it did."""
    parts = templates().get_template("account.txt").module
    told = (part(result) for part in (parts.reading, parts.finding, parts.ending))
    return [" ".join(paragraph.split()) for paragraph in told if paragraph.strip()]


@cache
def templates() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

    environment = Environment(
        loader=PackageLoader(__name__),
        autoescape=select_autoescape(disabled_extensions=["txt"], default=True),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update({f.__name__: f for f in (account, document_name, split_at_quotes)})
    environment.filters["brief"] = brief
    return environment


def diagram(graph: Any, next: tuple[str, ...] = ()) -> str:
    """Draw the graph as SVG, and highlight the nodes named in `next`."""
    drawn = graph.get_graph()
    nodes = [node for node in drawn.nodes if not node.startswith("__")]
    edges = [edge for edge in drawn.edges if edge.source in nodes and edge.target in nodes]
    return render("diagram.svg", nodes=nodes, edges=edges, next=next)


def split_at_quotes(passage: Any, citations: list[Any]) -> Iterator[tuple[str, int | None]]:
    """Cut a passage into pieces for highlighting. A quoted piece has its citation's number."""
    done = 0
    for number, citation in sorted(enumerate(citations, 1), key=lambda pair: pair[1].start):
        start, end = citation.start - passage.start, citation.end - passage.start
        here = citation.id == passage.id and passage.text[max(start, 0) : end] == citation.quote
        if here and start >= 0:
            yield passage.text[done:start], None
            yield passage.text[max(done, start) : end], number
            done = max(done, end)
    yield passage.text[done:], None
