"""Say a thing once, where the answers to two parts of a question both have it."""

import re

from selfrag_graph.core.state import Finding, Json
from selfrag_graph.text.sentences import split_sentences, without
from selfrag_graph.text.words import stem

_ARTICLES = ("a", "an", "the")
# "Yes." is in "Yes, we do.", and may answer another part.
_LEAST_WORDS = 3


def without_repeats(found: list[Finding]) -> list[Finding]:
    """Cut each sentence that another finding says in full. Of two that are equal, the first stays.

    "Express costs $25." goes for "Express shipping costs $25 per order.", if both cite one quote.
    """
    kept = [*found]
    for at in reversed(range(len(kept))):
        each, others = kept[at], [s for f in kept[:at] + kept[at + 1 :] for s in f["sentences"]]
        repeats = {s["text"] for s in each["sentences"] if any(_says(o, s) for o in others)}
        # A list needs each step, and a disagreement both sides.
        spans = [s for s in split_sentences(each["text"]) if s.kind == "prose"]
        if cut := [span for span in spans if span.text in repeats and not each["conflict"]]:
            left = [s for s in each["sentences"] if s["text"] not in {span.text for span in cut}]
            kept[at] = {**each, "text": without(each["text"], cut), "sentences": left}
    return kept


def _says(longer: Json, sentence: Json) -> bool:
    """Whether it has the sentence's quotes, and all of its words in the same order."""
    quotes, wanted = sentence["citations"], _words(sentence["text"])
    backed = longer["support"] == "full" and all(c in longer["citations"] for c in quotes)
    rest = iter(_words(longer["text"]))
    in_order = len(wanted) >= _LEAST_WORDS and all(word in rest for word in wanted)
    return bool(quotes) and backed and in_order


def _words(text: str) -> list[str]:
    """Split only at spaces, so that "non-members" isn't "members", nor "1.5" "5"."""
    bare = (re.sub(r"^[*_(“\"]+|[*_)”\".,;:!]+$", "", word) for word in text.lower().split())
    return [stem(word) for word in bare if word and word not in _ARTICLES]
