"""A writer that answers in a passage's own sentences."""

import re
from itertools import pairwise

from selfrag_graph.backends.local.ranker import Ranker, joined
from selfrag_graph.backends.local.reader import Phrase, Reader
from selfrag_graph.backends.local.rules.discourse import REFERS_BACK, repeats
from selfrag_graph.base.passage import Passage
from selfrag_graph.roles import Draft, Request
from selfrag_graph.text.sentences import Span, split_sentences
from selfrag_graph.text.tables import header_of, row_as_prose

_MAX_WORDS = 50
# In the ranker's logits: how much worse than the main sentence another may fit, and still join it.
_SLACK = 5.0
# How much worse than its passage's best a sentence may fit, and still go into a long answer.
_LONG_SLACK = 7.0
_FAR_OFF = -3.0
_ASKS_IF_ALIKE = re.compile(
    r"\W*(?:is|are|was|were|do|does|did|has|have|can)\b.*\b(?:both|same|either)\b", re.IGNORECASE
)


def write(ranker: Ranker, reader: Reader, request: Request) -> Draft:
    """The sentence that holds the reader's answer, and the others that bear on the question.

    From several passages it takes the one that the reader is surest of, and may decline. A draft
    from one passage is always written: the utility judge has more to go on than the reader alone.
    """
    question, passages = request.question, request.passages
    if _hopeless(ranker, request):
        return Draft(text="", model=ranker.model, note="no passage fits well enough to be read")
    if request.lead and _ASKS_IF_ALIKE.match(question):
        note = "quotes can't say whether two things are alike"
        return Draft(text="", model=ranker.model, note=note)
    if request.lead and (linked := _quote_with_lead(reader, request, request.lead.text)):
        return linked
    margins = {
        at: reader.best(question, passages[at].text).margin for at in _worth_reading(passages)
    }
    best = max(margins, key=margins.__getitem__)
    declines = request.may_decline and len(passages) > 1 and margins[best] < 0
    text = "" if declines else _quote(ranker, reader, request, passages[best])
    return Draft(text=text, used=[best], model=reader.model)


def _hopeless(ranker: Ranker, request: Request) -> bool:
    """Whether the grader rejected these passages, and the ranker agrees by a wide margin."""
    return request.may_decline and all(
        passage.grade == "irrelevant" and ranker.rank(request.question, passage) < _FAR_OFF
        for passage in request.passages
    )


def _worth_reading(passages: list[Passage]) -> list[int]:
    """Reading is the slow part, so of passages that were graded only the best is read."""
    best = max(passage.relevance or 0.0 for passage in passages)
    return [at for at, p in enumerate(passages) if p.relevance in (None, best)]


def _quote_with_lead(reader: Reader, request: Request, lead: str) -> Draft | None:
    """Quote both hops of a multi-hop answer. If that is too long, only the one that answers."""
    text = joined(request).text
    spans = [s for s in split_sentences(text) if s.kind == "prose"]
    margins = {s: reader.best(request.question, text, s.start, s.end).margin for s in spans}
    first = [span for span in spans if span.start < len(lead)]
    onward = spans[len(first) :]
    if not (first and onward):
        return None
    answer = max(onward, key=margins.__getitem__)
    # Straight after the lead, "she" would seem to be whoever that is about.
    named = [*dict.fromkeys([onward[0] if REFERS_BACK.match(answer.text) else answer, answer])]
    alone = [first[:1]] if margins[first[0]] >= margins[answer] else [named, [answer]]
    options = [[first[0], *named], *alone]
    chosen = next((option for option in options if _length(option) <= _MAX_WORDS), options[-1])
    cites = {_joined([span]): [int(span in first)] for span in chosen}
    return Draft(text=_joined(chosen), cites=cites, model=reader.model)


