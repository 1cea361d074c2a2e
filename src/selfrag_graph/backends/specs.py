"""Backends by name."""

from collections.abc import Collection

from langchain_core.language_models import BaseChatModel

from selfrag_graph.backends.chat import ChatBackend
from selfrag_graph.backends.reflection import ReflectionBackend
from selfrag_graph.errors import InputError, require_extra
from selfrag_graph.models.providers import Provider, endpoint
from selfrag_graph.models.retries import MAX_CONCURRENCY, RETRIES, TIMEOUT
from selfrag_graph.roles import Backend

_MAX_TOKENS = 1024


def backend_from(
    spec: str,
    *,
    base_url: str | None = None,
    timeout: float = TIMEOUT,
    max_concurrency: int = MAX_CONCURRENCY,
) -> Backend:
    """The backend for a spec, such as `local`, `reflection` or `openai:NAME`.

    `base_url` is the server of an `openai:`, `anthropic:` or `reflection` spec. `timeout` is the
    seconds that one request to it may take, and `max_concurrency` the most in flight. Local models
    load on first use.
    """
    match spec.partition(":"):
        case ("local" | "multilingual", "", ""):
            require_extra("local", "torch", "transformers")
            from selfrag_graph.backends.local.backend import LocalBackend, MultilingualBackend

            return LocalBackend() if spec == "local" else MultilingualBackend()
        case ("critics", colon, folder) if folder or not colon:
            require_extra("local", "torch", "transformers")
            from selfrag_graph.backends.local.backend import Critics

            return Critics(folder)
        case ("reflection", colon, name) if name or not colon:
            return ReflectionBackend(
                name or None, base_url=base_url, timeout=timeout, max_concurrency=max_concurrency
            )
        case ("local", ":", name) if name:
            require_extra("local", "torch", "transformers")
            from selfrag_graph.backends.local.prompted import PromptedModel

            return ChatBackend(PromptedModel(model_name=name))
        case ("openai" | "anthropic" as provider, ":", name) if name:
            client = _client(provider, name, base_url, timeout)
            return ChatBackend(client, retries=RETRIES, max_concurrency=max_concurrency)
    raise InputError(
        f"unknown model spec {spec!r}: use local, local:NAME, multilingual, reflection, "
        "reflection:NAME, critics, critics:FOLDER, openai:NAME or anthropic:NAME"
    )


def is_light(spec: str) -> bool:
    """Whether it runs only the small local models."""
    return spec in ("local", "multilingual") or spec.partition(":")[0] == "critics"


def base_urls(specs: Collection[str], base_url: str | None) -> dict[str, str | None]:
    """Each spec's server, given one URL: a chat model has it before a reflection model does."""
    chat = {spec for spec in specs if spec.startswith(("openai:", "anthropic:"))}
    reflecting = sorted({spec for spec in specs if spec.startswith("reflection")})
    if base_url and not chat and len(reflecting) > 1:
        raise InputError(f"one --base-url can't serve both {' and '.join(reflecting)}: use one")
    return {spec: base_url if spec in chat or not chat else None for spec in specs}


def _client(provider: Provider, name: str, base_url: str | None, timeout: float) -> BaseChatModel:
    url, key = endpoint(provider, base_url)
    options = {"model": name, "api_key": key, "timeout": timeout, "max_retries": 0}
    if url:
        # A small model on a server of the user's own may otherwise write until its context is full.
        options |= {"base_url": url, "max_tokens": _MAX_TOKENS}
    if provider == "openai":
        from langchain_openai import ChatOpenAI

        return ChatOpenAI.model_validate(options)
    require_extra("anthropic", "langchain_anthropic")
    from langchain_anthropic import ChatAnthropic

    return ChatAnthropic.model_validate({"max_tokens": 4 * _MAX_TOKENS} | options)
