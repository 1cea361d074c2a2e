"""Reorder what a search found, by fusing its order with the shipped critic's."""

from selfrag_graph.corpus.excerpts import Found
from selfrag_graph.corpus.store.base import fused
from selfrag_graph.models import critic
from selfrag_graph.text.language import is_english
from selfrag_graph.text.markup import readable

DEPTH = 25
VERSION = "critic 1"
"""Change this with the critic's weights or the fusion: a certificate names it."""


def reranked(query: str, found: list[Found]) -> list[Found]:
    """Rerank the first `DEPTH`. The critic reads only English, so other text keeps its place."""
    texts = [readable(each.chunk.header + each.chunk.text) for each in found[:DEPTH]]
    places = [at for at, text in enumerate(texts) if is_english(text)]
    if not is_english(query) or len(places) <= max(1, len(texts) / 2):
        return found
    odds = {at: critic.score(query, readable(found[at].heading), texts[at]) for at in places}
    moved = dict(zip(places, sorted(places, key=lambda at: -odds[at]), strict=True))
    searched = list(range(len(found)))
    scores = fused([searched, [moved.get(at, at) for at in searched]])
    return [found[at]._replace(score=score) for at, score in scores.items()]