def _quote(ranker: Ranker, reader: Reader, request: Request, passage: Passage) -> str:
    question = request.question
    spans = [s for s in split_sentences(passage.text) if s.kind != "heading"]
    telling = [span for span in spans if not span.text.endswith("?") and row_as_prose(span, spans)]
    if not telling:
        return ""
    phrases = {span: reader.best(question, passage.text, span.start, span.end) for span in telling}
    fits = {span: ranker.rank(question, passage, row_as_prose(span, spans)) for span in telling}
    merit = {span: phrases[span].margin + fits[span] for span in telling}
    least = max(merit.values()) - _LONG_SLACK
    new = [s for s in telling if merit[s] > least and not repeats(s.text, request.so_far)]
    if not new:
        return ""
    main = max(new, key=lambda span: merit[span])

    if header := header_of(main, spans):
        return f"{header.text}\n{main.text}"
    if whole := _whole_list(passage.text, spans, main):
        return whole
    if _length([main]) > _MAX_WORDS and main.kind != "code":
        return _clauses_around(phrases[main], main)

    previous = {after: before for before, after in pairwise(spans)}
    others = [s for s in telling if fits[s] > fits[main] - _SLACK and s.kind in ("prose", "item")]
    others = [] if request.one_sentence else sorted(others, key=lambda span: -merit[span])
    if REFERS_BACK.match(main.text) and previous.get(main) in telling:
        if not repeats(previous[main].text, request.so_far):
            others.insert(0, previous[main])
        elif not request.so_far.endswith(" ".join(previous[main].text.split())):
            return ""
    chosen = [main]
    for span in others:
        trial = sorted({*chosen, span}, key=lambda span: span.start)
        # "It" must not come to follow a sentence that it doesn't refer to.
        coherent = all(
            previous[b] == a or not REFERS_BACK.match(b.text) for a, b in pairwise(trial)
        )
        if coherent and _length(trial) <= _MAX_WORDS and not span.text.endswith(":"):
            chosen = trial
    return _joined(chosen)


def _whole_list(text: str, spans: list[Span], main: Span) -> str | None:
    """All the steps of a procedure, or all the items that a sentence introduces."""
    listed = [span.kind in ("item", "code") for span in spans]
    first = last = spans.index(main)
    while listed[first] and first > 0 and listed[first - 1]:
        first -= 1
    if listed[last] or main.text.endswith(":"):
        while last + 1 < len(spans) and listed[last + 1]:
            last += 1
    if listed[first] and first > 0 and spans[first - 1].text.endswith(":"):
        first -= 1
    opening = spans[first]
    if first < last and (opening.text.endswith(":") or text[opening.lead].isdigit()):
        return text[opening.lead : spans[last].end]
    return None


def _clauses_around(phrase: Phrase, sentence: Span) -> str:
    """Shorten a long sentence to the clauses around the answer, and mark the cuts with "…"."""
    text = sentence.text
    start, end = phrase.start - sentence.start, min(phrase.end, sentence.end) - sentence.start
    cuts = [0, *(mark.end() for mark in re.finditer(r"[,;:—–]\s+", text)), len(text)]
    excerpts = [
        ("… " if a else "") + " ".join(text[a:b].split()).rstrip(",;:—– ") + " …" * (b < len(text))
        for a in cuts
        for b in cuts
        if a <= start and end <= b and b - a < 20 * _MAX_WORDS
    ]
    fitting = [excerpt for excerpt in excerpts if len(excerpt.split()) <= _MAX_WORDS]
    return max(fitting, key=len, default=text)


def _length(spans: list[Span]) -> int:
    return sum(len(span.text.split()) for span in spans)


def _joined(spans: list[Span]) -> str:
    """Join sentences into one paragraph, or into several if two would then read as one."""
    sentences = [s.text if s.kind == "code" else " ".join(s.text.split()) for s in spans]
    paragraph = " ".join(sentences)
    if [span.text for span in split_sentences(paragraph)] == sentences:
        return paragraph
    bulleted = ("- " * (span.kind == "item") + s for span, s in zip(spans, sentences, strict=True))
    return "\n\n".join(bulleted)
