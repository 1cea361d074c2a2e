"""Have a model write a test set from the documents, and drop the questions that fail a check."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from selfrag_graph.backends.chat.prompts import ANSWERED_QUESTION, OPEN_QUESTION, Prompt
from selfrag_graph.backends.chat.rendering import for_writer, unescape
from selfrag_graph.base.jobs import run_jobs
from selfrag_graph.base.passage import Passage
from selfrag_graph.core import scoring
from selfrag_graph.core.policy import Policy
from selfrag_graph.errors import InputError, ModelError
from selfrag_graph.evaluation.grading import holds
from selfrag_graph.evaluation.questions import Row
from selfrag_graph.roles import Judge, Request, Writer
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import terms, words

_TRIES = 4
_MIN_PASSAGE_TERMS = 5
_COPIED_WORDS = 7
_LAST_ASKED = 8
_QUESTION = re.compile(r"(?im)^\W*question\W*:[\s*]*(.+)$")
_ANSWER = re.compile(r"(?im)^\W*answer\W*:[\s*]*(.+)$")
_BARE_QUESTION = re.compile(r"([^\W\d][^\n:?？؟]{5,}[?？؟])")
_POINTS_AT_THE_PASSAGE = re.compile(
    r"(?i)\b(the|this) (passage|excerpt|given text|text above)\b|\b(according to|in) (the|this) "
    r"(text|document|section)\W*([,?]|$)|\b(mentioned|described|listed) (above|here)\b"
)


class _Dropped(Exception):
    """Its text names the check that a question failed."""


@dataclass
class QuestionWriter:
    writer: Writer
    """Writes the questions, as direct replies."""
    answerer: Writer
    """Answers from the passage when the writer copied no answer, as small models fail to."""
    relevance: Judge
    utility: Judge
    search: Callable[[str], list[Passage]]
    model: str
    """The name that each row gives for its writer."""
    dropped: Counter[str] = field(default_factory=Counter)
    """How many questions failed each check."""

    def write(
        self,
        passages: Sequence[Passage],
        count: int,
        unanswered: float,
        jobs: int = 1,
        done: Sequence[Row] = (),
    ) -> Iterator[Row]:
        """Yield rows as they pass, up to `count` with those `done`.

        The share `unanswered` has no answer.
        """
        usable = [p for p in Passage.distinct(passages) if len(terms(p.text)) >= _MIN_PASSAGE_TERMS]
        if not usable:
            raise InputError("the documents have no passage that is long enough to ask about")
        Random(0).shuffle(usable)
        # A passage is out of the queue during a try: two at once would give the same question.
        queue = deque(usable)
        queue.rotate(-len(done))
        seen = {terms(row["question"]): row for row in done}
        asked: dict[str, list[str]] = defaultdict(list)

        def fill(number: int) -> Row | None:
            # The two kinds are interleaved, so that a run that is cut short has the same share.
            answered = round((number + 1) * unanswered) == round(number * unanswered)
            for _ in range(_TRIES):
                passage = queue.popleft()
                try:
                    row = self._row(passage, answered, asked[passage.key])
                    if seen.setdefault(terms(row["question"]), row) is not row:
                        raise _Dropped("asked already")
                    return row
                except _Dropped as check:
                    self.dropped[str(check)] += 1
                finally:
                    queue.append(passage)
            return None

        return filter(None, run_jobs(fill, range(len(done), count), min(jobs, len(usable))))

    def _row(self, passage: Passage, answered: bool, asked: list[str]) -> Row:
        reply = self._reply(ANSWERED_QUESTION if answered else OPEN_QUESTION, passage, asked)
        if not (found := _QUESTION.search(reply) or _BARE_QUESTION.search(reply)):
            raise _Dropped("no question written")
        question = found[1].strip(' *"“”')
        asked.append(question)
        if _POINTS_AT_THE_PASSAGE.search(question) or not terms(question):
            raise _Dropped("unclear without the passage")
        if _copies(question, passage.text):
            raise _Dropped("copied from the passage")
        label = (
            self._answer(question, reply, passage) if answered else self._none(question, passage)
        )
        about = {"model_written": True, "written_by": self.model}
        return {"version": 1, "question": question, **label, **about}

    def _reply(self, prompt: Prompt, passage: Passage, asked: list[str]) -> str:
        earlier = "\n".join(f"Asked already: {question}" for question in asked[-_LAST_ASKED:])
        data = for_writer(Request(question="", passages=[passage], feedback=earlier))
        whole = f"{prompt.system}\n\n{data}\n\n{prompt.ask}"
        return unescape(self.writer.invoke(Request(question=whole, verbatim=True)).text)

    def _answer(self, question: str, reply: str, passage: Passage) -> Row:
        request = Request(question=question, passages=[passage])
        given = _ANSWER.search(reply)
        copied = given[1] if given and holds(passage.text, [given[1]]) else None
        answer = (copied or self.answerer.invoke(request).text).strip(' *"“”.')
        if not holds(passage.text, [answer]):
            raise _Dropped("answer not in the passage")
        if holds(question, [answer]):
            raise _Dropped("gives its answer away")
        quotes = [s.text for s in split_sentences(passage.text) if holds(s.text, [answer])]
        quote = max(quotes, key=lambda text: len(terms(text) & terms(question)), default=answer)
        verdict = self.utility.invoke(request.model_copy(update={"draft": quote}))
        if not scoring.is_useful(verdict, Policy()):
            raise _Dropped("answer doesn't fit the question")
        source = {"source": passage.source or passage.id, "section": passage.section}
        return {"answers": [answer], "gold": [passage.id], "quote": quote, **source}

    def _none(self, question: str, passage: Passage) -> Row:
        if not terms(question) & terms(f"{passage.heading} {passage.text}"):
            raise _Dropped("off topic")
        near = Passage.distinct([passage, *self.search(question)])
        requests = [Request(question=question, passages=[p], grouped=True) for p in near]
        for verdict in self.relevance.batch(requests):
            if verdict.fault:
                raise ModelError(verdict.fault)
            if scoring.grade_of(verdict, Policy()) in ("relevant", None):
                raise _Dropped("may be answered after all")
        return {"answers": []}


def _copies(question: str, text: str) -> bool:
    """Whether it has a long run of the text's words, which makes a search too easy."""
    said, source = words(question.lower()), f" {' '.join(words(text.lower()))} "
    runs = (said[at : at + _COPIED_WORDS] for at in range(len(said) - _COPIED_WORDS + 1))
    return any(f" {' '.join(run)} " in source for run in runs)
