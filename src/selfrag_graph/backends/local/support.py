"""Support: a sentence copied from where the answer is passes, and the critic judges the rest."""

import re
from collections.abc import Iterator

from selfrag_graph.backends.local import checker, critic, english
from selfrag_graph.backends.local.evidence import Line
from selfrag_graph.backends.local.reading import LEAST_ODDS, read
from selfrag_graph.backends.local.relevance import wants_summary
from selfrag_graph.backends.local.rules.discourse import REFERS_BACK, is_negated
from selfrag_graph.backends.local.rules.misprints import misplaced, misprint
from selfrag_graph.backends.local.sections import sections_of
from selfrag_graph.backends.local.units import CUT, MAX_WORDS, lead_in_of
from selfrag_graph.base.passage import Passage
from selfrag_graph.errors import TooLongError
from selfrag_graph.roles import Request, Verdict
from selfrag_graph.text.language import is_english
from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import Span, split_sentences
from selfrag_graph.text.tables import header_of
from selfrag_graph.text.words import names, terms, words

_MAX_QUOTES = 3
_TRUST = 3 / 7  # on tuning claims, the critic's 0.7 best told backed ones from the rest
_UNLIKELY, _FAR_BEHIND = -1.0, 4.0  # in log-odds
_ADDRESS = re.compile(r"https?://[^\s<>\"')\]]*[\w/]")
_FULL_STOP = re.compile(r"[.!?][\"\s]|[.!?]\Z|[。؟।]")


def judge(request: Request) -> Verdict:
    is_choice = request.draft in request.choices
    if not is_choice and (quote := next(_copied(request), None)):
        verdict = Verdict.by_rule("full", "a whole sentence of the evidence, word for word")
        return verdict.model_copy(update={"quotes": [quote.text]})
    # A record that holds foreign names has no sentences, and can be read.
    passages = [p for p in request.passages if is_english(p.text) or not _FULL_STOP.search(p.text)]
    if not is_english(request.draft or "") or (request.passages and not passages):
        return english.refusal("support")
    request = request.model_copy(update={"passages": passages})
    # The critic reads a link's words, but the reader is also given its address.
    evidence = " ".join(f"{p.text} {p.source} {p.metadata.get('url')}" for p in passages)
    if unknown := [a for a in _ADDRESS.findall(request.draft or "") if a not in evidence]:
        return Verdict.by_rule("none", f"the evidence doesn't have the address {unknown[0]}")
    claim, headings = checker.claim_in(request), " ".join(p.heading for p in passages)
    if altered := misprint(claim, f"{headings} {evidence} {request.query}"):
        return Verdict.by_rule("none", f"the evidence doesn't have {altered!r}")
    if not checker.fits(request):
        return Verdict.by_rule("none", "the sentence is too long to check")
    probabilities, lines = checker.examine(request)
    if cell := misplaced(claim, [line.text for line, _ in lines]):
        return Verdict.by_rule("none", f"the evidence has {cell!r} in another column")
    empty = probabilities.pop("empty")
    if empty > 0.5 and not is_choice:
        return Verdict(probabilities={"full": empty}, no_claim=True, model=critic.MODEL)
    probabilities["none"] += empty
    probabilities["full"] *= _TRUST
    probabilities = {label: p / sum(probabilities.values()) for label, p in probabilities.items()}
    return Verdict(probabilities=probabilities, quotes=_quotes(claim, lines), model=critic.MODEL)


def _quotes(claim: str, lines: list[tuple[Line, float]]) -> list[str]:
    """The lines that the critic points at, less any that is only a near miss of another."""
    best = sorted(lines, key=lambda pair: -pair[1])[:_MAX_QUOTES]
    least = max([_UNLIKELY, *(odds - _FAR_BEHIND for _, odds in best)])
    likely = [line for at, (line, odds) in enumerate(best) if odds > least or not at]
    shared = {line.quote: terms(line.text) & terms(claim) for line in likely}
    return [q for q, own in shared.items() if not any(own < other for other in shared.values())]


def _is_quote(claim: str, sentence: str) -> bool:
    """Whether the claim is this sentence, or the marked excerpt of one too long to give whole."""
    said = " ".join(sentence.split())
    if CUT not in claim or len(said.split()) <= MAX_WORDS:
        return claim == said
    excerpt = claim.rstrip("`~").strip(f"{CUT} ")
    before, found, _ = f" {said} ".partition(f" {excerpt} ")
    return claim == said or (len(found.split()) >= MAX_WORDS / 2 and not is_negated(before))


def _copied(request: Request) -> Iterator[Span]:
    """Find the evidence's sentences that the claim copies, and that mean the same in its place.

    "It takes a day." must follow what it follows there, a row must be under its own header, and
    an item under its list's "You must never:". A bare "Yes." may answer another question there, so
    it is never taken as copied.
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
            if not any(_is_quote(claim, text) for text in (span.text, readable(span.text))):
                continue
            follows = at and earlier and _plain(spans[at - 1].text).endswith(_plain(earlier[-1]))
            own_header = header_of(span, spans)
            if own_header and header and _plain(own_header.text) != _plain(header):
                continue
            if any(_plain(s.text) not in map(_plain, earlier) for s in lead_in_of(spans, at)):
                continue
            in_place = follows or not (earlier and REFERS_BACK.match(claim))
            if in_place and _is_what_was_asked(request.query, passage, span):
                yield span


def _is_what_was_asked(question: str, passage: Passage, copied: Span) -> bool:
    """A sentence from under "Pro plan" is no true reply about the Basic plan."""
    in_english = is_english(question) and is_english(passage.text)
    if not (question.strip() and in_english):
        return True
    named, summary = names(question), wants_summary(question)
    if named - terms(f"{passage.label} {passage.text}") and (
        summary or named & terms(passage.heading)
    ):
        return False  # "Unlike the Pro plan, does Basic…?": only the critic can tell which is meant
    if summary or _is_named_in(question, passage):  # as the first hop of two is
        return True
    try:
        reading = read(question, passage)
    except TooLongError:
        return False
    in_section = any(_flat(line.text) == _plain(copied.text) for line in reading.section.lines)
    return in_section and reading.answers >= LEAST_ODDS


def _is_named_in(question: str, passage: Passage) -> bool:
    name = terms(passage.heading.partition(" (")[0])
    named = name <= terms(question) and bool(name & names(question))
    return named and len(sections_of("", passage.text)) == 1


def _flat(text: str) -> str:
    return " ".join(text.split())


def _plain(text: str) -> str:
    return _flat(readable(text))
