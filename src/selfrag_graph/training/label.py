"""Stage 1: make labelled examples, from gold answers or else by asking a teacher model."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

from pydantic import BaseModel, ConfigDict, Field

from selfrag_graph.base.passage import Passage
from selfrag_graph.corpus import Corpus
from selfrag_graph.errors import ModelError
from selfrag_graph.roles import Backend, JudgeName, Request, Writer
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.training.examples import Example, verdicts_on
from selfrag_graph.training.gold_labels import examples_from_answer, falsify, locate

_SEARCH_K = 10
_PASSAGES_JUDGED = 3
_PROMPT = (
    "{heading}\n{text}\n\nWrite one short question that the text above answers. "
    "Name its subject, and reply with the question alone."
)


class QuestionRow(BaseModel):
    """A line of a questions file."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    question: str = Field(min_length=1)
    answers: list[str] = Field(default_factory=list)
    gold: list[str] = Field(default_factory=list)
    """The ids of the documents that hold the answer."""
    retrieve: bool | None = None
    """Whether it needs evidence. Without `answers`, the row gives only an example for the gate."""


class Labeller:
    """Label a question from its row's fields, and ask the teacher only where those are absent."""

    def __init__(
        self, corpus: Corpus, teacher: Backend, writer: Writer, rows: Sequence[QuestionRow]
    ) -> None:
        self._corpus, self._teacher, self._writer = corpus, teacher, writer
        self.missed: list[str] = []
        """Questions whose gold passage wasn't found."""
        self._answers_in: dict[str, list[str]] = defaultdict(list)
        for row in rows:
            for id in row.gold:
                self._answers_in[id] += row.answers[:1]

    def label_passage(self, passage: Passage) -> list[Example]:
        """Ask the writer for a question about the passage, and label that question."""
        prompt = _PROMPT.format(heading=passage.heading, text=passage.text)
        asked = Request(question=prompt, verbatim=True)
        written = re.search(r"[^\W\d][^\n:?]{8,}\?", self._writer.invoke(asked).text)
        return self.label(QuestionRow(question=written[0])) if written else []

    def label(self, row: QuestionRow) -> list[Example]:
        asked = Request(question=row.question)
        if row.retrieve is None and not row.answers:
            examples = self._ask("gate", [asked])
            direct = any(example.label in ("no", "creative") for example in examples)
            return examples + (self._rate_reply(asked) if direct else self._from_teacher(asked))
        if row.retrieve is False:
            replies = [asked.model_copy(update={"draft": reply}) for reply in row.answers[:1]]
            ratings = [Example.of("utility", reply, "5") for reply in replies]
            return [Example.of("gate", asked, "no"), *ratings]
        examples = self._from_gold(row) if row.answers else []
        return [Example.of("gate", asked, "retrieve"), *examples]

    def _from_gold(self, row: QuestionRow) -> list[Example]:
        found = self._search(row.question)
        answers = [answer.strip(" .,;") for answer in row.answers]
        held = [(passage, a) for passage in found for a in answers if locate(a, passage.text)]
        golds = [(p, answer) for p, answer in held if p.id in row.gold or not row.gold]
        if not (golds or row.gold):  # the documents word the answer differently
            return self._from_teacher(Request(question=row.question))
        if not golds:
            self.missed.append(row.question)
            return []
        gold, answer = golds[0]
        negatives = (p for p in found if p.id not in row.gold and all(p is not h for h, _ in held))
        decoys = self._answers_in[gold.id]
        return [*examples_from_answer(row.question, answer, gold, next(negatives, None), decoys)]

    def _from_teacher(self, asked: Request) -> list[Example]:
        """Have the teacher judge the top passages, and a draft written from each."""
        found = self._search(asked.question)[:_PASSAGES_JUDGED]
        requests = [asked.model_copy(update={"passages": [passage]}) for passage in found]
        examples = self._ask("relevance", requests)
        for request, draft in zip(requests, self._writer.batch(requests), strict=True):
            if draft.fault:
                raise ModelError(draft.fault)
            if draft.text:
                examples += self._judge_draft(request, draft.text)
        return examples

    def _judge_draft(self, request: Request, draft: str) -> Iterator[Example]:
        claims = [request.model_copy(update={"draft": s.text}) for s in split_sentences(draft)]
        for example in self._ask("support", claims):
            yield example
            # Drafts are mostly supported, so unsupported examples are made by falsifying those.
            true = example.draft if example.label == "full" else None
            for untrue in falsify(true or "", request.passages[0].text, Random(true)):
                falsified = request.model_copy(update={"draft": untrue})
                yield Example.of("support", falsified, "none", "rule")
        yield from self._ask("utility", [request.model_copy(update={"draft": draft})])

    def _rate_reply(self, asked: Request) -> list[Example]:
        reply = self._writer.invoke(asked).text
        return self._ask("utility", [asked.model_copy(update={"draft": reply})] if reply else [])

    def _ask(self, role: JudgeName, requests: list[Request]) -> list[Example]:
        """Label each request with the teacher's likeliest label. Skip unreadable verdicts."""
        verdicts = verdicts_on(requests, role, self._teacher)
        return [
            Example.of(role, request, max(v.probabilities, key=v.p), v.model or v.source)
            for request, v in zip(requests, verdicts, strict=True)
            if v.probabilities
        ]

    def _search(self, question: str) -> list[Passage]:
        return [Passage.model_validate(hit) for hit in self._corpus.search(question, k=_SEARCH_K)]
