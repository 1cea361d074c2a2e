"""The local writer and judges of a question with `choices`."""

from functools import lru_cache

from selfrag_graph.backends.local import english
from selfrag_graph.backends.local.answerer import MODEL, UNANSWERABLE, declining, likelihoods
from selfrag_graph.roles import Draft, Request, Verdict
from selfrag_graph.text.markup import readable


def write(request: Request) -> Draft:
    if not english.can_read(request):
        return english.no_draft()
    shares = _shares(request)
    best = max(request.choices, key=shares.__getitem__)
    declines = request.may_decline and shares[UNANSWERABLE] > shares[best]
    return Draft(text="" if declines else best, model=MODEL)


def support(request: Request) -> Verdict:
    """A bare "yes" entails nothing, so its support is its share among the choices."""
    if not english.can_read(request):
        return english.refusal("support")
    share = _shares(request)[request.draft or ""]
    return Verdict(probabilities={"full": share, "none": 1 - share}, model=MODEL)


def answerable(request: Request) -> float:
    """Shown options, FLAN-T5 picks one from what it knows. So this asks it without them."""
    return 1 - declining(request.question, *_evidence(request))


def _shares(request: Request) -> dict[str, float]:
    return _weigh(request.question, *_evidence(request), (*request.choices, UNANSWERABLE))


def _evidence(request: Request) -> tuple[str, str]:
    heading = "; ".join(dict.fromkeys(passage.heading for passage in request.passages))
    return heading, "\n\n".join(readable(passage.text) for passage in request.passages)


@lru_cache(maxsize=64)
def _weigh(question: str, heading: str, text: str, replies: tuple[str, ...]) -> dict[str, float]:
    found = likelihoods(question, heading, text, replies)
    return {reply: p / (sum(found) or 1.0) for reply, p in zip(replies, found, strict=True)}
