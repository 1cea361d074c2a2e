"""Support: a sentence quoted word for word passes, and the checker decides the rest."""

from collections.abc import Iterator

from selfrag_graph.backends.local import checker, choosing
from selfrag_graph.backends.local.rules.discourse import REFERS_BACK, is_negated
from selfrag_graph.backends.local.units import CUT, MAX_WORDS
from selfrag_graph.roles import Request, Verdict
from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import Span, split_sentences
from selfrag_graph.text.tables import header_of
from selfrag_graph.text.words import terms, words

_MAX_QUOTES = 3


def judge(request: Request) -> Verdict:
    if request.draft in request.choices:
        return choosing.support(request)
    if quote := next(_copied(request), None):
        verdict = Verdict.by_rule("full", "a whole sentence of the evidence, word for word")
        return verdict.model_copy(update={"quotes": [quote.text]})
    if not checker.fits(request):
        return Verdict.by_rule("none", "the sentence is too long to check")
    probabilities, lines = checker.examine(request)
    empty = probabilities.pop("empty")
    if empty > 0.5:
        return Verdict(probabilities={"full": empty}, no_claim=True, model=checker.MODEL)
    probabilities["none"] += empty
    best = sorted(lines, key=lambda pair: -pair[1])[:_MAX_QUOTES]
    quotes = [line.quote for at, (line, odds) in enumerate(best) if odds > 0 or not at]
    return Verdict(probabilities=probabilities, quotes=quotes, model=checker.MODEL)


def is_quote(claim: str, sentence: str) -> bool:
    """Whether the claim is this sentence, or the marked excerpt of one too long to give whole."""
    said = " ".join(sentence.split())
    if CUT not in claim or len(said.split()) <= MAX_WORDS:
        return claim == said
    excerpt = claim.rstrip("`~").strip(f"{CUT} ")
    before, found, _ = f" {said} ".partition(f" {excerpt} ")
    return claim == said or (len(found.split()) >= MAX_WORDS / 2 and not is_negated(before))


def _copied(request: Request) -> Iterator[Span]:
    """Find the evidence's sentences that the claim copies, and that mean the same in its place.

    "It takes a day." must follow what it follows there, and a row must be under its own header.
    A bare "Yes." may answer another question there, so it is never taken as copied.
    """
    claim, earlier = _flat(request.draft or ""), [_flat(each.text) for each in request.earlier]
    if (
        request.question
        and words(claim)[:1] in (["Yes"], ["No"])
        and terms(claim) <= terms("yes no")
    ):
        return
    header = checker.header_before(request)
    for passage in request.passages:
        spans = split_sentences(passage.text)
        for at, span in enumerate(spans):
            if not any(is_quote(claim, text) for text in (span.text, readable(span.text))):
                continue
            follows = at and earlier and _plain(spans[at - 1].text).endswith(_plain(earlier[-1]))
            own_header = header_of(span, spans)
            if own_header and header and _plain(own_header.text) != _plain(header):
                continue
            if follows or not (earlier and REFERS_BACK.match(claim)):
                yield span


def _flat(text: str) -> str:
    return " ".join(text.split())


def _plain(text: str) -> str:
    return _flat(readable(text))
