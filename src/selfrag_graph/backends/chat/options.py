"""Choose the few options that a request carries, from a model's profile and its replies so far."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

from langchain_core.language_models import BaseChatModel

from selfrag_graph.backends.chat.exchange import Exchange
from selfrag_graph.backends.chat.failures import is_quota_spent, is_too_long, said_by, status_of

logger = logging.getLogger(__name__)

Settings = dict[str, Any]

_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
_TOKENS_TO_THINK, _MOST_TOKENS, _LEAST_TO_HALVE = 8192, 32768, 4096
# The word by which an error names each option.
_WORDS = {
    "top_logprobs": "top_logprobs",
    "logprobs": "logprob",
    "temperature": "temperature",
    "stream_usage": "stream_options",
    "max_tokens": "max",
}
_NEW_NAME = "max_completion_tokens"


@dataclass(frozen=True)
class BoundModel:
    """A chat model, with the keywords that its wrappers bind."""

    chat: BaseChatModel
    bound: Mapping[str, Any] = field(default_factory=dict)

    def has(self, name: str) -> bool:
        return name in type(self.chat).model_fields

    def get(self, *names: str) -> Any:
        """Return the first of these settings that is bound, or else that the model has."""
        found = (where.get(name) for where in (self.bound, vars(self.chat)) for name in names)
        return next((value for value in found if value is not None), None)

    @property
    def name(self) -> str:
        name = self.get("model_name", "model", "model_id", "deployment_name")
        return name if isinstance(name, str) else type(self.chat).__name__

    @property
    def limit_name(self) -> str | None:
        """What this model calls the most tokens that a reply may have."""
        return next(filter(self.bound.__contains__, _LIMITS), next(filter(self.has, _LIMITS), None))

    @property
    def limit(self) -> int | None:
        limit = self.get(*_LIMITS)
        return limit if isinstance(limit, int) and limit > 0 else None  # Ollama's -1 is no limit

    @property
    def packages(self) -> set[str]:
        """Those of its class and its base classes."""
        return {kind.__module__.partition(".")[0] for kind in type(self.chat).__mro__}

    @property
    def thinking(self) -> Mapping[str, Any]:
        """Claude's setting of that name, wherever its client keeps it."""
        extra = self.get("additional_model_request_fields", "model_kwargs") or {}
        thinking = self.get("thinking") or extra.get("thinking")
        return thinking if isinstance(thinking, Mapping) else {}

    def with_settings(self, settings: Settings) -> "BoundModel":
        """Set fields on a copy, since only the class knows how its provider wants each one sent.

        A class of the user's own may keep state, so it is not copied, and gets them as keywords.
        """
        limit = self.limit_name or "max_tokens"
        settings = {limit if name == "max_tokens" else name: v for name, v in settings.items()}
        fields = {name: value for name, value in settings.items() if self.has(name)}
        if not any(name.startswith("langchain_") for name in self.packages - {"langchain_core"}):
            keywords = {k: v for k, v in fields.items() if k not in ("streaming", "stream_usage")}
            return BoundModel(self.chat, {**self.bound, **keywords})
        if limit in settings:  # it may be bound under another name than the field's
            fields |= {name: settings[limit] for name in _LIMITS if self.has(name)}
        bound = {name: settings.get(name, value) for name, value in self.bound.items()}
        bound = {name: value for name, value in bound.items() if value is not None}
        return BoundModel(self.chat.model_copy(update=fields), bound)


@dataclass(frozen=True)
class Judging:
    limit: int
    replies: list[str] | None
    logprobs: bool = True


@dataclass
class Attempt:
    """What one model's earlier requests for one verdict or text have shown."""

    refused: set[str] = field(default_factory=set)
    max_tokens: int | None = None
    """A limit to use in place of the usual one."""
    faults: int = 0


