"""The utility judge that light critics of version 1 were fitted over. It serves only them.

Their stored weights read its verdicts, so it must not change.
"""

import math

import numpy as np

from selfrag_graph.backends.local.answerer import MODEL, declining
from selfrag_graph.backends.local.models import fitted, sigmoid
from selfrag_graph.backends.local.ranker import Ranker, joined
from selfrag_graph.backends.local.reader import Reader
from selfrag_graph.backends.local.rules.discourse import is_at_a_loss
from selfrag_graph.backends.local.rules.entity_mismatch import missing_sibling
from selfrag_graph.base.passage import Passage
from selfrag_graph.models.onnx import DEFAULT_EMBEDDER, OnnxEmbeddings
from selfrag_graph.roles import Request, Verdict
from selfrag_graph.text.quotes import find_quote
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.tables import as_prose
from selfrag_graph.text.words import coverage, terms

_LEAST = 3e-4
# In log-odds. Outside these, FLAN-T5 changed next to no decision on the tune files.
_IN_DOUBT = -1.0, 2.0


def judge(ranker: Ranker, reader: Reader, request: Request) -> Verdict:
    """Give the rating 5 the probability that the draft answers, and the rating 1 the rest."""
    question, draft = request.question, request.draft or ""
    if not request.passages:
        return Verdict.by_rule("1" if is_at_a_loss(draft) else "5", "a direct reply")
    text = "\n".join(passage.text for passage in request.passages)
    headings = "\n".join(passage.heading for passage in request.passages)
    if asked := missing_sibling(question, text, headings):
        return Verdict.by_rule("1", f"the evidence names others of its kind, but not {asked!r}")

    if draft in request.choices:
        # Shown options, FLAN-T5 picks one from what it knows. So it is asked without them.
        relevant = ranker.judge(request).p("relevant")
        answers = min(relevant, sigmoid(answerable(question, headings, text)))
        return Verdict(probabilities={"1": 1 - answers, "5": answers}, model=MODEL)

    weights, (found, heading, shown) = fitted("utility-v1"), signals(ranker, reader, request)
    # FLAN-T5 is the slowest. Its opinion is guessed from the others', and asked only in doubt.
    logit = blend(weights["ways"], found | {"answerable": _sum(weights["guess"], found)})
    models = [reader.model, ranker.model, DEFAULT_EMBEDDER]
    if _IN_DOUBT[0] < logit < _IN_DOUBT[1]:
        found["answerable"] = answerable(question, heading, shown)
        logit, models = blend(weights["ways"], found), [*models, MODEL]
    answers = sigmoid(logit)
    return Verdict(
        probabilities={"1": 1 - answers, "5": answers},
        model=", ".join(models),
        note=", ".join(f"{name} {value:.2f}" for name, value in found.items()),
    )


def blend(ways: dict[str, dict[str, float]], found: dict[str, float]) -> float:
    """The log-odds that a draft answers in either of two ways.

    A `fact` is a phrase that the reader can point at. A broad question has none, and is answered
    by a passage whose `topic` it is.
    """
    return float(np.logaddexp.reduce([_sum(way, found) for way in ways.values()]))


def _sum(weights: dict[str, float], found: dict[str, float]) -> float:
    return sum(weight * (found | {"bias": 1.0})[name] for name, weight in weights.items())


def signals(ranker: Ranker, reader: Reader, request: Request) -> tuple[dict[str, float], str, str]:
    """Scores that are higher when the draft answers, and the heading and text to show FLAN-T5."""
    question, lead = request.question, [request.lead.text] if request.lead else []
    sentences = [*lead, *(span.text for span in split_sentences(request.draft or ""))]
    passages = [joined(request)] if lead else request.passages
    sources = {s: max(passages, key=lambda p: coverage(s, p.text)) for s in sentences}
    passage = max(sources.values(), key=lambda p: ranker.rank(question, p), default=passages[0])
    drawn = [sentence for sentence, source in sources.items() if source is passage]
    quotes = sorted({find_quote(sentence, passage.text, question) for sentence in drawn})
    # A bare "Five days." only reads as an answer beside the words that it came from.
    quoted = [passage.text[start:end] for start, end in quotes]
    flat = " ".join(" ".join(quoted).split())
    own = [s for s in sources if " ".join(s.strip("… ").split()) not in flat]
    margins = [reader.best(question, passage.text, *quote).margin for quote in quotes]
    found = {
        "rank": ranker.rank(question, passage),
        "similarity": similarity(question, passage),
        "phrase": min(max([*margins, -12.0]), 12.0),
        # The tune files have too few questions outside this range to say.
        "detail": min(max(len(terms(question)), 4), 8),
        "in heading": coverage(question, passage.heading),
    }
    return found, passage.heading, " ".join(as_prose("\n".join([*quoted, *own])).split())


def similarity(question: str, passage: Passage) -> float:
    """Ten times the embeddings' cosine, which puts it on the others' scale."""
    texts = [question, f"{passage.heading}\n{as_prose(passage.text)}"]
    asked, told = OnnxEmbeddings().embed_documents(texts)
    return 10 * float(np.dot(asked, told))


def answerable(question: str, heading: str, text: str) -> float:
    """The log-odds against FLAN-T5 replying "unanswerable"."""
    declines = min(max(declining(question, heading, text), _LEAST), 1 - _LEAST)
    return math.log((1 - declines) / declines)
