"""The local writer and support judge of a question with `choices`."""

from functools import lru_cache

from selfrag_graph.backends.local.answerer import MODEL, UNANSWERABLE, likelihoods
from selfrag_graph.roles import Draft, Request, Verdict


def write(request: Request) -> Draft:
    shares = _shares(request)
    best = max(request.choices, key=shares.__getitem__)
    declines = request.may_decline and shares[UNANSWERABLE] > shares[best]
    return Draft(text="" if declines else best, model=MODEL)


def support(request: Request) -> Verdict:
    """A bare "yes" entails nothing, so its support is its share among the choices."""
    share = _shares(request)[request.draft or ""]
    return Verdict(probabilities={"full": share, "none": 1 - share}, model=MODEL)


def _shares(request: Request) -> dict[str, float]:
    heading = "; ".join(dict.fromkeys(passage.heading for passage in request.passages))
    text = "\n\n".join(passage.text for passage in request.passages)
    return _weigh(request.question, heading, text, (*request.choices, UNANSWERABLE))


@lru_cache(maxsize=64)
def _weigh(question: str, heading: str, text: str, replies: tuple[str, ...]) -> dict[str, float]:
    found = likelihoods(question, heading, text, replies)
    return {reply: p / (sum(found) or 1.0) for reply, p in zip(replies, found, strict=True)}
