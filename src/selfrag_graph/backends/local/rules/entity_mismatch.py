"""Notice a question about "plan C" when the evidence is about plans A and B.

Small models take such evidence for an answer, since all but one word of the question match.
"""

import re
from collections.abc import Iterator

from selfrag_graph.text.words import keywords, stem, words

_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_ARTICLES = ("", "the", "a", "an", "our", "your")


def missing_sibling(question: str, text: str, heading: str = "") -> str | None:
    """What the question asks about, if the evidence lacks it but names others of its kind.

    A year counts when the heading names another: "Rates 2023" doesn't answer for 2024.
    """
    evidence = f"{heading}\n{text}"
    years, dated = set(_YEAR.findall(question)), set(_YEAR.findall(heading))
    if years and dated and not years & set(_YEAR.findall(evidence)):
        return str(min(years))

    held = set(map(stem, words(evidence)))
    named = [(form, stem(kind), name) for form, kind, name in _mentions(evidence) if _is_name(name)]
    asked = set(map(stem, words(question)))
    for form, kind, name in _mentions(question):
        siblings = {stem(other) for *group, other in named if group == [form, stem(kind)]}
        # A word in lower case may be a mere adjective, so it takes more to rule it out.
        if stem(name) not in held and len(siblings - asked) >= (1 if _is_name(name) else 2):
            return f"{kind} {name}" if form == "label" else f"{name} {kind}"
    return None


def _mentions(text: str) -> Iterator[tuple[str, str, str]]:
    """Find ("label", "plan", "B") in "plan B", and ("name", "tier", "Gold") in "the Gold tier"."""
    for clause in re.split(r"[.,;:!?()>\n]", re.sub(r"['’]\w{1,2}\b", "", text)):
        found = words(clause)
        windows = zip(["", *found], found, found[1:], [*found[2:], ""], strict=False)
        for before, first, second, after in windows:
            if not keywords(first) or first.isdigit():
                continue
            counts = second.isdigit() and after.islower() and after.endswith("s") and len(after) > 3
            if _is_label(second) and not counts:  # "get 28 days" is no label
                yield "label", first, second
            elif before.lower() in _ARTICLES and keywords(second) and (before or second.islower()):
                yield "name", second, first


def _is_label(word: str) -> bool:
    return word.isdigit() or (len(word) == 1 and word not in "aI")


def _is_name(word: str) -> bool:
    return _is_label(word) or word[0].isupper()
