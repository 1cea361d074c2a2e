"""Reorder what a search found, by fusing its order with the shipped reranker's."""

import math

from selfrag_graph.corpus.excerpts import Found
from selfrag_graph.corpus.store.base import fused
from selfrag_graph.models import reranker
from selfrag_graph.text.language import is_english
from selfrag_graph.text.markup import readable

DEPTH = 20
VERSION = "critic 1"
"""Change this with the reranker's weights or the fusion: a certificate names it."""

# In tokens. Reading whole chunks takes about twice as long, and ranks about as well.
_QUESTION, _HEADING, _WINDOW, _STEP = 128, 24, 64, 16
# So small that the first of either order stays near the top, whatever the other makes of it.
_FUSION_OFFSET = 3


def reranked(query: str, found: list[Found]) -> list[Found]:
    """Rerank the first `DEPTH`, unless meaning and keywords agree on the best.

    The reranker reads only English, so other text keeps its place.
    """
    if not found or math.isclose(found[0].score, 1) or not is_english(query):
        return found
    texts = [readable(each.chunk.header + each.chunk.text) for each in found[:DEPTH]]
    places = [at for at, text in enumerate(texts) if is_english(text)]
    if len(places) <= max(1, len(texts) / 2):
        return found
    odds = _odds(query, [(readable(found[at].heading), texts[at]) for at in places])
    best_first = [at for _, at in sorted(zip(odds, places, strict=True), key=lambda o: -o[0])]
    moved, searched = dict(zip(places, best_first, strict=True)), list(range(len(found)))
    scores = fused([searched, [moved.get(at, at) for at in searched]], _FUSION_OFFSET)
    return [found[at]._replace(score=score) for at, score in scores.items()]


def _odds(query: str, passages: list[tuple[str, str]]) -> list[float]:
    """Have the reranker read each heading, and the window with most of the query's rare words."""
    *asked, end = reranker.tokenizer().encode(query.strip().rstrip("?")).ids
    texts = [reranker.tokens(text) for _, text in passages]
    counts = {token: sum(token in text for text in texts) for token in asked[:_QUESTION]}
    rarity = {token: math.log((len(texts) + 1) / (count + 0.5)) for token, count in counts.items()}
    odds = []
    for (heading, _), text in zip(passages, texts, strict=True):
        starts = range(0, max(len(text) - _WINDOW, 0) + _STEP, _STEP)
        windows = (text[start : start + _WINDOW] for start in starts)
        best = max(windows, key=lambda window: sum(map(rarity.__getitem__, rarity.keys() & window)))
        above = reranker.tokens(f"{heading}.")[-_HEADING:] if heading else []
        odds.append(reranker.run([*asked[:_QUESTION], end], [*above, *best, end])[0])
    return odds
