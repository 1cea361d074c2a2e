"""One call to a chat model that checks each sentence of a draft, and rates the draft.

1: yes 95 "within five working days"
2: no 5
USEFUL: 90
MISSING: What is the deductible?
"""

import re
from typing import Any

from selfrag_graph.backends.chat import prompts
from selfrag_graph.backends.chat.client import Client
from selfrag_graph.backends.chat.drafts import own_words, take_lines
from selfrag_graph.backends.chat.prompts import NO_CLAIM, Prompt
from selfrag_graph.backends.chat.rendering import compose, for_check, shortened, unescape
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.roles import Cost, Request, Verdict
from selfrag_graph.roles.messages import JointCheck
from selfrag_graph.text.quotes import locate
from selfrag_graph.text.sentences import split_sentences

_LINE = re.compile(
    rf"\W*(?P<number>\d+)\W+(?P<label>yes|partial|no|{NO_CLAIM})\b"
    r"[*,: ]*(?P<chance>\d{1,3}\b)?%?(?P<rest>.*)",
    re.IGNORECASE,
)
_QUOTE = re.compile(r'(?<!\S)["“](.+?)["”](?=[,;]?(?:\s+["“(]|\s*\Z))')
_WORKING = re.compile(r"\((.*\d.*=.*\d.*)\)")
_TOKENS_A_SENTENCE = 100


def check_jointly(client: Client, prompt: Prompt, request: Request) -> Steps[JointCheck]:
    sentences = [span.text for span in split_sentences(request.draft or "")]
    exchange = yield from client.judge(
        lambda share: compose(prompt, for_check(shortened(request, share), sentences)),
        _TOKENS_A_SENTENCE * (len(sentences) + 1),
        None,
        logprobs=False,
    )
    about: dict[str, Any] = {
        "model": exchange.model,
        "prompt": prompt.version,
        "note": exchange.note,
    }
    reply, scores = take_lines(unescape(exchange.text), prompts.USEFUL, request)
    reply, missing = take_lines(reply, prompts.MISSING, request)
    score = re.match(r"(100|\d\d?)\b(?![./]\d)", scores[0]) if len(scores) == 1 else None
    if exchange.cut_off or not score:
        return JointCheck(note=f"said {exchange.text!r:.200}", cost=exchange.cost)

    def stated(**found: Any) -> Verdict:
        return Verdict(source="stated", cost=Cost(), **about, **found)

    own = [s for s in reply.splitlines() if not any(s.strip() in p.text for p in request.passages)]
    lines = [line for line in map(_LINE.fullmatch, own) if line]
    support = [
        _support([line for line in lines if int(line["number"]) == number], request)
        for number in range(1, len(sentences) + 1)
    ]
    return JointCheck(
        support=[stated(**found) if found else None for found in support],
        utility=stated(probabilities=_ratings(int(score[1]))),
        missing=own_words([part for part in missing if part.lower() != "none"], request) or [],
        cost=exchange.cost,
        **about,
    )


def _support(lines: list[re.Match[str]], request: Request) -> dict[str, Any] | None:
    """The fields of a sentence's verdict. None if it is in doubt, or passes on a false quote."""
    if len(lines) != 1:
        return None
    label, rest = lines[0]["label"].lower(), lines[0]["rest"]
    if label == NO_CLAIM:
        return {"probabilities": {"full": 1.0}, "no_claim": True}
    chance = min(int(lines[0]["chance"] or 100), 100) / 100
    pieces = [piece for quote in _QUOTE.findall(rest) for piece in re.split(r"…|\.\.\.", quote)]
    quotes = [
        quote for piece in pieces for p in request.passages if (quote := locate(piece, p.text))
    ]
    if label != "yes":
        # Some models give their certainty of the verdict, which must not turn "no 95" into a pass.
        full = min(chance, 1 - chance, 0.49)
        rest_goes_to = "partial" if label == "partial" else "none"
        return {"probabilities": {"full": full, rest_goes_to: 1 - full}, "quotes": quotes or None}
    if not quotes:
        return None
    working = _WORKING.search(_QUOTE.sub("", rest))
    return {
        "probabilities": {"full": chance, "none": round(1 - chance, 2)},
        "quotes": quotes,
        "derived": [working[1]] if working else None,
    }


def _ratings(score: int) -> dict[str, float]:
    """Share a score out of 100 between the nearest ratings: 90 is 0.4 of a 4 and 0.6 of a 5."""
    steps, beyond = divmod(score, 25)
    shares = {str(steps + 1): 1 - beyond / 25, str(steps + 2): beyond / 25}
    return {rating: round(share, 2) for rating, share in shares.items() if share}
