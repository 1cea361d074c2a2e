"""Does the draft answer the question? A fitted blend of the critic, the reader and a few clues."""

import numpy as np

from selfrag_graph.backends.local import choosing, critic, reader, relevance
from selfrag_graph.backends.local.models import fitted, sigmoid
from selfrag_graph.backends.local.rules.discourse import is_at_a_loss
from selfrag_graph.backends.local.rules.entity_mismatch import missing_sibling
from selfrag_graph.backends.local.rules.identifiers import other_identifier
from selfrag_graph.base.passage import Passage
from selfrag_graph.models.onnx import DEFAULT_EMBEDDER, OnnxEmbeddings
from selfrag_graph.roles import Request, Verdict
from selfrag_graph.text.markup import readable
from selfrag_graph.text.quotes import find_quote
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage, terms, words

_ASKING = {"what", "who", "whom", "whose", "when", "where", "which", "why", "how"}
_PERSONAL = {"i", "me", "my", "we", "our", "you", "your"}


def judge(request: Request) -> Verdict:
    """Give the rating 5 the probability that the draft answers, and the rating 1 the rest."""
    question, draft = request.question, request.draft or ""
    if not request.passages:
        return Verdict.by_rule("1" if is_at_a_loss(draft) else "5", "a direct reply")
    if topic := relevance.topic_of(request):
        chances = (relevance.chance(topic, p, summary=True) for p in request.passages)
        return _rating(max(chances), critic.MODEL)
    text = "\n".join(readable(passage.text) for passage in request.passages)
    labels = "\n".join(passage.label for passage in request.passages)
    whole = Passage(text=text, title=labels)
    if asked := other_identifier(question, whole) or missing_sibling(question, text, labels):
        return Verdict.by_rule("1", f"the evidence names others of its kind, but not {asked!r}")
    if draft in request.choices:
        relevant = relevance.judge(request).p("relevant")
        return _rating(min(relevant, choosing.answerable(request)), choosing.MODEL)

    found = signals(request)
    note = ", ".join(f"{name} {value:.2f}" for name, value in found.items())
    models = ", ".join([critic.MODEL, reader.MODEL, DEFAULT_EMBEDDER])
    blend = fitted("answering")[kind_of(question, found)]
    odds = blend["bias"] + sum(found[name] * weight for name, weight in blend["weights"].items())
    return _rating(sigmoid(odds), models, note)


def kind_of(question: str, found: dict[str, float]) -> str:
    """Choose the blend, by how far the reader can be trusted.

    It knows most about a `copied fact`, asked in the passage's own words: "Who signed the Paris
    treaty in 1763?". It knows less about a `fact` asked briefly or in other words, and little about
    "How do I sign in?", a table, or a question that names the section's topic.
    """
    said = words(question.lower().replace("how to", "how do i"))
    impersonal = _ASKING.intersection(said) and _PERSONAL.isdisjoint(said)
    if not impersonal or found["table"] or found["in heading"] > 1 / 3:
        return "other"
    return "copied fact" if found["detail"] >= 4 and found["in passage"] > 1 / 2 else "fact"


def signals(request: Request) -> dict[str, float]:
    """Scores that tell whether a draft answers."""
    question = request.question
    passage, quotes, shown = _source(request)
    whole = critic.read(question, passage)
    section = whole.section
    alone = critic.read(question, Passage(text=shown, title=section.heading))
    drawn = [
        line for line in section.lines if any(a < line.end and line.start < b for a, b in quotes)
    ]
    margins = [reader.best_in(question, section, line).margin for line in drawn]
    asked, told = OnnxEmbeddings().embed_documents([question, f"{section.heading}\n{shown}"])
    return {
        "passage": whole.answers,
        "draft": alone.answers,
        "line": max((whole.lines[line] for line in drawn), default=-6.0),
        "phrase": min(max([*margins, -12.0]), 12.0),
        "similarity": float(np.dot(asked, told)),
        "in passage": coverage(question, f"{passage.label} {section.text}"),
        "in draft": coverage(question, f"{section.heading} {shown}"),
        "in heading": coverage(question, section.heading),
        "detail": min(len(terms(question)), 8),
        "table": float(any(line.kind == "row" for line in drawn)),
    }


def _source(request: Request) -> tuple[Passage, list[tuple[int, int]], str]:
    """The best passage that the draft draws on, where in its clean text, and the draft to rate."""
    question, draft = request.question, request.draft or ""
    sentences = [span.text for span in split_sentences(draft)]
    passages = [relevance.joined(request)] if request.lead else request.passages
    sources = {s: max(passages, key=lambda p: coverage(s, p.text)) for s in sentences}
    passage = max(
        sources.values(), key=lambda p: critic.read(question, p).answers, default=passages[0]
    )
    text = readable(passage.text)
    drawn = [sentence for sentence, source in sources.items() if source is passage]
    quotes = sorted({find_quote(sentence, text, question) for sentence in drawn})
    # A bare "Five days." only reads as an answer beside the words that it came from.
    quoted = [text[start:end] for start, end in quotes]
    context = [each for each in quoted if coverage(each, draft) < 1 / 2]
    lead = [request.lead.text] if request.lead and request.lead.text not in draft else []
    return passage, quotes, "\n\n".join([*lead, *context, draft])


def _rating(answers: float, model: str, note: str | None = None) -> Verdict:
    return Verdict(probabilities={"1": 1 - answers, "5": answers}, model=model, note=note)
