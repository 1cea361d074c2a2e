"""Run a reflection model on llama.cpp's server or vLLM's. Both cache prefixes themselves."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import openai

from selfrag_graph.backends.reflection.codec import Codec, Ids
from selfrag_graph.backends.reflection.engine import Completion, Engine, Reading
from selfrag_graph.backends.reflection.tokens import GROUPS
from selfrag_graph.errors import InputError, ModelError, RateLimitError
from selfrag_graph.models import RETRIES
from selfrag_graph.models.providers import without_secrets

Json = dict[str, Any]


def connect(base_url: str, name: str, codec: Codec, timeout: float, max_concurrency: int) -> Engine:
    """Detect which server is at the URL, and check that its model has the reflection tokens."""
    http = _Http(base_url, timeout, max_concurrency)
    with http.parsing():
        served = http.send("/v1/models")["data"]
        model = next((model for model in served if model["id"] == name), served[0])
        if model.get("owned_by") not in _ENGINES:
            raise InputError(f"{http.where} is neither llama.cpp's server nor vLLM's: use one")
        if len(served) > 1 and model["id"] != name:
            raise InputError(f"{http.where} has several models, and none is {name}: serve it so")
        engine = _ENGINES[model["owned_by"]](http, model, codec)
        ids = engine.tokenize("".join(token.value for token in codec.ids))
    if missing := [token.value for token, id in codec.ids.items() if id not in ids]:
        raise InputError(
            f"the model at {http.where} lacks the reflection tokens {', '.join(missing)}, "
            f"or numbers them otherwise than {name}: serve that model"
        )
    return engine


class _Http:
    """OpenAI's SDK sends the requests, for the sake of its retries."""

    def __init__(self, base_url: str, timeout: float, max_concurrency: int) -> None:
        root = base_url.rstrip("/").removesuffix("/v1")
        key = os.environ.get("SELFRAG_API_KEY")
        # Nothing that the environment holds for OpenAI may reach this server.
        self._client = openai.OpenAI(
            base_url=root, api_key=key or "none", timeout=timeout, max_retries=RETRIES
        )
        self._headers: Any = dict.fromkeys(self._client.default_headers, openai.omit) | {
            "Content-Type": "application/json",
            "Authorization": f"Bearer {key}" if key else openai.omit,
        }
        self.pool = ThreadPoolExecutor(max_concurrency)
        self.where = without_secrets(root)

    def send(self, path: str, body: Json | None = None, **query: str) -> Any:
        options: Any = {"headers": self._headers, "params": query}
        try:
            if body:
                return json.loads(self._client.post(path, cast_to=str, body=body, options=options))
            return json.loads(self._client.get(path, cast_to=str, options=options))
        except openai.APIConnectionError as error:
            cause = error.__cause__ or error
            raise ModelError(
                f"can't reach {self.where} ({cause}): check that the server is up"
            ) from error
        except openai.AuthenticationError as error:
            raise ModelError(f"{self.where} refused the API key: set SELFRAG_API_KEY") from error
        except openai.APIStatusError as error:
            kind = RateLimitError if error.status_code in (429, 503) else ModelError
            said = f"{error.status_code}: {error.response.text:.300}"
            raise kind(f"{self.where}{path} failed with {said}") from error

    @contextmanager
    def parsing(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise ModelError(f"{self.where} sent a reply that can't be read: {error!r}") from error


class _Server(ABC):
    def __init__(self, http: _Http, model: Json, codec: Codec) -> None:
        self._http, self._model, self._codec = http, model, codec
        self.context = self._context()

    def read(self, prompts: list[Ids]) -> list[Reading]:
        with self._http.parsing():
            return list(self._http.pool.map(self._read, prompts))

    def complete(self, prompts: list[Ids], stop: Ids, limit: int) -> list[Completion]:
        with self._http.parsing():
            return list(self._http.pool.map(lambda ids: self._complete(ids, stop, limit), prompts))

    @abstractmethod
    def tokenize(self, text: str) -> list[int]: ...

    @abstractmethod
    def _context(self) -> int: ...

    @abstractmethod
    def _read(self, ids: Ids) -> Reading: ...

    @abstractmethod
    def _complete(self, ids: Ids, stop: Ids, limit: int) -> Completion: ...


class _LlamaCpp(_Server):
    _TOP = 100

    def tokenize(self, text: str) -> list[int]:
        asked = {"model": self._model["id"], "content": text}  # a router needs the model's name
        return list(self._http.send("/tokenize", asked)["tokens"])

    def _context(self) -> int:
        # A slot's share of the context, less the token that the server keeps for itself.
        properties = self._http.send("/props", model=self._model["id"])
        return int(properties["default_generation_settings"]["n_ctx"]) - 1

    def _read(self, ids: Ids) -> Reading:
        reply = self._ask(ids, n_predict=1, n_probs=self._TOP)
        # The server sends no probabilities when the likeliest token is half a character.
        steps = reply.get("completion_probabilities") or []
        top = {t["id"]: t["logprob"] for step in steps[:1] for t in step["top_logprobs"]}
        return Reading(top, reply["timings"]["prompt_n"])

    def _complete(self, ids: Ids, stop: Ids, limit: int) -> Completion:
        # llama.cpp stops at strings, and sees a special token as one only if it is "preserved".
        # It also withholds the last few log-probabilities before a stop string. So a utility
        # rating, after which the text ends anyway, is not made a stop string.
        ratings = GROUPS["utility"].values()
        words = [t.value for t, id in self._codec.ids.items() if id in stop and t not in ratings]
        reply = self._ask(
            ids, n_predict=limit, n_probs=1, stop=words, preserved_tokens=words, return_tokens=True
        )
        logprobs = [step["logprob"] for step in reply.get("completion_probabilities") or []]
        tokens = reply["tokens"] + [self._codec.end] * (reply["stop_type"] != "limit")
        return Completion.of(tokens, logprobs, stop, reply["timings"]["prompt_n"])

    def _ask(self, ids: Ids, **options: Any) -> Any:
        greedy = {"temperature": 0, "repeat_penalty": 1, "cache_prompt": True}
        return self._http.send(
            "/completion", {"model": self._model["id"], "prompt": ids, **greedy, **options}
        )


class _Vllm(_Server):
    _TOP = 20

    def tokenize(self, text: str) -> list[int]:
        asked = {"model": self._model["id"], "prompt": text, "add_special_tokens": False}
        return list(self._http.send("/tokenize", asked)["tokens"])

    def _context(self) -> int:
        return int(self._model["max_model_len"])

    def _read(self, ids: Ids) -> Reading:
        # A version that doesn't know `logprob_token_ids` ignores it, and gives the top tokens.
        watched = list(self._codec.ids.values())
        choice, count = self._ask(ids, max_tokens=1, logprobs=self._TOP, logprob_token_ids=watched)
        top = choice["logprobs"]["top_logprobs"][0]
        return Reading({_id_in(token): logprob for token, logprob in top.items()}, count)

    def _complete(self, ids: Ids, stop: Ids, limit: int) -> Completion:
        choice, count = self._ask(ids, max_tokens=limit, logprobs=1, stop_token_ids=stop)
        tokens = [_id_in(token) for token in choice["logprobs"]["tokens"]]
        tokens += [self._codec.end] * (choice["finish_reason"] != "length")
        return Completion.of(tokens, choice["logprobs"]["token_logprobs"], stop, count)

    def _ask(self, ids: Ids, **options: Any) -> tuple[Json, int]:
        greedy = {"temperature": 0, "repetition_penalty": 1}
        shape = {"skip_special_tokens": False, "return_tokens_as_token_ids": True}
        asked = {"model": self._model["id"], "prompt": ids, **greedy, **shape, **options}
        reply = self._http.send("/v1/completions", asked)
        cached = (reply["usage"].get("prompt_tokens_details") or {}).get("cached_tokens") or 0
        return reply["choices"][0], reply["usage"]["prompt_tokens"] - cached


_ENGINES: dict[str, type[_Server]] = {"llamacpp": _LlamaCpp, "vllm": _Vllm}


def _id_in(token: str) -> int:
    return int(token.removeprefix("token_id:"))
