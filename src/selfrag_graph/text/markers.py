"""What a model writes beside its text: citation markers, and thinking.

`[passage 2]` can't be mistaken, and chat models are asked for it. A bare `[2]` may as well be a
list, an index, a key to press or a passage's own footnote, so where it stands and what the passages
say decide. In doubt it stays: a stray marker does less harm than a missing figure.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage, keywords, terms

# What models call a passage. `\s` also takes the no-break spaces that some put after it.
_NAME = (
    r"(?:(?:passage|source|doc(?:ument)?|id|pasaje|fuente|quelle|abschnitt|источник|отрывок)s?"
    r"|段落|来源|文档|パッセージ|出典)\s?[:：#]?\s?"
)
_AND = r"\s?(?:[-–‑,;，、&和]|,?\s?(?:and|und|et|y|и)\s)\s?"
_NUMBERS = rf"\d{{1,2}}(?:{_AND}(?:{_NAME})?\d{{1,2}})*"
_CODE_OR_BRACKET = re.compile(
    r"```.*?```|~~~.*?~~~|`[^`\n]+`|\{[^{}\n]*\}|(?:= ?|\w[._][a-z]\w+)\[[^\]\n]*\]"
    # In round brackets, "(source 2)" or "(ID 2)" may well be the documents' own words.
    rf"|(?P<opening>\[\^?|[【［]|[(（](?=passage|段落))\s?(?P<name>{_NAME})?(?P<numbers>{_NUMBERS})"
    r"(?:†[^\]】\n]*)?\s?(?(name)[\]】］)）]|[\]】］])(?!\((?!passage))",
    re.DOTALL | re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?:[)）\]*_]|</sup>)*(?:[.!?](?!\w)|[。！？؟]|[ \t]*(?:\||\r?\n|\Z))")
_CLAUSE_END = re.compile(r"[)）*_]*[,;:，；：、]")
# "The open slots are [3]." would say nothing without its bracket. "Yes, it is [3]." would.
_VALUE_FOLLOWS = re.compile(r"(?i)(?<!\bit)(?<!\bthey)(?<!\bthere) (?:is|are|was|were) \Z")
_WRAPPERS = [("(", ")"), ("（", "）"), ("[", "]"), ("*", "*"), ("_", "_"), ("<sup>", "</sup>")]

Bracket = re.Match[str]
_THINKING = {f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning")}
_THINKING["[THINK]"] = "[/THINK]"
_CLOSING = re.compile("|".join(map(re.escape, _THINKING.values())))


def take_markers(
    marked: str, passages: Sequence[str], *, keep_unknown: bool = False
) -> tuple[str, dict[str, list[int]]]:
    """The text without markers, and for each marked sentence the passages it cites, from 0.

    A marker whose number no passage has is dropped, unless `keep_unknown` leaves it in the text.
    """
    text, position = "", 0
    marks: list[tuple[int, int]] = []
    for marker in _markers(marked, passages):
        if keep_unknown and not _is_known(marker, passages):
            continue
        text, position = _unwrapped(text + marked[position : marker.start()], marker, marker.end())
        if marks and _only_joins(text[marks[-1][0] :]):
            text, position = _unwrapped(text[: marks[-1][0]], marker, position)
        marks += [(len(text), number - 1) for number in _numbers(marker)]
    text += marked[position:]

    spans = split_sentences(text)
    starts = [span.start for span in spans]
    cites: dict[str, list[int]] = {}
    for offset, index in dict.fromkeys(marks):
        if spans and 0 <= index < len(passages):
            cited = cites.setdefault(spans[max(bisect_left(starts, offset) - 1, 0)].text, [])
            cited += [index] * (index not in cited)
    return text.strip(), cites


def _unwrapped(before: str, marker: Bracket, end: int) -> tuple[str, int]:
    """Widen a marker over the pairs around it, as in `(**[1]**)`, and the space before them."""
    for opening, closing in _WRAPPERS:
        if before.endswith(opening) and marker.string.startswith(closing, end):
            return _unwrapped(before.removesuffix(opening), marker, end + len(closing))
    return before.rstrip(" \t\u00a0\u202f"), end


def _markers(marked: str, passages: Sequence[str]) -> list[Bracket]:
    evidence = "\n".join(passages)
    brackets = [b for b in _CODE_OR_BRACKET.finditer(marked) if b["numbers"]]
    brackets = [bracket for bracket in brackets if not _is_copied(bracket, evidence)]
    found: list[Bracket] = []
    for bracket in reversed(brackets):
        gap = marked[bracket.end() : found[0].start()] if found else "."
        # A sentence that ends with `[passage 2]` shows how its writer cites.
        named = found and found[0]["name"] and not re.search(r"[.!?]\s|[。！？\n]", gap)
        in_a_row = _only_joins(re.sub("[*_()]", "", gap))
        if not _is_bare(bracket) or (
            not named and _stands_as_a_marker(bracket, passages, in_a_row)
        ):
            found.insert(0, bracket)
    # One that touches a word, as in `argv[1]`, counts only in a text that has no other kind.
    touching = re.compile(r"[A-Za-z0-9_](?:\[\d+\])*\Z")
    return [b for b in found if not (_is_bare(b) and touching.search(_before(b)))] or found


def _is_bare(bracket: Bracket) -> bool:
    return bracket["opening"] == "[" and not bracket["name"]


def _is_known(bracket: Bracket, passages: Sequence[str]) -> bool:
    return all(1 <= number <= len(passages) for number in _numbers(bracket))


def _is_copied(bracket: Bracket, evidence: str) -> bool:
    """Whether the bracket is a passage's own content, as in "1931.[2]" or "press 2"."""
    numbers = re.findall(r"\d+", bracket["numbers"])
    word = re.search(r"\w+\W*\Z", _before(bracket))
    if word and f"{word[0]}{bracket[0]}" in evidence:
        return True
    if not _is_bare(bracket):
        return False
    if len(numbers) > 1:
        return f" {' '.join(numbers)} " in f" {' '.join(keywords(evidence))} "
    ending = re.search(r"(\w+)[ :=]*\Z", _before(bracket))
    said = ending and rf"(?i)\b{ending[1]}[ :=]+\[?{numbers[0]}\b(?![.,]\d)"
    return bool(said and re.search(said, evidence))


