"""Render results, reports and graphs. Nothing is fetched, and users' text stays text."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from selfrag_graph.base.passage import document_name

__all__ = ["diagram", "render"]


def render(template: str, **values: Any) -> str:
    functions = {"split_at_quotes": split_at_quotes, "document_name": document_name}
    return str(_templates().get_template(template).render(values, **functions))


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader(__name__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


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
