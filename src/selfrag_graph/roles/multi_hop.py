"""The second hop: if a top passage names another document, that document is fetched too.

For "Where was the director of Jaws born?", the page on Jaws brings in the director's. The sentence
that links them, "Jaws was directed by Spielberg", is the *lead*. Roles see it beside the passage.
"""

import re
from collections.abc import Iterable

from selfrag_graph.base.passage import Passage
from selfrag_graph.roles import Request, Segment
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import names, terms

_QUALIFIER = re.compile(r"\s*[(,:].*")
_MIN_NEW_TERMS = 2
_FOLLOWED = 2


def lead_to(passage: Passage, others: Iterable[Passage], question: str) -> Segment | None:
    """Find the lead to this passage that has the most of the question's terms.

    A lead names the passage's title, in a text with terms of the question that the passage lacks.
    When the question names both titles, as "Which is older, Hull or Leith?" does, any will do.
    """
    asked, name = terms(question), _name(passage)
    lacking = asked - terms(f"{passage.heading} {passage.text}")
    leads = []
    for other in others if name else ():
        if name <= _name(other) or other.id == passage.id:
            continue
        compared = bool(_name(other) & lacking) and name | _name(other) <= asked
        has = terms(f"{other.heading} {other.text}")
        adds = name <= has and len(has & lacking) >= _MIN_NEW_TERMS
        for span in split_sentences(other.text) if compared or adds else ():
            names_it = name <= terms(span.text) and name & names(span.text)
            if span.kind == "prose" and (compared or names_it):
                said = terms(f"{other.heading} {span.text}")
                leads.append((len(said & asked), Segment(text=span.text, passages=[other])))
    return max(leads, key=lambda lead: lead[0])[1] if leads else None


def with_lead(role: str, request: Request, held: Iterable[Passage]) -> Request:
    """Add the lead to a request for that role, where it has one.

    A grader's may come from any passage held. A writer is also given the lead's passage, and the
    draft that it writes from the two is rated with the same lead.
    """
    if len(request.passages) != {"relevance": 1, "writer": 1, "utility": 2}.get(role):
        return request
    first, *second = request.passages
    if not (lead := lead_to(first, second or held, request.query)):
        return request
    passages = [first, *lead.passages] if role == "writer" else request.passages
    return request.model_copy(update={"lead": lead, "passages": passages})


def follow_leads(hits: list[Passage], question: str, k: int) -> list[Passage]:
    """Keep `k` hits, making room for up to two documents that the top two mention by title."""
    best, rest = hits[:_FOLLOWED], hits[_FOLLOWED:]
    led_to = [passage for passage in rest if lead_to(passage, best, question)][:_FOLLOWED]
    kept = Passage.distinct([*best, *led_to, *rest])[:k]
    return [passage for passage in hits if passage in kept]


def _name(passage: Passage) -> frozenset[str]:
    """The terms of its title, without a qualifier: "Jaws (film)" gives "jaw"."""
    return terms(_QUALIFIER.sub("", passage.title or ""))
