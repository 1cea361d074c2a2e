"""A probability for each label, from the log-probabilities at the label's token."""

import math
from collections.abc import Mapping
from typing import Any

from selfrag_graph.backends.estimates import normalised
from selfrag_graph.roles import JudgeName
from selfrag_graph.roles.labels import label_of

Token = dict[str, Any]


def label_probabilities(
    name: JudgeName, replies: Mapping[str, str], tokens: list[Token], stated: str
) -> tuple[dict[str, float], float] | None:
    """The labels' normalised probabilities, and their share of all probability.

    None unless the reply begins with the stated label: after other words, a token's rivals
    say how the sentence might go on, not what the verdict might be.
    """
    first = next((token for token in tokens if any(map(str.isalnum, token["token"]))), None)
    if first is None or _label(name, replies, first["token"]) != stated:
        return None

    rivals = {r["token"]: math.exp(r["logprob"]) for r in first.get("top_logprobs") or []}
    rivals.setdefault(first["token"], math.exp(first["logprob"]))
    found = dict.fromkeys(replies.values(), 0.0)
    for token, probability in rivals.items():
        if label := _label(name, replies, token):
            found[label] = found.get(label, 0.0) + probability
    return normalised(found, rivals.values()), min(sum(found.values()), 1.0)


def lines_of(tokens: list[Token]) -> list[tuple[str, list[Token]]]:
    """Each line of a reply such as "2: yes", with the tokens after its number."""
    lines: list[tuple[str, list[Token]]] = []
    text, after = "", []
    for token in [*tokens, {"token": "\n"}]:
        head, *rest = token["token"].split("\n")
        if any(mark in text for mark in ":.)"):
            after.append(token)
        text += head
        if rest:
            lines.append((text.strip(), after))
            text, after = rest[-1], []
    return lines


def _label(name: JudgeName, replies: Mapping[str, str], token: str) -> str | None:
    """The label that a token spells, or that it begins: "part" for "partial"."""
    word = token.strip(" \n\t*\"'`▁").lower()
    begun = [label for reply, label in replies.items() if len(word) > 2 and reply.startswith(word)]
    return begun[0] if begun else label_of(name, word)
