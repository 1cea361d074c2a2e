"""Could this passage hold the answer? The critic says."""

import re

from selfrag_graph.backends.local import critic
from selfrag_graph.backends.local.models import fitted, sigmoid
from selfrag_graph.backends.local.rules.identifiers import other_identifier
from selfrag_graph.base.passage import Passage
from selfrag_graph.roles import Request, Verdict
from selfrag_graph.text.words import coverage, terms

_SUMMARY = re.compile(
    r"\W*(?:(?:please|can|could|would|you|give|show|me|i|want|need|what|is|are|an?|the|short|brief)"
    r"\W+)*(?:summari[sz]e|(?:summary|overview|(?:main|key) points) (?:of|in)) (?P<topic>.*\w)",
    re.IGNORECASE,
)


def judge(request: Request) -> Verdict:
    passage, topic = joined(request), topic_of(request)
    if asked := other_identifier(request.question, passage):
        return Verdict.by_rule("irrelevant", f"it names others of its kind, but not {asked!r}")
    relevant = chance(topic or request.question, passage, summary=bool(topic))
    probabilities = {"relevant": relevant, "irrelevant": 1 - relevant}
    return Verdict(probabilities=probabilities, model=critic.MODEL)


def chance(question: str, passage: Passage, *, summary: bool = False) -> float:
    """The probability that a passage is relevant. To a summary, so is all under its topic."""
    odds = critic.read(question, passage).answers
    if summary and terms(question) and coverage(question, passage.label) == 1:
        odds = max(odds, 2.0)
    return sigmoid(odds + fitted("answering")["relevance bias"])


def joined(request: Request) -> Passage:
    """Put the previous hop's text, if any, before the passage: these models read one text."""
    passage, lead = request.passages[0], request.lead
    if lead is None:
        return passage
    title = f"{lead.passages[0].heading}; {passage.heading}"
    return Passage(id=passage.id, title=title, text=f"{lead.text}\n\n{passage.text}")


def topic_of(request: Request) -> str | None:
    """What is to be summarised, if anything: "Summarise the FAQ." gives "the FAQ"."""
    asked = None if request.one_sentence else _SUMMARY.match(request.question)
    return asked["topic"] if asked else None


def wants_summary(question: str) -> bool:
    return bool(_SUMMARY.match(question))
