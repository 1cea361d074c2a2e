"""The English models refuse other languages, in which they would be confident and wrong."""

import logging
from functools import cache

from selfrag_graph.roles import Cost, Draft, JudgeName, Request, Verdict
from selfrag_graph.text.language import ONLY_ENGLISH, is_english

logger = logging.getLogger(__name__)

_SAFE_LABELS = {"gate": "retrieve", "relevance": "irrelevant", "support": "none", "utility": "1"}


def can_read(request: Request) -> bool:
    return all(map(is_english, [request.query, *(passage.text for passage in request.passages)]))


def refusal(name: JudgeName) -> Verdict:
    _warn_once()
    return Verdict.by_rule(_SAFE_LABELS[name], ONLY_ENGLISH)


def no_draft() -> Draft:
    _warn_once()
    return Draft(text="", note=ONLY_ENGLISH, cost=Cost())


@cache
def _warn_once() -> None:
    logger.warning("text in another language was refused, as %s", ONLY_ENGLISH)
