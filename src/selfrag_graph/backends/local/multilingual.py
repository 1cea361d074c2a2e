"""Roles for languages that the other local models don't read. They have only a ranker to go on."""

from functools import lru_cache

from tokenizers import Tokenizer

from selfrag_graph.backends.local.models import check_question, shipped, sigmoid
from selfrag_graph.backends.local.relevance import joined
from selfrag_graph.backends.local.rules.discourse import repeats
from selfrag_graph.base.passage import Passage
from selfrag_graph.models.hub import hub_file, once
from selfrag_graph.models.weightless import Encoder
from selfrag_graph.roles import Draft, Request, Verdict
from selfrag_graph.text.quotes import find_quote
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.tables import as_prose

MODEL = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
GRAPH = "multilingual.onnx"
WEIGHTS = "94f132a8"
"""Names the model and the numbers below in caches and certificates. Change it when they change."""

# From the model's score to the log-odds that a passage is relevant.
_BIAS, _SCALE = -0.567, 0.4571
# In a longer passage the model overlooks a single sentence, so the likeliest is scored alone too.
_LONG = 1400
_WINDOW, _OVERLAP = 512, 128


def gate(request: Request) -> Verdict:
    return Verdict.by_rule("retrieve", "the classifier for small talk reads only English")


def relevance(request: Request) -> Verdict:
    relevant = sigmoid(_BIAS + _SCALE * rank(request.question, joined(request)))
    return Verdict(probabilities={"relevant": relevant, "irrelevant": 1 - relevant}, model=MODEL)


def write(request: Request) -> Draft:
    """Pick the passage that fits the question best, and quote its best new sentence."""
    question, passages = request.question, request.passages
    best = max(passages, key=lambda passage: rank(question, passage))
    said = [span.text for span in split_sentences(best.text) if span.kind != "heading"]
    new = [sentence for sentence in said if not repeats(sentence, request.so_far)]
    text = max(new, key=lambda sentence: rank(question, best, sentence), default="")
    return Draft(text=text, used=[passages.index(best)], model=MODEL)


def utility(request: Request) -> Verdict:
    """Average the ranker's scores for the draft and its passage, which gives it context."""
    if not request.passages:
        return Verdict.by_rule("5", "a direct reply")
    question = request.question
    best = max(request.passages, key=lambda passage: rank(question, passage))
    logit = (rank(question, best) + rank(question, best, request.draft)) / 2
    answers = sigmoid(logit)
    return Verdict(probabilities={"1": 1 - answers, "5": answers}, model=MODEL)


def rank(question: str, passage: Passage, part: str | None = None) -> float:
    """How well a passage, or a part of it, fits the question: a logit from about -11 to 11."""
    texts = [as_prose(part or passage.text)]
    if part is None and len(passage.text) > _LONG:
        texts.append(passage.text[slice(*find_quote(question, passage.text))])
    query, heading = question.strip().rstrip("?"), passage.heading
    return max(_score(query, ". ".join(filter(None, [heading, text]))) for text in texts)


@lru_cache(maxsize=256)  # the grader, the writer and the utility judge score the same passage
def _score(query: str, text: str) -> float:
    tokenizer, encoder = _load()
    check_question(tokenizer.encode("", query).ids)
    first = tokenizer.encode(query, text)
    return max(float(encoder(window.ids)[0][0]) for window in [first, *first.overflowing])


@once
def _load() -> tuple[Tokenizer, Encoder]:
    tokenizer = Tokenizer.from_file(hub_file(MODEL, "tokenizer.json"))
    tokenizer.enable_truncation(_WINDOW, stride=_OVERLAP, strategy="only_second")
    tokenizer.no_padding()
    return tokenizer, Encoder(MODEL, shipped(GRAPH))
