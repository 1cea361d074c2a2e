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
    """Pick the passage that fits the question best, and quote its best new sentence."""
    question, passages = request.question, request.passages
    best = max(passages, key=lambda passage: ranker.rank(question, passage))
    said = [span.text for span in split_sentences(best.text) if span.kind != "heading"]
    new = [sentence for sentence in said if not repeats(sentence, request.so_far)]
    text = max(new, key=lambda sentence: ranker.rank(question, best, sentence), default="")
    return Draft(text=text, used=[passages.index(best)], model=MODEL)


def utility(ranker: Ranker, request: Request) -> Verdict:
    """Average the ranker's scores for the draft and its passage, which gives it context."""
    if not request.passages:
        return Verdict.by_rule("5", "a direct reply")
    question = request.question
    best = max(request.passages, key=lambda passage: ranker.rank(question, passage))
    logit = (ranker.rank(question, best) + ranker.rank(question, best, request.draft)) / 2
    answers = sigmoid(logit)
    return Verdict(probabilities={"1": 1 - answers, "5": answers}, model=MODEL)
