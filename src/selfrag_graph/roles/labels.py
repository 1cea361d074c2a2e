"""Each judge's labels, and how to read one from what a judge says."""

import re
from collections.abc import Iterable
from typing import Literal

from selfrag_graph.text.markers import visible

JudgeName = Literal["gate", "relevance", "support", "utility"]
WriterName = Literal["writer", "rewriter"]

_PARTLY = "partial, partly, partially"

_WORDINGS: dict[JudgeName, dict[str, str]] = {
    "gate": {
        "retrieve": "search, retrieve, retrieval, yes, true",
        "no": "chat, no, no retrieval, no search, direct, small talk, false",
        "creative": "write, creative",
        "off_topic": "other, off topic",
        "continue": "continue, continue to use evidence, more",
    },
    "relevance": {
        "relevant": "yes, relevant, true",
        "partial": f"{_PARTLY}, partly relevant, partially relevant, somewhat relevant",
        "irrelevant": "no, irrelevant, not relevant, non relevant, false",
    },
    "support": {
        "full": "yes, full, fully, supported, fully supported, full support, true",
        "partial": f"{_PARTLY}, partly supported, partially supported, partial support, "
        "not fully supported",
        "none": "no, none, unsupported, not supported, no support, no support contradictory, "
        "contradicted, contradictory, false",
    },
    "utility": {n: f"{n}, utility {n}, {n} 5, {n} out of 5" for n in "12345"},
}

ROLES = ("gate", "relevance", "writer", "support", "utility", "rewriter")
LABELS = {judge: tuple(labels) for judge, labels in _WORDINGS.items()}

_LABEL_OF = {
    judge: {wording: label for label, all_ in labels.items() for wording in all_.split(", ")}
    for judge, labels in _WORDINGS.items()
}
# These name a verdict even in the middle of a sentence. "No" or "other" there doesn't.
_UNAMBIGUOUS = re.compile(r"relevant|supported|contradicted|retriev")
_ANNOUNCEMENT = re.compile(
    r"\b(?:answer|verdict|label|rating|score|grade|decision|conclusion|relevance|support)\b"
    r"[\s*_\"']*(?:[:=]|is\b:?)|\b(?:supported|relevant)[\s*_\"']*[:=]"
    r"|\b(?:so|therefore|thus|hence|rate (?:it|this)(?: as)?(?: an?)?)\b"
)
_DOUBT = re.compile(
    r"\b(?:whether|if|unless|cannot|can t|unable|sorry|unsure|unclear|not sure|maybe|might|or"
    r"|doubt\w*|unlikely|false)\b"
)
_NEGATION = re.compile(r"\b(?:not|no|never|nothing|none|neither|hardly|barely|without)\b|n t\b")
_SECOND_THOUGHTS = re.compile(
    r"\b(?:but|however|although|though|except|wait|actually|part(?:ly|ial\w*)|unsupported"
    r"|irrelevant|contradict\w*|differ\w*)\b|(?:\bnot|n t) (?:\w+ )?(?:support|relevant)"
)
# "The wording differs but the meaning is the same" takes nothing back.
_FILLER = r"(?:(?:but|although|though|however|the|it|its|is|s|are|they|in|uses|slightly) )*"
_ONLY_WORDING = re.compile(
    rf"\b{_FILLER}(?:(?:word|phras)\w* {_FILLER}differ\w*|differ\w* {_FILLER}(?:word|phras)\w*"
    rf"|(?:meaning|means|says) {_FILLER}(?:same|identical|matches)|same meaning)\b"
)
_OPPOSITE = {"relevant": "irrelevant", "full": "none", "retrieve": "no"}


def label_of(judge: JudgeName, text: str) -> str | None:
    """The label that the whole text spells, whatever its case, spacing and decoration."""
    return _LABEL_OF[judge].get(_plain(text))


def is_hedged(text: str) -> bool:
    """Whether it denies or doubts the label that it names: "not Paris", "Paris or Rome"."""
    return any(pattern.search(_plain(text)) for pattern in (_NEGATION, _DOUBT))


def read_label(
    judge: JudgeName, reply: str, *, cut_off: bool = False, shown: Iterable[str] = ()
) -> str | None:
    """The label that a reply means, or None when that is in doubt.

    `shown` is the text that the judge was given. What the reply copies from it counts for nothing.
    """
    reply = visible(reply).lower()
    if label := label_of(judge, reply):
        return label
    if cut_off:
        first, *rest = re.split(r"[.\n]", reply)
        return _opening(judge, [first, *rest]) if label_of(judge, first) else None

    sentences = _own_sentences(reply, shown)
    if not sentences:
        return None
    last = sentences[-1]
    for at in reversed(range(len(sentences))):
        _, *announced = _ANNOUNCEMENT.split(sentences[at])
        if announced and (label := _opening(judge, [announced[-1], *sentences[at + 1 :]])):
            return label
    return (
        label_of(judge, last)
        or _opening(judge, sentences)
        or label_of(judge, re.split(r"[:,]", last)[-1])
        or _mention(judge, last)
    )


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.lower()))


def _own_sentences(reply: str, shown: Iterable[str]) -> list[str]:
    """The reply's sentences, less its questions and whatever it repeats of the text shown."""
    source = " ".join(" ".join(shown).lower().split())

    def copied(text: str) -> bool:
        plain = _plain(text)
        return text.strip() in source if "[" in text else " " in plain and plain in _plain(source)

    reply = re.sub(
        r'"[^"\n]*"|“[^”\n]*”|`[^`\n]*`|\[[^\]\n]*\]',
        lambda quote: " " if copied(quote[0]) else quote[0],
        reply,
    )
    sentences = re.split(r"(?<=[.!?])\s+|(?<!:)\n+", reply)
    return [s for s in sentences if _plain(s) and not s.endswith("?") and not copied(s)]


def _opening(judge: JudgeName, sentences: list[str]) -> str | None:
    """The label before the first punctuation, as in "No, it is about shipping".

    A pass doesn't count when what follows takes it back.
    """
    head, *rest = re.split(r"[,;:(–—]|\s-\s|\sbecause\b", sentences[0].lstrip(" ,:"), maxsplit=1)
    label = label_of(judge, head)
    afterwards = _plain(" ".join([*rest, *sentences[1:]]))
    retracted = _SECOND_THOUGHTS.search(_ONLY_WORDING.sub("", afterwards))
    return None if retracted and label in _OPPOSITE else label


def _mention(judge: JudgeName, sentence: str) -> str | None:
    """The one label that a sentence asserts, as in "This passage isn't relevant"."""
    plain = _plain(sentence)
    wordings = sorted(filter(_UNAMBIGUOUS.search, _LABEL_OF[judge]), key=len, reverse=True)
    mentions = list(re.finditer(rf"\b(?:{'|'.join(wordings)})\b", plain)) if wordings else []
    if len(mentions) != 1 or _DOUBT.search(plain):
        return None
    label = _LABEL_OF[judge][mentions[0][0]]
    if _NEGATION.search(plain[: mentions[0].start()]):
        return _OPPOSITE.get(label)
    hedged = _SECOND_THOUGHTS.search(plain) or re.search(r"\b(?:only|part|no|not)\b", plain)
    return None if hedged and label in _OPPOSITE else label
