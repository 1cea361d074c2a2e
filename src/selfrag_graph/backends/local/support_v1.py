"""The support judge that light critics of versions 1 and 2 were fitted to: rules and two models."""

import re
from itertools import pairwise

from selfrag_graph.backends.local import choosing
from selfrag_graph.backends.local.entailment import MODELS, Findings, examine
from selfrag_graph.backends.local.models import fitted, sigmoid
from selfrag_graph.backends.local.reader import Reader
from selfrag_graph.backends.local.rules.figures import numbers
from selfrag_graph.backends.local.support import is_quote
from selfrag_graph.roles import Request, Verdict
from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import Span, split_sentences
from selfrag_graph.text.tables import row_as_prose
from selfrag_graph.text.words import terms

MAX_CHARS = 1000
_PRONOUN = re.compile(r"\A(?:He|She|It|They)(?= )")


def judge(reader: Reader, request: Request) -> Verdict:
    """Average the two models. On scattered evidence, use a fitted blend of all the signals."""
    if request.draft in request.choices:
        return choosing.support(request)
    found = findings(reader, request)
    if isinstance(found, Verdict):
        return found
    signals = found.signals
    logit = (signals["nli"] + signals["flan"]) / 2
    if found.scattered:
        weights = fitted("support")
        logit = weights["bias"] + sum(weights[name] * value for name, value in signals.items())
    full = min(sigmoid(logit), 1 - found.contradiction)
    # The rest is partial support only so far as the evidence is about the same things.
    partial = (1 - full - found.contradiction) * signals["coverage"]
    return Verdict(
        probabilities={"full": full, "partial": partial, "none": max(0.0, 1 - full - partial)},
        model=MODELS,
        note=", ".join(f"{name} {value:.2f}" for name, value in signals.items()),
    )


def findings(reader: Reader, request: Request) -> Verdict | Findings:
    """Return a verdict if a rule decides the claim, or else the entailment models' scores."""
    claim = " ".join((request.draft or "").split())
    split = [split_sentences(readable(passage.text)) for passage in request.passages]
    if subject := _subject(reader, request, claim):
        if not terms(subject) <= terms(f"{request.question} {request.so_far}"):
            return Verdict.by_rule("none", f"the evidence says that of {subject!r}")
        claim = _PRONOUN.sub(lambda _: subject, claim)
    raw = [span for passage in request.passages for span in split_sentences(passage.text)]
    if any(is_quote(claim, span.text) for spans in [*split, raw] for span in spans):
        return Verdict.by_rule("full", "a whole sentence of the evidence, word for word")
    sentences = [sentence for spans in split for sentence in _statements(claim, spans)]
    heading = " ".join(dict.fromkeys(f"{p.heading}:" for p in request.passages if p.heading))
    if missing := sorted(numbers(claim) - numbers(" ".join([heading, *sentences]))):
        return Verdict.by_rule("none", f"the evidence doesn't have {', '.join(map(str, missing))}")
    if len(claim) > MAX_CHARS:
        return Verdict.by_rule("none", "the sentence is too long to check")
    return examine(claim.strip("… "), heading, sentences)


def _subject(reader: Reader, request: Request, claim: str) -> str | None:
    """Find who the claim's opening pronoun means in the evidence: "She won" gives "Ada".

    None if it has no such pronoun, or follows the same sentence as it does in the evidence.
    """
    if not (request.earlier and _PRONOUN.match(claim)) or len(claim) > MAX_CHARS:
        return None
    text = "\n".join(f"{passage.heading}\n{readable(passage.text)}" for passage in request.passages)
    spans = [s for passage in request.passages for s in split_sentences(readable(passage.text))]
    said = [" ".join(span.text.split()) for span in spans]
    before = " ".join(request.earlier[-1].text.split())
    if any(a.endswith(before) and b.startswith(claim) for a, b in pairwise(said)):
        return None
    asking = "Who" if claim.startswith(("He", "She")) else "What"
    phrase = reader.best(_PRONOUN.sub(asking, claim).rstrip("."), text)
    subject = " ".join(text[phrase.start : phrase.end].split())
    return subject if phrase.margin > 0 and terms(subject) - terms(claim) else None


def _statements(claim: str, spans: list[Span]) -> list[str]:
    """The sentences, and of a table's rows only those that the claim names.

    Given every row, the models would let one row's figure back a claim about another.
    """
    named = {term for term in terms(claim) if not term.isdigit()}
    said = {span: " ".join(row_as_prose(span, spans).split()) for span in spans}
    fits = {span: len(named & terms(said[span])) for span in spans if span.kind == "row"}
    best = max(fits.values(), default=0)
    return [said[span] for span in spans if said[span] and fits.get(span, best) == best]
