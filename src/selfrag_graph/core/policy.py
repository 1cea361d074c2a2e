"""The weights, thresholds and budgets that steer a graph."""

from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from selfrag_graph import migrations
from selfrag_graph.base.files import parse_object, read_text
from selfrag_graph.core.certificate import Certificate
from selfrag_graph.errors import InputError, validating

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Retries = Annotated[int, Field(ge=0, le=100)]


# These change no verdict and no choice, so a certificate doesn't depend on them.
_UNCERTIFIED = {
    *("version", "certificate", "abstention", "disagreement", "unanswered", "plain_may_decline"),
    *("review", "require_filter", "max_question_chars", "incomplete", "stream_drafts"),
}
_SCALE = {"confidence_bias", "certificate", "relevance_weight", "support_weight", "utility_weight"}
_PRESET = {
    *("retrieval_threshold", "min_relevance", "min_support", "min_utility"),
    *("second_chance", "on_unsupported"),
}


class Policy(BaseModel):
    """How a graph decides. Frozen; the defaults are the balanced preset.

    In a call's context, it changes only the fields that it was given: `Policy(top_k=3)` there
    leaves the graph's review and thresholds in force. A saved policy never loosens `review` or
    `min_confidence` there.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    version: Literal[1] = 1
    """The format of a stored policy."""

    gate: Literal["auto", "always", "on_topic"] = "auto"
    """`always` always searches; `on_topic` abstains on off-topic and creative requests."""
    retrieval_threshold: Share = 0.2
    """Retrieve when the gate's probability of needing evidence is above this."""
    top_k: int = Field(default=5, ge=1)
    """Passages kept from each search."""
    drafts: Literal["auto", "per_passage", "pooled", "both", "best_first"] = "auto"
    """`auto` is `pooled` for a chat model, `best_first` for the local one, else `per_passage`."""
    relevance_margin: Share = 0.2
    """With `best_first`, a passage further behind the best waits for the second chance."""
    calls: Literal["auto", "separate"] = "auto"
    """`auto` lets one chat model serve several decisions with one call."""
    group_calls: bool = False
    """Use separate calls, but grade all passages in one and check all sentences in another."""
    stream_drafts: bool = False
    """Send each draft to `stream_mode="custom"` as it is written, before it is checked."""

    relevance_weight: Weight = 1.0
    """The weight of relevance in a draft's score."""
    support_weight: Weight = 1.0
    """The weight of support in a draft's score."""
    utility_weight: Weight = 0.5
    """The weight of utility in a draft's score."""
    fluency_weight: Weight = 0.0
    """The weight of exp(mean token log-probability), for writers that report it."""

    min_relevance: Share = 0.25
    """A passage scoring less is irrelevant. Any other is partial until P(relevant) is 0.5."""
    min_support: float = Field(default=0.5, gt=0, le=1)
    """A sentence is backed when the probability of full support is at least this."""
    min_utility: float = Field(default=0.1, ge=-1, le=1)
    """A draft scoring less, on the scale from -1 to 1, doesn't answer the question."""
    min_confidence: Share = 0.0
    """Applied last, without a retry: a less confident answer is withheld."""
    confidence_bias: float | None = None
    """Set by `calibrate`. Confidence is then the logistic function of this plus the score."""
    on_unsupported: Literal["redraft", "remove", "flag", "abstain"] = "redraft"
    """What happens to a useful draft with a sentence that isn't backed."""

    beam_width: int = Field(default=2, ge=1)
    """The long graph keeps this many paths after each sentence."""
    constraint: Literal["hard", "soft"] = "hard"
    """`hard` drops a path whose new sentence has no support; `soft` only lowers its score."""
    max_sentences: int = Field(default=6, ge=1, le=100)
    """The long graph adds nothing to a path of this many sentences."""
    max_words: int = Field(default=120, ge=1)
    """The long graph adds no sentence that would take a path past this many words."""

    max_rewrites: Retries = 1
    """Searches with a rewritten query."""
    max_steps: Retries = 4
    """Further rounds of searching and reading that a chat model may ask for, while they help."""
    max_redrafts: Retries = 1
    """Drafts written again after a failed support check."""
    second_chance: bool = True
    """Before abstaining, draft once from the best-ranked passages that no writer has seen."""
    max_calls: int | None = Field(default=None, ge=0)
    """No step starts whose model calls would take the question past this many.

    Asking again for a reply that can't be read may overshoot it.
    """
    max_seconds: float | None = Field(default=None, gt=0)
    """No step calls a model or a retriever once the question has taken this long, loading too."""

    max_question_chars: int = Field(default=20_000, ge=1)
    """A longer question is refused."""

    review: Literal["never", "always"] | Annotated[Share, Field(strict=True)] = "never"
    """When a person decides on the answer. A number means: under that confidence."""
    require_filter: bool = False
    """A call without a filter is an error. A call's context can't turn this off."""
    certificate: Certificate | None = None
    """What `calibrate` proved of this policy."""

    abstention: str = Field(
        default="I could not find a reliable answer to that in the documents.", min_length=1
    )
    """The answer's text on an abstention."""
    disagreement: str = Field(default="The documents disagree.", min_length=1)
    """What opens an answer that gives two versions."""
    unanswered: str = Field(default="I could not find an answer to", min_length=1)
    """What comes before a part of the question that stays unanswered."""
    incomplete: str = Field(default="The documents may list more.", min_length=1)
    """What closes a list that was gathered from the passages found."""
    plain_may_decline: bool = False
    """The plain baseline's writer is told that it may decline."""

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_fields(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        for name in data.keys() - cls.model_fields.keys():
            close = get_close_matches(str(name), cls.model_fields, n=1)
            hint = f"did you mean {close[0]!r}?" if close else "see Policy for the fields"
            raise ValueError(f"unknown field {name!r} ({hint})")
        return migrations.policy(data) if "version" in data and "calls" not in data else data

    @classmethod
    def strict(cls) -> Self:
        """Fewer wrong answers, more abstentions."""
        return cls.balanced().replace(
            retrieval_threshold=0.05, min_support=0.8, min_utility=0.5, second_chance=False
        )

    @classmethod
    def balanced(cls) -> Self:
        """The defaults. In a call's context, it undoes `strict` or `lenient`."""
        return cls.model_validate(cls().model_dump(include=_PRESET))

    @classmethod
    def lenient(cls) -> Self:
        """More answers; a sentence that isn't backed is flagged, not withheld."""
        return cls.balanced().replace(min_relevance=0.1, min_utility=-0.4, on_unsupported="flag")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a JSON file of fields, as `model_dump_json` writes it."""
        fields = parse_object(read_text(Path(path)), f"the policy {path}")
        with validating(f"policy {path}"):
            return cls.model_validate({"version": 1, **fields})

    @property
    def settings(self) -> dict[str, Any]:
        """The fields that decide which answers are given."""
        return migrations.settings(self.model_dump(exclude=_UNCERTIFIED))

    @property
    def joint_calls(self) -> bool:
        return self.calls == "auto" and not self.group_calls

    def replace(self, **fields: Any) -> Self:
        """A validated copy with these fields changed."""
        with validating("policy"):
            return self.model_validate(fields_in(self) | fields)

    def overridden_by(self, override: "Policy | Mapping[str, Any] | None") -> Self:
        """Apply the fields that a call names. It can't turn `require_filter` off."""
        required = {"require_filter": True} if self.require_filter else {}
        return self.replace(**combined(self, override) | required)


def fields_in(policy: Policy | Mapping[str, Any] | None) -> dict[str, Any]:
    """The fields that a policy was given, without those that it has by default."""
    if isinstance(policy, Policy):
        return policy.model_dump(exclude_unset=True)
    if not isinstance(policy, Mapping | None):
        raise InputError(f"the context's policy is a Policy or a dict of fields, not {policy!r}")
    return dict(policy or {})


def is_policy(value: Any) -> bool:
    """Tell ours from something else that a parent graph calls `policy`."""
    fields = isinstance(value, Mapping) and value.keys() & Policy.model_fields.keys() - {"version"}
    return bool(fields) or isinstance(value, Policy)


def combined(
    policy: Policy | Mapping[str, Any] | None, override: Policy | Mapping[str, Any] | None
) -> dict[str, Any]:
    """The fields of both, with the second's in place of the first's.

    A saved policy, which is known by its `version`, names guards that nobody chose. Of those, the
    stricter holds, on the scale that it was calibrated for.
    """
    own, new = fields_in(policy), fields_in(override)
    if "version" in new:
        for guard in {"review", "min_confidence"} & own.keys() & new.keys():
            new[guard] = max(own[guard], new[guard], key=_strictness)
        if own.get("confidence_bias") is not None and new.get("confidence_bias") is None:
            new = {name: value for name, value in new.items() if name not in _SCALE}
    return own | new


def _strictness(guard: Any) -> float:
    """What is no number and isn't "never" comes first: it is "always", or will be refused."""
    return guard if isinstance(guard, int | float) else -1 if guard == "never" else 2
