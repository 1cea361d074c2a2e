"""Roles for languages that the other local models don't read. They have only a ranker to go on."""

from selfrag_graph.backends.local.models import sigmoid
from selfrag_graph.backends.local.ranker import Ranker
from selfrag_graph.backends.local.rules.discourse import repeats
from selfrag_graph.roles import Draft, Request, Verdict
from selfrag_graph.text.sentences import split_sentences

MODEL = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"


def gate(request: Request) -> Verdict:
    return Verdict.by_rule("retrieve", "the classifier for small talk reads only English")


def write(ranker: Ranker, request: Request) -> Draft:
    """The sentence that fits the question best, of the passage that does."""
    question, passages = request.question, request.passages
    best = max(passages, key=lambda passage: ranker.rank(question, passage))
    said = [span.text for span in split_sentences(best.text) if span.kind != "heading"]
    new = [sentence for sentence in said if not repeats(sentence, request.so_far)]
    text = max(new, key=lambda sentence: ranker.rank(question, best, sentence), default="")
    return Draft(text=text, used=[passages.index(best)], model=MODEL)


def utility(ranker: Ranker, request: Request) -> Verdict:
    """The mean of the draft's fit and its passage's, since a sentence may lean on its context."""
    if not request.passages:
        return Verdict.by_rule("5", "a direct reply")
    question = request.question
    best = max(request.passages, key=lambda passage: ranker.rank(question, passage))
    answers = sigmoid(
        (ranker.rank(question, best) + ranker.rank(question, best, request.draft)) / 2
    )
    return Verdict(probabilities={"1": 1 - answers, "5": answers}, model=MODEL)
