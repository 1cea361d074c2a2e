"""A chat model's reply, read the same way whichever provider gave it."""

from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

from langchain_core.messages import BaseMessage

from selfrag_graph.roles import Cost
from selfrag_graph.text.markers import visible

# For clients that give no `normalized_finish_reason`.
_NORMALIZED = {
    "max_tokens": "length",
    "model_length": "length",
    "incomplete": "length",
    "model_context_window_exceeded": "context_exceeded",
    "safety": "content_filter",
    "guardrail_intervened": "content_filter",
}
_UNSEEN_TOKENS = 16  # those that frame a reply


@dataclass(frozen=True)
class Exchange:
    message: BaseMessage
    cost: Cost = field(default_factory=Cost)
    share: float = 1.0
    model: str = ""
    """The name of the model that answered, which may be a fallback or one chosen by the call."""

    @property
    def text(self) -> str:
        return visible(self.message.text)

    @property
    def stated_reason(self) -> str | None:
        """Why the reply ended, in the provider's own word."""
        about = self.message.response_metadata
        keys = ("finish_reason", "stop_reason", "stopReason", "done_reason")
        reason = self._block_reason or next(filter(None, map(about.get, keys)), None)
        return reason and str(getattr(reason, "value", reason))

    @property
    def reason(self) -> str:
        """Why the reply ended, in LangChain's word: `stop`, `length`, `refusal` and so on."""
        if self._block_reason:
            return "content_filter"
        normalized = self.message.response_metadata.get("normalized_finish_reason", "other")
        stated = (self.stated_reason or "").lower()
        return _NORMALIZED.get(stated, stated) if normalized == "other" else str(normalized)

    @property
    def cut_off(self) -> bool:
        return self.reason == "length"

    @property
    def tokens_used(self) -> Cost:
        """The tokens of this reply alone. `cost` has those of any that came before it too."""
        used = getattr(self.message, "usage_metadata", None) or {}
        return Cost(
            input_tokens=used.get("input_tokens", 0),
            output_tokens=used.get("output_tokens", 0),
            cached_tokens=used.get("input_token_details", {}).get("cache_read") or 0,
            reasoning_tokens=used.get("output_token_details", {}).get("reasoning") or 0,
        )

    @property
    def has_thinking(self) -> bool:
        """Tell whether the model thought first: in tags, in blocks of their own, or unseen.

        Some clients drop thinking that the server has split off. No text has more tokens than
        bytes, so the count of tokens still shows it.
        """
        said = self.message.text
        return (
            self.text != said.strip()
            or any(block["type"] == "reasoning" for block in self.message.content_blocks)
            or self.tokens_used.reasoning_tokens > 0
            or self.tokens_used.output_tokens > len(said.encode(errors="replace")) + _UNSEEN_TOKENS
            or (self.cut_off and not said.strip())
        )

    @property
    def tokens(self) -> list[dict[str, Any]]:
        """Each visible token with its log-probability and top alternatives, in OpenAI's format."""
        given = self.message.response_metadata.get("logprobs") or []
        listed = (given.get("content") or []) if isinstance(given, dict) else given
        tokens = [token if isinstance(token, dict) else token.model_dump() for token in listed]
        pieces = [token["token"] for token in tokens]
        start = "".join(pieces).rfind(self.text)
        if start < 0:  # the pieces don't spell the text, so any thinking can't be told from it
            return [] if self.has_thinking else tokens
        ends = accumulate(map(len, pieces))
        return [token for token, end in zip(tokens, ends, strict=True) if end > start]

    @property
    def note(self) -> str | None:
        return None if self.share == 1 else f"passages cut to {self.share:.0%} to fit the context"

    @property
    def _block_reason(self) -> Any:
        """Gemini says here, and gives no finish reason, when it turns down the prompt itself."""
        return (self.message.response_metadata.get("prompt_feedback") or {}).get("block_reason")
