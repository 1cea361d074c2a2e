"""The result of a question, typed."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, Field, model_validator

from selfrag_graph import migrations
from selfrag_graph.base.passage import Passage
from selfrag_graph.core.citation import Citation, cite
from selfrag_graph.display import render
from selfrag_graph.display.markdown import escape_all, escape_answer, with_marks
from selfrag_graph.errors import InputError
from selfrag_graph.roles import Cost
from selfrag_graph.roles.messages import Message

Status = Literal["supported", "partial", "direct", "unchecked", "abstained"]
Reason = Literal[
    "no_passages",
    "no_relevant_passage",
    "unsupported",
    "low_utility",
    "low_confidence",
    "budget",
    "rejected",
    "out_of_scope",
    "ambiguous",
    "language",
]

_CLOSEST = 3
_NOT_FOR_LACK_OF_A_PASSAGE = ("out_of_scope", "rejected", "ambiguous")


class Sentence(BaseModel):
    """A sentence of an answer, with its verdict and the quotes that back it."""

    text: str
    support: Literal["full", "partial", "none"]
    citations: list[Citation] = Field(default_factory=list)
    """Empty for a sentence that claims nothing ("Here is how."), which counts as supported."""
    derived: list[str] = Field(default_factory=list)
    """How each number was calculated from the evidence, such as "3 seats × $20 = $60"."""


class Usage(Cost):
    """The calls, tokens, searches and time that a question took."""

    retrievals: int = 0
    seconds: float = 0.0
    by_role: dict[str, Cost] = Field(default_factory=dict)


class Review(BaseModel):
    """What a human reviewer decided about an answer."""

    decision: Literal["approve", "correct", "reject"]
    proposed: str
    """The answer that the reviewer was shown."""
    cited: list[str] = Field(default_factory=list)
    """The `key` of each passage that the proposed answer cited."""
    history: list[Message] = Field(default_factory=list)
    choices: list[str] = Field(default_factory=list)
    by: str | None = None
    note: str | None = None


class Answer(BaseModel):
    """What `graph.invoke` returns as a dict: `Answer.model_validate(result)`."""

    version: Literal[1] = 1
    question: str
    status: Status
    """`supported`, `partial`, `direct`, `unchecked` or `abstained`. Read it before the answer."""
    answer: str
    """The text for a person, without citation markers."""
    reason: Reason | None = None
    """Why it abstained."""
    confidence: float | None = None
    """From 0 to 1. It is only a score until the policy is calibrated."""
    conflict: bool = False
    """Whether passages disagree. The answer then says so, and gives each version."""
    incomplete: bool = False
    """Whether a part is unanswered, a list may go on, or anything was cut."""
    unanswered: list[str] = Field(default_factory=list)
    """The parts of the question that found no answer, when others did."""
    sentences: list[Sentence] = Field(default_factory=list)
    passages: list[Passage] = Field(default_factory=list)
    """Every passage held, best first, the rejected ones included."""
    review: Review | None = None
    usage: Usage = Usage()
    trace: list[dict[str, Any]] = Field(default_factory=list)
    """Each node that ran, with its verdicts."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_paused_run(cls, data: Any) -> Any:
        if isinstance(data, dict) and "__interrupt__" in data:
            raise ValueError("the graph is waiting for a review: resume it to get the answer")
        return migrations.result(data) if isinstance(data, dict) else data

    @property
    def citations(self) -> list[Citation]:
        """The distinct citations, in the order that `markdown` numbers them."""
        return list(dict.fromkeys(c for sentence in self.sentences for c in sentence.citations))

    @property
    def closest(self) -> list[Passage]:
        """For an abstention, the best passage of each of the three sections that came closest.

        Empty when the reason is `ambiguous`, `out_of_scope` or `rejected`.
        """
        helps = self.status == "abstained" and self.reason not in _NOT_FOR_LACK_OF_A_PASSAGE
        sections: dict[tuple[str, str | None], Passage] = {}
        for passage in self.passages if helps else []:
            if passage.label:
                sections.setdefault((passage.label, passage.source), passage)
        return [*sections.values()][:_CLOSEST]

    def html(self) -> str:
        """Render an HTML fragment: the answer, its passages, the drafts and the nodes that ran."""
        return render("answer.html", result=self)

    def _repr_html_(self) -> str:
        return self.html()

    def label(self) -> dict[str, Any]:
        """Turn the reviewer's decision into a row that `eval`, `calibrate` and `train` all read.

        The proposed answer's utility is 5 if it was approved, 2 if corrected and 1 if rejected.
        """
        if (review := self.review) is None:
            raise InputError("this answer wasn't reviewed, so it has no label")
        cited = [passage for passage in self.passages if passage.key in review.cited]
        return {
            "version": 1,
            "question": self.question,
            **review.model_dump(include={"history", "choices"}, exclude_defaults=True),
            "answers": [] if review.decision == "reject" else [self.answer],
            "role": "utility",
            "draft": review.proposed,
            "passages": [{"title": p.heading or None, "text": p.text} for p in cited],
            "label": {"approve": "5", "correct": "2", "reject": "1"}[review.decision],
            "by": review.by or "review",
        }

    def markdown(self) -> str:
        """Write the answer with links to its sources, then the quotes. HTML and images are text."""
        sources = [
            f"{n}. {c.linked(escape_all(c.label + c.place))}: “{escape_all(c.quote)}”"
            for n, c in enumerate(self.citations, 1)
        ]
        body = escape_answer(self._pieces(links=True))
        near = [f"- {cite(p).linked(escape_all(p.label))}" for p in self.closest]
        title = "Sources:" if sources else "The closest sections:"
        return "\n".join([body, "", title, "", *sources, *near]) if sources or near else body

    def marked(self, *, links: bool = False, first: int = 1) -> str:
        """Add `[1]` to each cited sentence, and "(unverified)" where due. Nothing is escaped."""
        pieces = self._pieces(links, first)
        return "".join(with_marks(text, marks) if marks else text for text, marks in pieces)

    def _pieces(self, links: bool, first: int = 1) -> Iterator[tuple[str, str]]:
        """Cut the answer into its sentences, each with its marks, and the text between them."""
        numbers = {citation: n for n, citation in enumerate(self.citations, first)}
        rest = self.answer
        for sentence in self.sentences:
            marks = [
                c.linked(f"[{numbers[c]}]") if links else f"[{numbers[c]}]"
                for c in sentence.citations
            ]
            if sentence.support != "full":
                marks.append("*(unverified)*" if links else "(unverified)")
            if sentence.text and sentence.text in rest:
                before, _, rest = rest.partition(sentence.text)
                yield from [(before, ""), (sentence.text, " ".join(marks))]
        yield rest, ""
