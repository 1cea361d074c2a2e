"""The gate: a linear classifier for small talk, and a rule for creative requests."""

import re
from collections.abc import Container

import numpy as np

from selfrag_graph.backends.local.models import fitted, sigmoid
from selfrag_graph.models.onnx import DEFAULT_EMBEDDER, OnnxEmbeddings
from selfrag_graph.roles import Request, Verdict
from selfrag_graph.text.words import terms

_CREATIVE = re.compile(
    r"\W*(?:(?:hi|hello|hey|please|can you|could you|would you)\W+)*"
    r"(?:write|compose|draft|create|invent|generate|make up|come up with|tell me|give me)"
    r"(?: me| us)? (?:an?|some|two|three) (?:(?!of |about |on )[\w,'’-]+ ){0,4}?"
    r"(?:(?P<fiction>poem|haiku|limerick|sonnet|song|rap|rhyme|tale|joke|riddle|pun|slogan)|story"
    r"|verse|toast|letter|e-?mail|speech|dialogue|monologue|scene|diary entry)s?\b",
    re.IGNORECASE,
)
_NEEDS_FACTS = re.compile(
    r"\b(?:our|polic(?:y|ies)|documents?|docs|handbook|manual|according to|summari[sz]ing)\b",
    re.IGNORECASE,
)
_TO_A_BUSINESS = re.compile(
    r"\byour (?:\w+ )?(?:office|address|phone|e-?mail|website|hours|shop|store|price|team|ceo)"
    r"|\byou (?:located|based|open|founded|hiring|sell|charge|ship|deliver|accept)\b",
    re.IGNORECASE,
)
_WHAT_ABOUT = re.compile(r"\W*(?:(?:and|ok|okay)\W+)?(?:what|how) about (?!you\b)", re.IGNORECASE)
_OWN_AFFAIRS = re.compile(r"\b(?:my|our|(?:do|can|may|should|must) (?:i|we))\b", re.IGNORECASE)


def judge(request: Request) -> Verdict:
    if request.earlier:
        return Verdict.by_rule("retrieve", "every sentence of a long answer needs evidence")
    if is_creative(request.question):
        return Verdict.by_rule("creative", "a request to write something made up")
    if _TO_A_BUSINESS.search(request.question):
        return Verdict.by_rule("retrieve", '"you" may be the organisation behind the documents')
    if request.history and _WHAT_ABOUT.match(request.question):
        return Verdict.by_rule("retrieve", "it asks the last question about something else")
    weights = fitted("gate")
    found = features(request.question, set(weights["vocabulary"]))
    chat = sigmoid(weights["bias"] + float(np.dot(weights["weights"], found)))
    return Verdict(probabilities={"retrieve": 1 - chat, "no": chat}, model=DEFAULT_EMBEDDER)


def is_creative(question: str) -> bool:
    return bool(_CREATIVE.match(question)) and not _NEEDS_FACTS.search(question)


def wants_fiction(question: str) -> bool:
    """Quotes give what an email should say, but they are no poem."""
    asked = _CREATIVE.match(question)
    return bool(asked and asked["fiction"])


def without_the_order(question: str) -> str:
    """Leave out "Write an email", since the models know only how to find an answer."""
    asked = _CREATIVE.match(question)
    topic = asked and question[asked.end() :].split(" about ")[-1].strip(" .,:!")
    return topic or question


def features(question: str, vocabulary: Container[str]) -> list[float]:
    """The embedding, a count of words unseen in small talk, and a flag for "my" or "can I".

    The last two keep "Who do I contact for help?" from passing for "Can you help me?".
    """
    unfamiliar = sum(term not in vocabulary for term in terms(question))
    # Without the question mark, which in the training data only document questions have.
    embedding = OnnxEmbeddings().embed_query(question.strip().rstrip("?!."))
    return [*embedding, min(unfamiliar, 3), bool(_OWN_AFFAIRS.search(question))]
