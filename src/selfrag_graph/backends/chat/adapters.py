"""What single providers' clients need beyond LangChain's common interface.

Each function gives a copy, so the user's own model stays as it is.
"""

import inspect
import json
import os
from collections.abc import Callable
from typing import Any

from langchain_core.messages import BaseMessage

from selfrag_graph.backends.chat.options import BoundModel

_BEDROCK_TOKENS = 2048
_OLLAMA_CONTEXT = 16384


def adapted(chat: Any, retries: int) -> tuple[Any, int]:
    """Return the model to call, and the retries that its SDK could not be given."""
    packages = BoundModel(chat).packages
    if "langchain_ollama" in packages:
        return _refusing_long_prompts(chat), retries
    if "langchain_aws" in packages and getattr(chat, "max_tokens", 0) is None:
        # With no limit, Bedrock holds the model's largest against the minute's quota.
        limit = _BEDROCK_TOKENS + (BoundModel(chat).thinking.get("budget_tokens") or 0)
        return chat.model_copy(update={"max_tokens": limit}), retries
    if retries and "langchain_openai" in packages:
        return _with_sdk(chat, lambda sdk: sdk.with_options(max_retries=retries)), 0
    if retries and "langchain_anthropic" in packages and not getattr(chat, "client", None):
        return _rebuilt(chat, max_retries=retries), 0
    if retries and "langchain_google_genai" in packages:  # it counts the first try too
        return chat.model_copy(update={"max_retries": retries + 1}), 0
    return chat, retries


def ollama_context(messages: list[BaseMessage], max_tokens: int | None) -> int:
    """A context that holds the prompt. Sizes are few, since each loads the model anew."""
    needed = sum(len(str(message).encode()) for message in messages) // 3 + (max_tokens or 0)
    least = max(int(os.environ.get("OLLAMA_CONTEXT_LENGTH") or 0), _OLLAMA_CONTEXT)
    return least if needed <= least else 1 << needed.bit_length()


def uses_responses_api(chat: Any, bound: Any) -> bool:
    """LangChain picks that API by itself for some models, and has no public way to say so."""
    picks = getattr(chat, "_use_responses_api", lambda _: getattr(chat, "use_responses_api", False))
    return bool(picks({**(getattr(chat, "model_kwargs", None) or {}), **bound}))


def with_responses_logprobs(chat: Any, tokens: list[Any]) -> Any:
    """Ask as the Responses API wants, and add to `tokens` what LangChain drops from the reply."""

    def keep(raw: Any) -> Any:
        items = raw.http_response.json().get("output") or []
        parts = [part for item in items for part in item.get("content") or []]
        tokens[:] = [token for part in parts for token in part.get("logprobs") or []]
        return raw

    async def keep_awaited(raw: Any) -> Any:
        return keep(await raw)

    def recording(sdk: Any) -> Any:
        copy, post = sdk.with_options(), sdk.post
        keeping = keep_awaited if inspect.iscoroutinefunction(post) else keep
        copy.post = lambda *path, **options: keeping(post(*path, **options))
        return copy

    include = [*(chat.include or []), "message.output_text.logprobs"]
    return _with_sdk(chat, recording).model_copy(update={"logprobs": None, "include": include})


def stopping_at_a_spent_quota() -> dict[str, Any]:
    """HTTP clients for OpenAI's SDK, which would retry a spent quota like any other 429."""
    import openai

    def mark(response: Any) -> None:
        if response.status_code == 429 and b"insufficient_quota" in response.read():
            response.headers["x-should-retry"] = "false"

    async def mark_awaited(response: Any) -> None:
        if response.status_code == 429:
            await response.aread()
            mark(response)

    hooks: Any = {"response": [mark_awaited]}
    return {
        "http_client": openai.DefaultHttpxClient(event_hooks={"response": [mark]}),
        "http_async_client": openai.DefaultAsyncHttpxClient(event_hooks=hooks),
    }


def _refusing_long_prompts(chat: Any) -> Any:
    """Ollama cuts a long prompt in silence unless told not to, and its SDK lacks that option.

    httpx's `auth` is the one hook that may replace a request.
    """

    def uncut(request: Any) -> Any:
        if not request.url.path.endswith("/api/chat"):
            return request
        body = json.loads(request.content) | {"truncate": False, "shift": False}
        headers = {n: value for n, value in request.headers.items() if n != "content-length"}
        return type(request)(
            "POST", request.url, headers=headers, json=body, extensions=request.extensions
        )

    hooked = {"auth": uncut, **(chat.client_kwargs or {})}
    return _rebuilt(chat, client_kwargs=hooked, validate_model_on_init=False)


def _rebuilt(chat: Any, **changes: Any) -> Any:
    """Build it anew: a plain copy would keep the SDK's client that it has."""
    return type(chat)(**{name: getattr(chat, name) for name in chat.model_fields_set} | changes)


def _with_sdk(chat: Any, change: Callable[[Any], Any]) -> Any:
    """Change the two clients of OpenAI's SDK."""
    fields: dict[str, Any] = {}
    for name in ("client", "async_client"):
        if root := getattr(chat, f"root_{name}", None):
            changed = change(root)
            fields |= {f"root_{name}": changed, name: changed.chat.completions}
    return chat.model_copy(update=fields)
