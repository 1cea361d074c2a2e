"""Could this passage hold the answer? The critic says."""

import re

from selfrag_graph.backends.local import critic
from selfrag_graph.backends.local.models import sigmoid
from selfrag_graph.backends.local.reading import read, respelled
from selfrag_graph.backends.local.rules.editions import latest
from selfrag_graph.backends.local.skimming import skim
from selfrag_graph.base.passage import Passage
from selfrag_graph.roles import Request, Segment, Verdict
from selfrag_graph.roles.multi_hop import lead_to
from selfrag_graph.text.language import is_english
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage, terms

# In log-odds, chosen on tuning questions. Reading more hits than this leaves gave no more answers.
_PENALTY_A_PLACE, _FAR_BEHIND = 0.15, 1.5
_SUMMARY = re.compile(
    r"\W*(?:(?:please|can|could|would|you|give|show|me|i|want|need|what|is|are|an?|the|short|brief)"
    r"\W+)*(?:summari[sz]e|(?:summary|overview|(?:main|key) points) (?:of|in)) (?P<topic>.*\w)",
    re.IGNORECASE,
)


def judge(request: Request) -> Verdict:
    passage, topic = joined(request), topic_of(request)
    relevant = chance(topic or request.question, passage, summary=bool(topic))
    probabilities = {"relevant": relevant, "irrelevant": 1 - relevant}
    return Verdict(probabilities=probabilities, model=critic.MODEL)


def chance(question: str, passage: Passage, *, summary: bool = False) -> float:
    """The probability that a passage is relevant. To a summary, so is all under its topic."""
    odds = read(question, passage).answers
    if summary and terms(question) and coverage(question, passage.label) == 1:
        odds = max(odds, 2.0)
    return sigmoid(odds)


def shortlist(question: str, top_k: int, hits: list[Passage]) -> list[Passage]:
    """The hits that are worth the critic's time: the reranker's best, and those they lead to.

    The reranker skims `top_k` hits, and up to as many again if it likes none of those. It also
    goes on after one that it likes, since a hit that disagrees would come next.
    """
    hits = latest(question, hits)
    if len(hits) <= top_k or wants_summary(question) or not is_english(question):
        return hits
    hits, odds = hits[: 2 * top_k], list[float]()
    for at, hit in enumerate(hits):
        if at >= top_k and max(odds[:top_k]) > 0 > odds[-1]:
            break
        odds.append(skim(respelled(question, hit), hit).answers - _PENALTY_A_PLACE * at)
    order = sorted(range(len(odds)), key=lambda at: -odds[at])[: top_k // 2 + 1]
    best = [hits[at] for at in order if odds[at] >= max(odds) - _FAR_BEHIND]
    return best + [hit for hit in hits if hit not in best and lead_to(hit, best[:2], question)]


def joined(request: Request) -> Passage:
    """Put the previous hop's text, if any, before the passage: these models read one text."""
    passage, lead = request.passages[0], request.lead
    if lead is None:
        return passage
    title = f"{lead.passages[0].heading}; {passage.heading}"
    return Passage(id=passage.id, title=title, text=f"{first_hop(lead)}\n\n{passage.text}")


def first_hop(lead: Segment) -> str:
    """The lead, after its passage's first sentence, which says what that is about."""
    opening = [s.text for s in split_sentences(lead.passages[0].text) if s.kind == "prose"][:1]
    return "\n\n".join(dict.fromkeys([*opening, lead.text]))


def topic_of(request: Request) -> str | None:
    """What is to be summarised, if anything: "Summarise the FAQ." gives "the FAQ"."""
    asked = None if request.one_sentence else _SUMMARY.match(request.question)
    return asked["topic"] if asked else None


def wants_summary(question: str) -> bool:
    return bool(_SUMMARY.match(question))
