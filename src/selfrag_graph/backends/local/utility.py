"""Does the draft answer the question? The critic reads it alone, and in its passage."""

from selfrag_graph.backends.local import critic, relevance
from selfrag_graph.backends.local.models import fitted, sigmoid
from selfrag_graph.backends.local.reading import read
from selfrag_graph.backends.local.rules.discourse import is_at_a_loss
from selfrag_graph.base.passage import Passage
from selfrag_graph.roles import Request, Verdict
from selfrag_graph.text.markup import readable
from selfrag_graph.text.quotes import find_quote
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage

_MOST_CREDIT = 2.0  # in log-odds: a good passage must not carry a draft that is beside the point


def judge(request: Request) -> Verdict:
    """Give the rating 5 the probability that the draft answers, and the rating 1 the rest."""
    draft = request.draft or ""
    if not request.passages:
        return Verdict.by_rule("1" if is_at_a_loss(draft) else "5", "a direct reply")
    if topic := relevance.topic_of(request):
        answers = max(relevance.chance(topic, p, summary=True) for p in request.passages)
    elif draft in request.choices:
        answers = relevance.judge(request).p("relevant")
    else:
        scale = fitted("answering")["utility"]
        answers = sigmoid(scale["bias"] + scale["slope"] * odds(request))
    return Verdict(probabilities={"1": 1 - answers, "5": answers}, model=critic.MODEL)


def odds(request: Request) -> float:
    """The mean of the log-odds for the draft, and for the best passage that it draws on."""
    question, draft = request.question, request.draft or ""
    sentences = [span.text for span in split_sentences(draft)]
    passages = [relevance.joined(request)] if request.lead else request.passages
    sources = {s: max(passages, key=lambda p: coverage(s, p.text)) for s in sentences}
    passage = max(sources.values(), key=lambda p: read(question, p).answers, default=passages[0])
    whole = read(question, passage)
    best = max(whole.lines, key=whole.lines.__getitem__, default=None)
    if best and best.kind == "row" and best.text in draft:  # a row means little out of its table
        return whole.answers
    # A bare "Five days." only reads as an answer beside the words that it came from.
    text = readable(passage.text)
    quotes = {find_quote(s, text, question) for s, source in sources.items() if source is passage}
    context = [text[a:b] for a, b in sorted(quotes) if coverage(text[a:b], draft) < 1 / 2]
    lead = split_sentences(relevance.first_hop(request.lead)) if request.lead else []
    context = [span.text for span in lead if span.text not in draft] + context
    alone = Passage(text="\n\n".join([*context, draft]), title=whole.section.heading)
    own = read(question, alone).answers
    return min((whole.answers + own) / 2, own + _MOST_CREDIT)