def _stands_as_a_marker(bracket: Bracket, passages: Sequence[str], in_a_row: bool) -> bool:
    """Whether a bare `[2]` cites: it ends a sentence or clause, or follows passage 2's words."""
    numbers, before, after = _numbers(bracket), _before(bracket), bracket.string[bracket.end() :]
    closes = in_a_row or _SENTENCE_END.match(after) or re.search(r"[.!?。！？]\s*\Z", before)
    if _VALUE_FOLLOWS.search(before):
        return False
    if not _is_known(bracket, passages):
        # A writer may make up a passage's number. A list, or a figure in the passages, is content.
        invented = re.fullmatch("[1-9]", bracket["numbers"])
        return bool(closes and invented and invented[0] not in keywords(" ".join(passages)))
    if closes or _CLAUSE_END.match(after):
        return True
    clause = re.split(r"[.!?\]]\s", before)[-1]
    named = " ".join(passages[number - 1] for number in numbers)
    after_a_word = re.search(r"\S \Z", before) and keywords(before.split()[-1])
    return bool(after_a_word) and len(terms(clause)) > 1 and coverage(clause, named) > 0.5


def _only_joins(between: str) -> bool:
    """Whether only a comma or a stop word lies between two markers: "[1], [2]", "[1] and [2]"."""
    joins = re.fullmatch(r"[ \u00a0\u202f,;，、&-]*(?:\w{1,3} ?)?", between)
    return bool(joins) and not keywords(between)


def _before(bracket: Bracket) -> str:
    return bracket.string[max(bracket.start() - 200, 0) : bracket.start()]


def _numbers(bracket: Bracket) -> list[int]:
    """Its numbers, with a range such as `1-3` spelled out."""
    ranges = re.findall(r"(\d+)(?:\s?[-–‑]\s?(\d+))?", bracket["numbers"])
    return [n for first, last in ranges for n in range(int(first), int(last or first) + 1)]


def visible(reply: str) -> str:
    """A reply without the thinking that some models put before it.

    Some templates open the thinking in the prompt, so the reply has only the closing tag. A tag
    that the reply talks about stays: "It ends with `</think>`."
    """
    reply = reply.strip()
    for opening, closing in _THINKING.items():
        if reply.startswith(opening):
            end = next((tag for tag in _endings(reply) if tag[0] == closing), None)
            rest = (reply[end.end() :] if end else reply.partition(closing)[2]).strip()
            return visible(rest) if rest.startswith(tuple(_THINKING)) else rest
    end = next(_endings(reply), None)
    return reply[end.end() :].strip() if end else reply


def visible_so_far(start: str, *, thinking: bool) -> str:
    """What may be shown of a reply that is still coming. `thinking` says that it opens unmarked."""
    shown = visible(start)
    if thinking and shown == start.strip():
        return ""
    return "" if any(opening.startswith(shown) for opening in _THINKING) else shown


def _endings(reply: str) -> Iterator[re.Match[str]]:
    """Find the closing tags that end some thinking, and not those in code or within a sentence."""
    for tag in _CLOSING.finditer(reply):
        before, after = reply[: tag.start()], reply[tag.end() :]
        quoted = before.endswith(tuple("`\"'“‘(")) and after.startswith(tuple("`\"'”’)"))
        in_code = before.count("`") % 2 and "`" in after
        in_sentence = re.search(r"[\w,:] \Z", before[-2:]) and not after.startswith("\n")
        is_pair = any(o in before[1:] for o, closing in _THINKING.items() if closing == tag[0])
        is_subject = not before and re.match(r" [a-z]+ \w", after)
        if not (quoted or in_code or in_sentence or is_pair or is_subject):
            yield tag
