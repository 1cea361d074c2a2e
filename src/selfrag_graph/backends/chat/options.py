"""Choose the few options that a request carries, and learn which of them a model can do without."""

import logging
from dataclasses import dataclass
from threading import Lock
from typing import Any

from selfrag_graph.backends.chat.exchange import Exchange
from selfrag_graph.backends.chat.failures import is_too_long
from selfrag_graph.backends.chat.wrappers import Inner
from selfrag_graph.models.retries import status_of

logger = logging.getLogger(__name__)

Options = dict[str, Any]
"""Settings by their usual names. `max_tokens` bounds a verdict, and `room` raises the limit."""

_ROOM_TO_THINK = 8192
_LEAST_ROOM, _MOST_ROOM = 2048, 32768
_RIVALS, _FEWER_RIVALS = 20, 5
# The word by which an error names each option.
_WORDS = {"logprobs": "logprob", "temperature": "temperature", "max_tokens": "max", "room": "max"}


@dataclass(frozen=True)
class Judging:
    limit: int
    replies: list[str] | None
    logprobs: bool = True


class Habits:
    """What one model's profile says of it, and what its replies have shown so far."""

    def __init__(self, name: str, model: Inner) -> None:
        self._name, self._profile = name, model.chat.profile or {}
        self._refused: set[str] = set()
        self._rivals, self._has_given_logprobs, self._lock = _RIVALS, False, Lock()
        self._room: int | None = None
        """The limit that a reply once needed, where a client has a default that it doesn't show."""
        self.thinks = self._profile.get("reasoning_effort_default", "none") != "none"
        self.thinks_unannounced = False
        """Whether its template opens the thinking, so that a reply has only the closing tag."""
        if self._profile.get("temperature") is False:
            self._refused.add("temperature")

    def options(self, model: Inner, judging: Judging | None) -> Options:
        wanted: Options = {}
        given = "temperature" in {*model.chat.model_fields_set, *model.bound}
        own_temperature = given and model.get("temperature") is not None
        # Makers of reasoning models warn that at temperature 0 they think in circles.
        if model.has("temperature") and not self.thinks and (judging or not own_temperature):
            wanted["temperature"] = 0
        if self.thinks:
            if model.limit and (room := self._capped(_ROOM_TO_THINK)) > model.limit:
                wanted["room"] = room
            elif self._room and not model.limit:
                wanted["room"] = self._room
        elif judging and model.limit_name:
            if not self._profile.get("reasoning_output"):
                wanted["max_tokens"] = judging.limit
            elif model.limit and model.limit < judging.limit:
                wanted["room"] = judging.limit
        if judging and judging.logprobs and model.has("logprobs"):
            wanted["logprobs"] = self._rivals
        if judging and model.chat._llm_type == "transformers":
            wanted["replies"] = judging.replies
        return {name: value for name, value in wanted.items() if name not in self._refused}

    def without_refused(self, options: Options, error: Exception) -> Options | None:
        """Return what to send next, or None if the error isn't about these options."""
        said = str(error).lower()
        room = options.get("room")
        # Some servers count the limit against the context.
        if is_too_long(error) and not (room and str(room) in said):
            return None
        named = [name for name, word in _WORDS.items() if name in options and word in said]
        by_server = status_of(error) in (400, 403, 422)
        if not (by_server or (named and refused_by_client(error))):
            return None
        if "top_logprobs" in said and options.get("logprobs") == _RIVALS:
            return options | {"logprobs": _FEWER_RIVALS}
        if "room" in named and room and room // 2 >= _LEAST_ROOM:
            return options | {"room": room // 2}
        if named or "logprobs" in options:
            return _without(options, named[0] if named else "logprobs")
        return {} if options else None

    def with_more_room(self, model: Inner, options: Options, used: int) -> Options | None:
        """Return what to send after a reply ran out of tokens, or None if nothing would help."""
        had = limit_sent(model, options) or used
        if self.thinks:
            options = _without(options, "temperature")
        if "max_tokens" in options and not model.limit:
            return _without(options, "max_tokens")
        room = self._capped(max(4 * had, _ROOM_TO_THINK * self.thinks) if had else _MOST_ROOM)
        if room <= had or not model.limit_name:
            return None
        return _without(options, "max_tokens") | {"room": room}

    def learn(self, reply: Exchange, first: Options, accepted: Options, *, judged: bool) -> None:
        """Remember what a reply shows, and what had to be left out to get it."""
        said = reply.message.text.lstrip()
        self.thinks |= reply.has_thinking or (reply.cut_off and not said)
        self.thinks_unannounced |= reply.text != said.rstrip() and said[0] not in "<["
        self._rivals = accepted.get("logprobs", self._rivals)
        self._room = accepted.get("room", self._room)
        self._has_given_logprobs |= bool(reply.tokens)
        refused = first.keys() - accepted.keys() - {"room"}  # which may fit the next prompt
        if judged and reply.text and not self._has_given_logprobs:
            refused.add("logprobs")
        with self._lock:
            if "logprobs" in refused - self._refused:
                logger.warning("%s gives no log-probabilities: using its stated labels", self._name)
            self._refused |= refused

    def _capped(self, tokens: int) -> int:
        return min(tokens, self._profile.get("max_output_tokens") or _MOST_ROOM, _MOST_ROOM)


def limit_sent(model: Inner, options: Options) -> int | None:
    limit: int | None = options.get("room") or options.get("max_tokens") or model.limit
    return limit


def applied(model: Inner, options: Options) -> Inner:
    settings = _without(options, "max_tokens", "room")
    if "logprobs" in options:
        settings |= {"logprobs": True, "top_logprobs": options["logprobs"]}
    if model.limit_name and (limit := limit_sent(model, options)) != model.limit:
        settings[model.limit_name] = limit
    return model.with_settings(settings)


def refused_by_client(error: Exception) -> bool:
    """Tell whether the client library raised it before sending anything."""
    return type(error) in (TypeError, ValueError) and status_of(error) is None


def _without(options: Options, *names: str) -> Options:
    return {name: value for name, value in options.items() if name not in names}