class ModelOptions:
    """What to send to one model. It is shared by all calls, so a refusal is met only once."""

    def __init__(self, model: BoundModel) -> None:
        self._name, self._profile = model.name, model.chat.profile or {}
        self._refused = {"temperature"} if self._profile.get("temperature") is False else set()
        self._has_given_logprobs, self._lock = False, Lock()
        self.thinks = self._is_known_to_think(model)
        self.thinks_unannounced = False
        """Whether its template opens the thinking, so that a reply has only the closing tag."""

    def choose(
        self, model: BoundModel, judging: Judging | None, streamed: bool, attempt: Attempt
    ) -> Settings:
        refused = self._refused | attempt.refused
        # Left alone, a client streams whenever the graph does, and counts no tokens on a server.
        wanted: Settings = {} if streamed else {"streaming": False}
        if streamed and model.has("stream_usage"):
            wanted["stream_usage"] = True
        given = "temperature" in {*model.chat.model_fields_set, *model.bound}
        own_temperature = given and model.get("temperature") is not None
        # Makers of reasoning models warn that at temperature 0 they think in circles.
        if model.has("temperature") and not self.thinks and (judging or not own_temperature):
            wanted["temperature"] = 0
        if judging and judging.logprobs and model.has("logprobs") and "logprobs" not in refused:
            wanted |= {"logprobs": True, "top_logprobs": 5 if "top_logprobs" in refused else 20}
        if judging and model.has("replies") and model.chat._llm_type == "transformers":
            wanted["replies"] = judging.replies
        limit = attempt.max_tokens or self._usual_limit(model, judging)
        if "max_tokens" in refused or not model.limit_name:
            limit = model.limit
        if limit and _NEW_NAME in refused:  # a server that imitates OpenAI's older API
            body = {**(model.get("extra_body") or {}), "max_tokens": limit}
            wanted |= {"max_tokens": None, "extra_body": body}
        elif limit != model.limit:
            wanted["max_tokens"] = limit
        for name in refused & {"temperature", "stream_usage"}:
            wanted.pop(name, None)
        return wanted

    def give_way(
        self, model: BoundModel, sent: Settings, error: Exception, attempt: Attempt
    ) -> bool:
        """Give up the option that an error names, or else all of them. False if that can't help."""
        said, limit = said_by(error).lower(), sent.get("max_tokens") or 0
        by_server = status_of(error) in (400, 403, 422) and not is_quota_spent(error)
        if by_server and limit >= _LEAST_TO_HALVE and str(limit) in said:
            attempt.max_tokens = limit // 2  # some servers count it against the context
            return True
        if is_too_long(error) or not (by_server or type(error) in (TypeError, ValueError)):
            return False
        left = [name for name in _WORDS if name in sent and name not in attempt.refused]
        named = [name for name in left if _WORDS[name] in said]
        if _NEW_NAME in said and model.has("extra_body") and _NEW_NAME not in attempt.refused:
            named = [_NEW_NAME]
        # Log-probabilities are what most servers lack, and temperature 0 is worth keeping.
        unnamed = ["logprobs"] if "logprobs" in left else left
        blamed = named[:1] or (unnamed if by_server else [])
        attempt.refused.update(blamed)
        return bool(blamed)

    def raise_limit(self, model: BoundModel, had: int, attempt: Attempt) -> bool:
        """Allow more tokens than a reply that was cut off `had`. False if no more can be had."""
        higher = max(4 * had, _TOKENS_TO_THINK * self.thinks) if had else _MOST_TOKENS
        attempt.max_tokens = self._capped(higher)
        return bool(model.limit_name) and attempt.max_tokens > had

    def learn(self, reply: Exchange, asked_for_logprobs: bool, attempt: Attempt) -> None:
        """Remember what a reply shows, and what had to be left out to get it."""
        said = reply.message.text.strip()
        self.thinks |= reply.has_thinking
        self.thinks_unannounced |= reply.text != said and said[0] not in "<["
        self._has_given_logprobs |= bool(reply.tokens)
        # A limit that was refused may fit the next prompt.
        refused = attempt.refused - ({"max_tokens"} if attempt.max_tokens else set())
        if asked_for_logprobs and reply.text and not self._has_given_logprobs:
            refused.add("logprobs")
        with self._lock:
            if "logprobs" in refused - self._refused:
                logger.warning("%s gives no log-probabilities: using its stated labels", self._name)
            self._refused = self._refused | refused

    def _usual_limit(self, model: BoundModel, judging: Judging | None) -> int | None:
        if judging and not (self.thinks or self._profile.get("reasoning_output")):
            return judging.limit
        least = self._capped(_TOKENS_TO_THINK) if self.thinks else judging.limit if judging else 0
        return model.limit and max(model.limit, least)

    def _capped(self, tokens: int) -> int:
        return min(tokens, self._profile.get("max_output_tokens") or _MOST_TOKENS, _MOST_TOKENS)

    def _is_known_to_think(self, model: BoundModel) -> bool:
        """A Claude that takes a temperature has a default effort, but thinks only if asked."""
        if model.thinking:
            return model.thinking.get("type") != "disabled"
        if "claude" in model.name and "temperature" not in self._refused:
            return False
        effort = self._profile.get("reasoning_effort_default", "none")
        return "none" not in (effort, model.get("reasoning_effort"))
