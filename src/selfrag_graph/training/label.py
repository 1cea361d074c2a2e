"""Stage 1: labelled examples, from what the questions' rows say and from a teacher."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from pydantic import BaseModel, ConfigDict, Field

from selfrag_graph.base.files import read_objects
from selfrag_graph.base.passage import Passage
from selfrag_graph.corpus import Corpus
from selfrag_graph.errors import InputError, validating
from selfrag_graph.roles import Backend, JudgeName, Request, Writer
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.training.examples import Example
from selfrag_graph.training.gold_labels import examples_from_answer, find, swapped

__all__ = ["Labeller", "Question", "read_questions"]

_SEARCHED = 10
_JUDGED = 3
_ASK = (
    "{heading}\n{text}\n\nWrite one short question that the text above answers. "
    "Name its subject, and reply with the question alone."
)


class Question(BaseModel):
    """A line of a questions file."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    question: str = Field(min_length=1)
    answers: list[str] = Field(default_factory=list)
    gold: list[str] = Field(default_factory=list)
    """The ids of the documents that hold the answer."""
    retrieve: bool | None = None
    """Whether it needs evidence. A row that says so, and has no answers, labels only the gate."""


def read_questions(path: Path) -> list[Question]:
    questions = []
    for where, row in read_objects(path):
        with validating(f"question in {where}"):
            questions.append(Question.model_validate(row))
    if not questions:
        raise InputError(f"{path} has no questions")
    return questions


class Labeller:
    """The teacher is asked only for what a question's row leaves open."""

    def __init__(
        self, corpus: Corpus, teacher: Backend, writer: Writer, questions: Sequence[Question] = ()
    ) -> None:
        self._corpus, self._teacher, self._writer = corpus, teacher, writer
        self.missed: list[str] = []
        """Questions whose gold passage wasn't found."""
        self._answers_in: dict[str, list[str]] = defaultdict(list)
        for question in questions:
            for id in question.gold:
                self._answers_in[id] += question.answers[:1]

    def label_passage(self, passage: Passage) -> list[Example]:
        """Have a question written about the passage, and label that."""
        asked = Request(question=_ASK.format(heading=passage.heading, text=passage.text))
        written = re.search(r"[^\W\d][^\n:?]{8,}\?", self._writer.invoke(asked).text)
        return self.label(Question(question=written[0])) if written else []

    def label(self, row: Question) -> list[Example]:
        asked = Request(question=row.question)
        if row.retrieve is None and not row.answers:
            examples = self._ask("gate", [asked])
            direct = any(example.label in ("no", "creative") for example in examples)
            return [*examples, *(self._direct(asked) if direct else self._taught(asked))]
        if row.retrieve is False:
            replies = [asked.model_copy(update={"draft": reply}) for reply in row.answers[:1]]
            return [
                Example.of("gate", asked, "no"),
                *(Example.of("utility", r, "5") for r in replies),
            ]
        return [Example.of("gate", asked, "retrieve"), *(self._known(row) if row.answers else [])]

    def _known(self, row: Question) -> list[Example]:
        found = self._search(row.question)
        answers = [answer.strip(" .,;") for answer in row.answers]
        held = [(passage, a) for passage in found for a in answers if find(a, passage.text)]
        golds = [(p, answer) for p, answer in held if p.id in row.gold or not row.gold]
        if not (golds or row.gold):  # the answer is in other words than the documents'
            return self._taught(Request(question=row.question))
        if not golds:
            self.missed.append(row.question)
        rivals = [p for p in found if p.id not in row.gold and all(p is not h for h, _ in held)]
        return [
            example
            for gold, answer in golds[:1]
            for example in examples_from_answer(
                row.question, answer, gold, next(iter(rivals), None), self._answers_in[gold.id]
            )
        ]

    def _taught(self, asked: Request) -> list[Example]:
        """The teacher's verdicts on the top passages, and on a draft from each."""
        found = self._search(asked.question)[:_JUDGED]
        requests = [asked.model_copy(update={"passages": [passage]}) for passage in found]
        examples = self._ask("relevance", requests)
        for request, draft in zip(requests, self._writer.batch(requests), strict=True):
            examples += self._checked(request, draft.text)
        return examples

    def _checked(self, request: Request, draft: str) -> Iterator[Example]:
        if not draft:
            return
        claims = [request.model_copy(update={"draft": s.text}) for s in split_sentences(draft)]
        for example in self._ask("support", claims):
            yield example
            # Writers mostly stay with the evidence, so there would be few negatives.
            true = example.draft if example.label == "full" else None
            for untrue in swapped(true or "", request.passages[0].text, Random(true)):
                yield Example.of(
                    "support", request.model_copy(update={"draft": untrue}), "none", "rule"
                )
        yield from self._ask("utility", [request.model_copy(update={"draft": draft})])

    def _direct(self, asked: Request) -> list[Example]:
        reply = self._writer.invoke(asked).text
        return self._ask("utility", [asked.model_copy(update={"draft": reply})] if reply else [])

    def _ask(self, role: JudgeName, requests: list[Request]) -> list[Example]:
        verdicts = self._teacher.judge(role).batch(requests) if requests else []
        pairs = zip(requests, verdicts, strict=True)
        return [example for pair in pairs for example in Example.judged(role, *pair)]

    def _search(self, question: str) -> list[Passage]:
        return [Passage.model_validate(hit) for hit in self._corpus.search(question, k=_SEARCHED)]
