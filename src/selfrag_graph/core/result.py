"""The result of a question, typed."""

import re
from typing import Any, Literal
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field, model_validator

from selfrag_graph.base.passage import Passage
from selfrag_graph.display import render
from selfrag_graph.errors import InputError
from selfrag_graph.roles import Cost
from selfrag_graph.roles.messages import Message

__all__ = ["Answer", "Citation", "Reason", "Review", "Sentence", "Status", "Usage"]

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
]


class Citation(BaseModel):
    """`quote` is exactly `text[start:end]` of the document."""

    model_config = ConfigDict(frozen=True)

    id: str
    source: str | None = None
    title: str | None = None
    quote: str
    start: int
    end: int
    page: int | str | None = None
    url: str | None = None


class Sentence(BaseModel):
    text: str
    support: Literal["full", "partial", "none"]
    citations: list[Citation] = Field(default_factory=list)
    """None for a sentence that claims nothing, which counts as fully supported."""
    derived: list[str] = Field(default_factory=list)
    """The working of each figure that follows from the evidence, as "3 seats × $20 = $60"."""


class Usage(Cost):
    retrievals: int = 0
    seconds: float = 0.0
    by_role: dict[str, Cost] = Field(default_factory=dict)


class Review(BaseModel):
    """A person's decision."""

    decision: Literal["approve", "correct", "reject"]
    proposed: str
    """The answer that they were shown."""
    cited: list[str] = Field(default_factory=list)
    """The `key` of each passage that it cited."""
    history: list[Message] = Field(default_factory=list)
    choices: list[str] = Field(default_factory=list)
    by: str | None = None
    note: str | None = None


class Answer(BaseModel):
    """What `graph.invoke` returns as a dict: `Answer.model_validate(result)`."""

    version: Literal[1] = 1
    question: str
    status: Status
    answer: str
    reason: Reason | None = None
    confidence: float | None = None
    conflict: bool = False
    """Whether passages disagree. The answer then says so, and gives each version."""
    unanswered: list[str] = Field(default_factory=list)
    """The parts of the question that found no answer, when others did."""
    sentences: list[Sentence] = Field(default_factory=list)
    passages: list[Passage] = Field(default_factory=list)
    review: Review | None = None
    usage: Usage = Usage()
    trace: list[dict[str, Any]] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _not_paused(cls, data: Any) -> Any:
        if isinstance(data, dict) and "__interrupt__" in data:
            raise ValueError("the graph is waiting for a review: resume it to get the answer")
        return data

    @property
    def citations(self) -> list[Citation]:
        """The distinct citations, in the order that `markdown` numbers them."""
        return list(dict.fromkeys(c for sentence in self.sentences for c in sentence.citations))

    def html(self) -> str:
        """The answer, the quotes in their passages, the candidates and the path, as a fragment."""
        return render("answer.html", result=self)

    def _repr_html_(self) -> str:
        return self.html()

    def label(self) -> dict[str, Any]:
        """A reviewer's decision as a row that `eval`, `calibrate` and `train` all read."""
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
        """The answer with numbered links to its sources, then the quotes."""
        sources = [
            f"{n}. [{_escape(c.title or c.id)}]({_link(c)}): “{_escape(c.quote)}”"
            for n, c in enumerate(self.citations, 1)
        ]
        body = self.marked(links=True)
        return "\n".join([body, "", "Sources:", "", *sources]) if sources else body

    def marked(self, *, links: bool = False) -> str:
        """The answer with `[1]` after each cited sentence, and a flag on each that isn't backed."""
        numbers = {citation: n for n, citation in enumerate(self.citations, 1)}
        text, rest = "", self.answer
        for sentence in self.sentences:
            marks = [
                f"[[{numbers[c]}]]({_link(c)})" if links else f"[{numbers[c]}]"
                for c in sentence.citations
            ]
            if sentence.support != "full":
                marks.append("*(unverified)*" if links else "(unverified)")
            before, found, after = rest.partition(sentence.text)
            if found:
                text += before + (_mark(found, " ".join(marks)) if marks else found)
                rest = after
        return text + rest


def _mark(sentence: str, marks: str) -> str:
    """Marks go before a code block and inside a table row, where they break neither."""
    if re.match(r"```|~~~", sentence):
        return f"{sentence}\n\n{marks}"
    end = re.search(r"\s*\n[\s>]*(?:```|~~~)|[ \t]*\|?(?:\n[-:| \t]+)?\Z", sentence)
    at = end.start() if end else len(sentence)
    return f"{sentence[:at]} {marks}{sentence[at:]}"


def _link(citation: Citation) -> str:
    target = citation.url or citation.source or citation.id
    # Documents are untrusted: a `javascript:` address must not become a live link.
    return quote(target, safe="/:?#&=%+@," if re.match(r"https?://|file://", target) else "/")


def _escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>])", r"\\\1", " ".join(text.split()))
