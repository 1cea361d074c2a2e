"""The request that every role takes, and the verdict or draft that it returns."""

from collections.abc import Callable
from datetime import date
from operator import not_
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from selfrag_graph.base.passage import Passage


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Message(_Frozen):
    role: str
    content: str


class Segment(_Frozen):
    """A sentence that comes before the one in question."""

    text: str
    passages: list[Passage] = Field(default_factory=list)
    """Those that it cites."""
    support: Literal["full", "partial", "none"] | None = None
    """None when it is being checked in the same step."""


class Request(_Frozen):
    """What a role is asked about. Later releases may add fields."""

    question: str
    history: list[Message] = Field(default_factory=list)
    standalone: str | None = None
    """The question of a conversation, reworded so that it needs no history."""
    passages: list[Passage] = Field(default_factory=list)
    """The one to grade or check against, or those to write from. Empty for a direct reply."""
    choices: list[str] = Field(default_factory=list)
    """The answers allowed, where they are a closed set."""
    earlier: list[Segment] = Field(default_factory=list)
    """The answer up to the sentence to check, to write, or to find evidence for."""
    lead: Segment | None = None
    """A sentence of another document that links the question to the first passage."""
    draft: str | None = None
    """The sentence to check, the draft to rate, or the draft to write again."""
    feedback: str | None = None
    """For a writer: what was wrong with the last try. A rewriter gets none for a follow-up."""
    instructions: str | None = None
    """For a writer: voice and format."""
    domain: str | None = None
    """For the gate: what the documents cover."""
    today: date | None = Field(default=None, exclude_if=not_)
    """The context's `today`, or else the real date."""
    others: list[Passage] = Field(default_factory=list, exclude_if=not_)
    """For support: the writer's other passages. They back nothing, but may contradict "all"."""
    may_decline: bool = True
    """For a writer: whether an empty draft is in order when the passages don't answer."""
    one_sentence: bool = False
    """For a writer: write only what follows `earlier`, and decline if there is nothing to add."""
    grouped: bool = False
    """For a judge: whether one model call may serve the whole batch."""
    verbatim: bool = Field(default=False, exclude=True)
    """For a writer: `question` is a whole prompt, to be sent with no other instructions."""
    may_reply: bool = Field(default=False, exclude=True)
    """For a joint draft: whether it is also the gate, and may reply without the passages."""
    may_read: bool = Field(default=False, exclude=True)
    """For a joint draft: whether it can ask for a passage's whole section or document."""
    on_text: SkipJsonSchema[Callable[[str], None] | None] = Field(
        default=None, exclude=True, repr=False
    )
    """For a writer, under `stream_drafts`: takes the whole draft so far, each time it grows."""

    @property
    def query(self) -> str:
        """The question, for a model that reads no history."""
        return self.standalone or self.question

    @property
    def so_far(self) -> str:
        """The text of `earlier`."""
        return " ".join(segment.text for segment in self.earlier)


class Cost(_Frozen):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The input tokens that the provider read from its cache."""
    reasoning_tokens: int = 0
    """The output tokens that the model spent on thinking, where its provider counts them."""

    def __add__(self, other: "Cost") -> "Cost":
        sums = {name: getattr(self, name) + getattr(other, name) for name in Cost.model_fields}
        return Cost(**sums)


class Reply(_Frozen):
    """The fields that verdicts and drafts share, all of them for the trace."""

    model: str | None = None
    prompt: str | None = None
    """The prompt's version."""
    note: str | None = None
    fault: str | None = None
    """The error, if this call failed while others in its batch did not. The reply is then empty."""
    cost: Cost = Cost(calls=1)

    def record(self) -> dict[str, Any]:
        """The JSON that the state and the trace hold."""
        return self.model_dump(mode="json", exclude_none=True, exclude={"cost"})


class Verdict(Reply):
    """A probability per label. An unreadable verdict has none, and never passes."""

    probabilities: dict[str, float] = Field(default_factory=dict)
    source: Literal["tokens", "classifier", "stated", "rule", "unreadable"] = "classifier"
    """Where the numbers came from. A `stated` label has 1.0, which is a vote, not a probability."""
    mass: float | None = None
    """For `tokens`: the labels' share of all probability, before they were normalised."""
    cached: Literal[True] | None = None
    no_claim: bool | None = None
    """For support: the sentence states no fact, like "Here is how.", and stands uncited."""
    derived: list[str] | None = None
    """For support: the working of any sums that it rests on, as "3 seats × $20 = $60"."""
    quotes: list[str] | None = None
    """For support: the words that back it. One counts only if a passage has it exactly."""

    @classmethod
    def by_rule(cls, label: str, why: str) -> Self:
        """A verdict that no model was asked for."""
        return cls(probabilities={label: 1.0}, source="rule", note=why, cost=Cost())

    def p(self, label: str) -> float:
        return self.probabilities.get(label, 0.0)


class Draft(Reply):
    """A writer's text. Empty when the writer declines."""

    text: str
    used: list[int] | None = None
    """The passages that it was written from, as positions in `request.passages`. None means any."""
    cites: dict[str, list[int]] = Field(default_factory=dict)
    """For each sentence's text, the positions of the passages that it cites."""
    logprob: float | None = None
    """The mean log-probability of its tokens."""
    finished: bool = True
    """False when it was cut off."""
    final: bool = False
    """For `one_sentence`: the answer ends with this one."""
    conflict: bool = False
    """The passages disagree, and the text gives each one's version."""
    contradicts: dict[str, list[str]] | None = None
    """For a sentence of its own, those that it contradicts in `earlier` or in another draft."""
    parts: list[str] | None = None
    """The question asks for several things. Here is each, as a question that stands alone."""
    incomplete: bool | None = None
    """The documents may say more: a list goes on beyond the passages, or something was cut."""
    question_back: str | None = None
    """With an empty text: the question could mean several things, and this asks which."""


class JointDraft(Reply):
    """The reply to one call that gates, grades and drafts. Without `gate`, it was unreadable."""

    gate: Verdict | None = None
    grades: list[Verdict] = Field(default_factory=list)
    """One for each passage. Empty for a direct reply."""
    draft: Draft | None = None
    searches: list[str] = Field(default_factory=list)
    """What to search for next, when the writer declines."""
    reads: dict[int, Literal["section", "document"]] = Field(default_factory=dict)
    """What to read whole, by the position of a passage."""
    found: str | None = None
    """What the writer has settled so far."""


class JointCheck(Reply):
    """The reply to one call that checks and rates a draft. Without `support`, it was unreadable."""

    support: list[Verdict | None] = Field(default_factory=list)
    """One for each sentence, or None where its line is in doubt."""
    utility: Verdict | None = None
    """For the parts of the question that the draft takes up."""
    missing: list[str] = Field(default_factory=list)
    """The other parts, each as a question."""
    skips: bool = False
    """Whether it skips anything, even if that couldn't be put as one of `missing`."""
    incomplete: bool = False
    """Whether the draft's list may go on beyond the passages."""
