"""Decide whether an answer is right."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from selfrag_graph.backends.resolve import BackendLike, Resolver, is_backend
from selfrag_graph.base.passage import Passage
from selfrag_graph.errors import InputError, ModelError
from selfrag_graph.evaluation.journal import Journal
from selfrag_graph.evaluation.questions import Question
from selfrag_graph.roles import Request, Role, Verdict, as_judge
from selfrag_graph.text.language import language_of
from selfrag_graph.text.sentences import split_sentences

GraderLike = BackendLike | Callable[[dict[str, Any], str], bool]
"""A model, or a function of the question's row and the answer."""

MAX_WORDS = 120

# Not a decimal point, nor a minus sign: 2.5 isn't 25, and -5 isn't 5.
_PUNCTUATION = re.compile(r"(?!(?<=\d)\.\d|(?<!\w)-\d)[^\w\s]|_")


class Grader:
    """Grades answers. By default a right one contains a gold one, and has at most `max_words`."""

    def __init__(self, how: GraderLike | None, max_words: int, journal: Journal) -> None:
        self._how, self._max_words, self._journal = how, max_words, journal
        self._judge = None
        if how is not None and is_backend(how):
            self._judge = as_judge("support", Resolver("critics").role("support", how))
        self._is_function = how is not None and self._judge is None

    def admit(self, questions: list[Question]) -> None:
        """Refuse what can't be graded, before anything is paid for."""
        for question in [] if self._is_function else questions:
            if question.answers is None and question.retrieve is not False:
                raise InputError(
                    f'the question {question.question!r:.80} has no "answers": list the right '
                    "ones, or give an empty list where the right outcome is to abstain"
                )

    def is_right(self, question: Question, answer: str) -> bool:
        golds = question.answers or []
        if question.choices and not self._is_function:
            return answer.casefold() in map(str.casefold, golds)
        if self._judge:
            return any(self._backs(self._judge, question.question, answer, g) for g in golds)
        if callable(self._how):
            return bool(self._how(question.model_dump(exclude_none=True), answer))
        # Without a limit, pasting a whole passage would count as right.
        limit = max([self._max_words, *(len(gold.split()) for gold in golds)])
        return _length(answer) <= limit and holds(answer, golds)

    def _backs(self, judge: Role[Verdict], question: str, answer: str, gold: str) -> bool:
        """Ask the support judge whether the answer backs the gold one."""

        def ask() -> bool:
            request = Request(question=question, passages=[Passage(text=answer)], draft=gold)
            verdict = judge.invoke(request)
            if not verdict.probabilities:
                raise ModelError(f"the grader's verdict can't be read: it {verdict.note}")
            return verdict.p("full") >= 0.5 and not verdict.no_claim

        return bool(self._journal.once([judge.identity, question, answer, gold], ask))


def holds(text: str, golds: Iterable[str]) -> bool:
    """Look for a gold answer as whole words: "It's the Nile." has "nile", but "Niles" hasn't."""
    gap = "" if language_of(text) == "zh" else " "
    said = gap.join(["", *_normalised_words(text), ""])
    wanted = [gap.join(_normalised_words(gold)) for gold in golds]
    return any(gold and f"{gap}{gold}{gap}" in said for gold in wanted)


def _length(answer: str) -> int:
    """Count its words. A list is only right when whole, so its longest item stands for it."""
    prose, items = 0, list[int]()
    for span in split_sentences(answer):
        words, marked = len(span.text.split()), span.lead < span.start
        if marked and span.kind in ("item", "code"):
            items.append(words)
        elif span.kind == "item" and items:
            items[-1] += words
        else:
            prose += words
    return prose + max(items, default=0)


def _normalised_words(text: str) -> list[str]:
    said = _PUNCTUATION.sub("", text.lower()).split()
    return [word for word in said if word not in ("a", "an", "the")] or said
