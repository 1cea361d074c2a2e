"""Backends by name."""

import os
from collections.abc import Collection, Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel

from selfrag_graph.backends.chat import ChatBackend
from selfrag_graph.backends.chat.adapters import stopping_at_a_spent_quota
from selfrag_graph.errors import InputError, require_extra
from selfrag_graph.models import MAX_CONCURRENCY, RETRIES, TIMEOUT
from selfrag_graph.models.providers import building, connection
from selfrag_graph.roles import Backend

_MAX_TOKENS = 1024
_OWN = ("local", "multilingual", "critics", "reflection")
_SPECS = (
    "local, local:NAME, multilingual, reflection, reflection:NAME, critics, critics:FOLDER "
    "or PROVIDER:NAME, such as openai:NAME, anthropic:NAME or ollama:NAME"
)


def backend_from(
    spec: str,
    *,
    base_url: str | None = None,
    timeout: float = TIMEOUT,
    max_concurrency: int = MAX_CONCURRENCY,
    model_kwargs: Mapping[str, Any] | None = None,
) -> Backend:
    """Make the backend that a spec names, such as `local`, `reflection` or `openai:NAME`.

    Args:
        spec: One of this package's, or `PROVIDER:NAME` for any provider that LangChain's
            `init_chat_model` knows. Local models load on first use.
        base_url: The server of a provider's model, or of a reflection model.
        timeout: The seconds that one request to it may take.
        max_concurrency: The most requests in flight.
        model_kwargs: For transformers' `from_pretrained`, such as `device_map` and `dtype`, with
            `local:NAME` or a reflection model.
    """
    if model_kwargs and not takes_model_kwargs(spec):
        raise InputError(f"model_kwargs are for local:NAME and reflection models, not for {spec}")
    match spec.partition(":"):
        case ("local" | "multilingual", "", ""):
            from selfrag_graph.backends.local.backend import LocalBackend, MultilingualBackend

            return LocalBackend() if spec == "local" else MultilingualBackend()
        case ("critics", colon, folder) if folder or not colon:
            from selfrag_graph.backends.local.backend import Critics

            return Critics(folder)
        case ("reflection", colon, name) if name or not colon:
            from selfrag_graph.backends.reflection import ReflectionBackend

            return ReflectionBackend(
                name or None,
                base_url=base_url,
                timeout=timeout,
                max_concurrency=max_concurrency,
                model_kwargs=model_kwargs,
            )
        case ("local", ":", name) if name:
            require_extra("local", "torch", "transformers")
            from selfrag_graph.backends.prompted import PromptedModel

            return ChatBackend(PromptedModel(model_name=name, loading=dict(model_kwargs or {})))
        case (provider, ":", name) if name and _is_provider(spec):
            client = _client(provider, name, base_url, timeout)
            retries = RETRIES if provider == "ollama" else 0  # its SDK has none
            return ChatBackend(client, retries=retries, max_concurrency=max_concurrency)
    raise InputError(_unknown(spec))


def takes_model_kwargs(spec: str) -> bool:
    return spec.startswith("local:") or spec.partition(":")[0] == "reflection"


def is_light(spec: str) -> bool:
    """Whether it runs only the small local models."""
    return spec in ("local", "multilingual") or spec.partition(":")[0] == "critics"


def base_urls(specs: Collection[str], base_url: str | None) -> dict[str, str | None]:
    """Each spec's server, given one URL: a chat model has it before a reflection model does."""
    chat = set(filter(_is_provider, specs))
    reflecting = sorted({spec for spec in specs if spec.startswith("reflection")})
    if base_url and not chat and len(reflecting) > 1:
        raise InputError(f"one --base-url can't serve both {' and '.join(reflecting)}: use one")
    return {spec: base_url if spec in chat or not chat else None for spec in specs}


def _is_provider(spec: str) -> bool:
    return spec.partition(":")[0] not in ("", spec, *_OWN)


def _unknown(spec: str) -> str:
    return f"unknown model spec {spec!r}: use {_SPECS}"


def _client(provider: str, name: str, base_url: str | None, timeout: float) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    options = connection(provider, base_url)
    # A small model on a server of the user's own may otherwise write until its context is full.
    if provider == "ollama":  # its client has none of LangChain's standard arguments
        options |= {"client_kwargs": {"timeout": timeout}, "num_predict": _MAX_TOKENS}
    else:  # Gemini's counts the first try too
        options |= {"timeout": timeout, "max_retries": RETRIES + (provider == "google_genai")}
    if provider in ("openai", "azure_openai") and not os.environ.get("OPENAI_PROXY"):
        options |= stopping_at_a_spent_quota()
    if provider in ("openai", "anthropic") and "base_url" in options:
        options["max_tokens"] = _MAX_TOKENS
    elif provider == "anthropic":
        options["max_tokens"] = 4 * _MAX_TOKENS
    with building(provider, _unknown(f"{provider}:{name}")):
        client: BaseChatModel = init_chat_model(name, model_provider=provider, **options)
    return client
