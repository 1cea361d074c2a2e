"""One call to a chat model that checks each sentence of a draft, and rates the draft.

Its reply is:

    1: yes 95 "within five working days"
    2: no 5
    USEFUL: 90
    MISSING: What is the deductible?
"""

import re
from typing import Any

from selfrag_graph.backends.chat import prompts
from selfrag_graph.backends.chat.client import Client
from selfrag_graph.backends.chat.drafts import own_words, take_lines, traced
from selfrag_graph.backends.chat.prompts import NO_CLAIM, Prompt
from selfrag_graph.backends.chat.rendering import compose, for_check, shortened, unescape
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.roles import Cost, Request, Verdict
from selfrag_graph.roles.messages import JointCheck
from selfrag_graph.text.quotes import locate
from selfrag_graph.text.sentences import Span, split_sentences
from selfrag_graph.text.tables import header_of

_CHANCE = r"[*:：,(\s–—-]*(?P<chance>\d?\d?\.\d+|100|\d\d?)(?!\d|/(?!100)|\.\d)"
# The label is followed by its chance, a quote or nothing: "1. Yes, we do." echoes a sentence.
_LINE = re.compile(
    rf'[^"“\d]*(?P<number>\d+)[*:：.)\s]+(?P<label>yes|partial|no|{NO_CLAIM})\b'
    rf'(?:{_CHANCE}|(?=[*.:,\s]*(?:["“]|\Z)))(?P<rest>.*)',
    re.IGNORECASE,
)
_USEFUL = re.compile(rf"\W*{prompts.USEFUL[:-1]}{_CHANCE}.*", re.IGNORECASE)
_QUOTE_WITH_QUOTES = re.compile(r'(?<!\S)["“](.+?)["”](?=[,;]?(?:\s+["“(]|\s*\Z))')
_QUOTE = re.compile(r'["“]([^"”]+)["”]')
_WORKING = re.compile(r"\((.*\d.*=.*\d.*)\)")
_TOKENS_A_SENTENCE = 100
# A judge words a missing part more freely than a writer splits a question.
_LEAST_OF_THE_ASKERS_WORDS = 0.3


def check_jointly(client: Client, prompt: Prompt, request: Request) -> Steps[JointCheck]:
    spans = split_sentences(request.draft or "")
    exchange = yield from client.judge(
        lambda share: compose(prompt, for_check(shortened(request, share), spans)),
        _TOKENS_A_SENTENCE * (len(spans) + 1),
        None,
        logprobs=False,
    )
    reply, missing = take_lines(unescape(exchange.text), prompts.MISSING, request, any_case=True)
    own = [s for s in reply.splitlines() if not any(s.strip() in p.text for p in request.passages)]
    scores = [score for score in map(_USEFUL.fullmatch, own) if score]
    if exchange.cut_off or exchange.note or len(scores) != 1:
        return JointCheck(note=exchange.note or f"said {exchange.text!r:.200}", cost=exchange.cost)

    about: dict[str, Any] = traced(exchange, prompt) | {"cost": Cost()}

    def stated(**found: Any) -> Verdict:
        return Verdict(source="stated", **found, **about)

    lines = [line for line in map(_LINE.fullmatch, own) if line]
    one = _meaning_of_one(lines, scores[0])
    useful = _chance(scores[0], one)
    found = {
        span: _support([line for line in lines if int(line["number"]) == number], one, request)
        for number, span in enumerate(spans, 1)
    }
    missing = [part for part in missing if part.strip(".").lower() not in ("", "none")]
    parts = own_words(missing, request, _LEAST_OF_THE_ASKERS_WORDS) or []
    # The rating leaves out what is missing, so it holds only if the answer can name that.
    ratings = _ratings(useful) if useful is not None and parts == missing else None
    return JointCheck(
        support=[
            stated(**fields) if fields and not _under_a_false_header(span, found) else None
            for span, fields in found.items()
        ],
        utility=stated(probabilities=ratings) if ratings else None,
        missing=parts,
        skips=bool(missing),
        incomplete=any(prompts.INCOMPLETE in line for line in own),
        **traced(exchange, prompt),
    )


def _support(
    lines: list[re.Match[str]], one: float | None, request: Request
) -> dict[str, Any] | None:
    """The fields of a sentence's verdict. None if it is in doubt, or passes on a false quote."""
    if len(lines) != 1:
        return None
    label, rest, chance = lines[0]["label"].lower(), lines[0]["rest"], _chance(lines[0], one)
    if label == NO_CLAIM:
        return {"probabilities": {"full": 1.0}, "no_claim": True}
    said = _QUOTE_WITH_QUOTES.findall(rest) or _QUOTE.findall(rest)
    pieces = [piece for quote in said for piece in re.split(r"…|\.\.\.", quote)]
    quotes = [q for piece in pieces for p in request.passages if (q := locate(piece, p.text))]
    if label != "yes":
        # Some models give their certainty of the verdict, which must not turn "no 95" into a pass.
        full = 0.01 if chance is None else min(chance, 1 - chance, 0.49)
        rest_goes_to = "partial" if label == "partial" else "none"
        return {"probabilities": {"full": full, rest_goes_to: 1 - full}, "quotes": quotes or None}
    if not quotes or chance is None or chance == 0.01:  # "yes 1" may mean certain on any scale
        return None
    working = _WORKING.search(_QUOTE.sub("", rest))
    return {
        "probabilities": {"full": chance, "none": round(1 - chance, 2)},
        "quotes": quotes,
        "derived": [working[1]] if working else None,
    }


def _under_a_false_header(row: Span, found: dict[Span, dict[str, Any] | None]) -> bool:
    """A header has no verdict of its own, so a doubt about it falls on its rows."""
    header = header_of(row, [*found]) if row.kind == "row" else None
    fields = found[header] if header else None
    return fields is not None and fields["probabilities"]["full"] < 0.5


def _meaning_of_one(lines: list[re.Match[str]], score: re.Match[str]) -> float | None:
    """A chance of 1 is 1% beside a 95, and certain beside a "yes 0.9". None if nothing shows."""
    if any(float(line["chance"] or 0) > 1 for line in [*lines, score]):
        return 0.01
    return 1.0 if any(line["chance"] and line["label"].lower() == "yes" for line in lines) else None


def _chance(line: re.Match[str], one: float | None) -> float | None:
    """From 0 to 1, whether it was written as 95 or as 0.95."""
    written = line["chance"] or "100"
    if written == "1":
        return one
    return float(written) / 100 if float(written) > 1 else float(written)


def _ratings(chance: float) -> dict[str, float]:
    """Share a chance between the nearest ratings: 0.9 is 0.4 of a 4 and 0.6 of a 5."""
    steps, beyond = divmod(round(chance * 100), 25)
    shares = {str(steps + 1): 1 - beyond / 25, str(steps + 2): beyond / 25}
    return {rating: round(share, 2) for rating, share in shares.items() if share}
