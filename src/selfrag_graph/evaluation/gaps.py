"""Group the questions that went unanswered by subject, to show what the documents lack."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from selfrag_graph.base.passage import Passage
from selfrag_graph.core.result import Answer, Reason
from selfrag_graph.core.state import Json
from selfrag_graph.text.words import keywords, terms

__all__ = ["Gap", "Section", "Unanswered", "gaps_in"]

_CLOSEST, _SUBJECT_WORDS = 3, 3
# The least likeness within a subject. Two questions of three keywords each need one in common.
_LIKE_IN_WORDS, _LIKE_IN_MEANING = 0.3, 0.15
# Embedders differ in how alike they find unrelated texts. These show where their scale starts.
_UNRELATED = ["volcano", "invoice", "violin lesson", "knee surgery", "tomato soup", "election"]
# Words of asking, which say nothing of the subject.
_ASKING = terms(
    "cost get give go happen know long make many much need offer often possible price take tell "
    "use want way"
)

Embed = Callable[[list[str]], Any]


class Section(BaseModel, frozen=True):
    label: str
    """Its file and headings, or else its document's id."""
    source: str | None = None


class Unanswered(BaseModel):
    question: str
    """The question, or the part of it that found no answer."""
    kind: Literal["nothing_close", "turned_down"]
    """`turned_down` if a passage was graded relevant, and no answer from it passed."""
    reason: Reason | None
    """None for a part of a question that was otherwise answered."""
    closest: list[Section]


class Gap(BaseModel):
    subject: str
    """The words that its questions share most."""
    count: int
    nothing_close: int
    """Nothing close was found: the documents may need a new page."""
    turned_down: int
    """Something close was turned down: it may lack the fact, or a check may be too strict."""
    closest: list[Section]
    questions: list[Unanswered]


def gaps_in(results: Iterable[Answer], embed: Embed = lambda texts: None) -> list[Gap]:
    """The abstentions and unanswered parts among these results, with the largest subject first.

    They are grouped by meaning if `embed` gives vectors, and otherwise by the words they share.
    """
    results = list(results)
    # A word in many answered questions, such as the product's name, doesn't tell subjects apart.
    answered = {result.question for result in results if result.status != "abstained"}
    uses = Counter(term for question in answered for term in terms(question))
    ignored = _ASKING | {term for term, n in uses.items() if n > max(5, len(answered) / 4)}
    unanswered = [each for result in results for each in unanswered_in(result)]
    gaps = [_gap(group, ignored) for group in _by_subject(unanswered, ignored, embed)]
    return sorted(gaps, key=lambda gap: -gap.count)


def unanswered_in(result: Answer) -> Iterator[Unanswered]:
    # A clarifying question, or a language that the models can't read, shows no lack of documents.
    if result.status == "abstained" and result.reason not in ("ambiguous", "language"):
        found = [] if result.reason == "out_of_scope" else result.passages
        close = any(passage.grade in ("relevant", "partial") for passage in found)
        yield _entry(result.question, close, result.reason, found)
    held = {passage.key: passage for passage in result.passages}
    for part in result.unanswered:
        # A result's passages carry the grades of the whole question. The trace has the part's.
        graded: list[Json] = []
        focus = None
        for entry in result.trace:
            focus = entry["waiting"][0] if entry.get("waiting") else focus
            graded += entry.get("passages", []) if focus == part else []
        graded.sort(key=lambda each: -(each["relevance"] or 0))
        close = any(each["grade"] in ("relevant", "partial") for each in graded)
        yield _entry(part, close, None, [held[g["key"]] for g in graded if g["key"] in held])


def _entry(question: str, close: bool, reason: Reason | None, found: list[Passage]) -> Unanswered:
    sections = [Section(label=p.label or p.id, source=p.source) for p in found]
    return Unanswered(
        question=question,
        kind="turned_down" if close else "nothing_close",
        reason=reason,
        closest=list(dict.fromkeys(sections))[:_CLOSEST],
    )


def _by_subject(
    unanswered: list[Unanswered], ignored: frozenset[str], embed: Embed
) -> list[list[Unanswered]]:
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import pdist

    if len(unanswered) < 2:
        return [unanswered] if unanswered else []
    texts = [" ".join(_telling(each.question, ignored)) or each.question for each in unanswered]
    if (vectors := embed([*texts, *(each.question for each in unanswered), *_UNRELATED])) is None:
        bags = [terms(text) or {text} for text in texts]
        words = {word for bag in bags for word in bag}
        distances = pdist([[word in bag for word in words] for bag in bags], "cosine")
        farthest = 1 - _LIKE_IN_WORDS
    else:
        telling, whole, unrelated = np.split(vectors, [len(texts), 2 * len(texts)])
        # A whole question gives its words their sense, but alone it is grouped by how it is put.
        distances = pdist(telling + whole / 2, "cosine")
        farthest = (1 - _LIKE_IN_MEANING) * pdist(unrelated, "cosine").mean()
    clusters = fcluster(linkage(np.nan_to_num(distances), "average"), farthest, "distance")
    groups = defaultdict(list)
    for cluster, each in zip(clusters, unanswered, strict=True):
        groups[cluster].append(each)
    return list(groups.values())


def _telling(question: str, ignored: frozenset[str]) -> list[str]:
    return [word for word in keywords(question) if terms(word) - ignored]


def _gap(group: list[Unanswered], ignored: frozenset[str]) -> Gap:
    turned_down = sum(each.kind == "turned_down" for each in group)
    named = Counter(section for each in group for section in each.closest)
    return Gap(
        subject=_subject([each.question for each in group], ignored),
        count=len(group),
        nothing_close=len(group) - turned_down,
        turned_down=turned_down,
        closest=[section for section, _ in named.most_common(_CLOSEST)],
        questions=group,
    )


def _subject(questions: list[str], ignored: frozenset[str]) -> str:
    """Name a group by the keywords that most of its questions have, as they were first spelt."""
    spelt: dict[frozenset[str], str] = {}
    uses: Counter[str] = Counter()
    for question in questions:
        own = _telling(question, ignored)
        uses.update(dict.fromkeys((spelt.setdefault(terms(word), word) for word in own), 1))
    common = [word for word, n in uses.most_common(_SUBJECT_WORDS) if 2 * n > len(questions)]
    return " ".join(common or [word for word, _ in uses.most_common(1)]) or questions[0]
