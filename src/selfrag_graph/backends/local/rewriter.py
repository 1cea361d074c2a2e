"""The rewriter of the local and reflection backends: the critic for follow-ups, else keywords."""

from collections.abc import Callable

from langchain_core.runnables import RunnableLambda

from selfrag_graph.backends.local import critic
from selfrag_graph.backends.local.follow_ups import standing_alone
from selfrag_graph.backends.local.models import fitted
from selfrag_graph.roles import Cost, Draft, Request, Role, Writer
from selfrag_graph.text.quotes import find_quote
from selfrag_graph.text.words import keywords, names, stem, terms


def keyword_rewriter(split: Callable[[str], list[str]] | None = None) -> Writer:
    return Role(
        RunnableLambda(lambda requests: list(map(_rewrite, requests)), name="rewriter"),
        identity=f"keywords, critic {fitted('answering')['critic']:.8}",
        split=split,
    )


def _rewrite(request: Request) -> Draft:
    """Spell out a follow-up. On a retry, give the keywords of this question and the one before."""
    earlier = [m.content for m in request.history if m.role in ("user", "human")]
    if not request.feedback:
        return Draft(
            text=standing_alone([*earlier, request.question]), model=critic.MODEL, cost=Cost()
        )
    wanted = _next_hop(request) or keywords(" ".join([*earlier[-1:], request.query]))
    return Draft(text=" ".join(dict.fromkeys(wanted)), model="keywords", cost=Cost())


def _next_hop(request: Request) -> list[str]:
    """Search on from the best passage: its new names, and the question's words that it lacks.

    For "Where was the director of Jaws born?", the page on Jaws gives "Spielberg born".
    """
    if not request.passages:
        return []
    question, best = request.query, request.passages[0]
    has = terms(f"{best.heading} {best.text}")
    lacking = [word for word in keywords(question) if stem(word) not in has]
    quote = best.text[slice(*find_quote(question, best.text))]
    new = names(quote) - terms(question)
    named = [word for word in keywords(quote) if stem(word) in new]
    return [*named, *lacking] if named and lacking else []
