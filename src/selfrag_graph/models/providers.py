"""Point a provider's client at its server, and keep its secrets out of messages."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from pydantic import SecretStr

from selfrag_graph.errors import InputError, require_extra, validating

# The packages whose clients run in the tests.
_TESTED = {f"langchain_{name}" for name in ("openai", "anthropic", "google_genai", "aws", "ollama")}
_URL_FIELDS = (
    *("openai_api_base", "azure_endpoint", "anthropic_api_url"),
    *("base_url", "endpoint_url", "api_base", "endpoint"),
)
_URL_ARGUMENTS = {"azure_openai": "azure_endpoint", "bedrock": "endpoint_url"}
_SHORTEST_KEY = 6
_HOSTED = ("https://api.openai.com", "https://api.anthropic.com")


def connection(provider: str, base_url: str | None) -> dict[str, Any]:
    """Return the arguments that point a provider's client at its server.

    Each client reads its own key from the environment. OpenAI's and Anthropic's need none for a
    server of the user's own.
    """
    url, key = base_url and check_url(base_url), None
    if provider in ("openai", "anthropic"):
        url, key = _endpoint(provider, base_url)
    elif provider == "ollama":
        url = url.rstrip("/").removesuffix("/v1") if url else os.environ.get("OLLAMA_HOST")
    arguments = {_URL_ARGUMENTS.get(provider, "base_url"): url, "api_key": key}
    return {name: value for name, value in arguments.items() if value}


@contextmanager
def building(provider: str, unknown: str = "unknown provider") -> Iterator[None]:
    """Turn LangChain's failure to build a client into an `InputError` that says what to do.

    `unknown` is the message for a provider that LangChain doesn't know.
    """
    if provider == "anthropic":
        require_extra("anthropic", "langchain_anthropic")
    if provider == "ollama" and not find_spec("langchain_ollama"):  # LangChain would try another
        raise InputError("that needs langchain-ollama: run pip install langchain-ollama")
    try:
        with validating(f"set-up for {provider}"):  # pydantic's own report would show the key
            yield
    except InputError:
        raise
    except Exception as error:
        said = " ".join(str(error).split())
        if "supported" in said.lower() and f"'{provider}'" in said:
            raise InputError(f"{unknown}. {said}") from None
        raise InputError(f"can't set up {provider}: {said}") from error


def is_tested_client(client: object) -> bool:
    return any(kind.__module__.partition(".")[0] in _TESTED for kind in type(client).__mro__)


def server_of(client: object) -> str:
    """Return a client's base URL without its secrets, or "" if it is the provider's usual one."""
    # OpenAI's SDK reads OPENAI_BASE_URL by itself.
    from_sdk = getattr(getattr(client, "root_client", None), "base_url", "")
    urls = (getattr(client, field, None) for field in _URL_FIELDS)
    url = next((url for url in urls if url and isinstance(url, str)), str(from_sdk).rstrip("/"))
    is_usual = url.startswith(_HOSTED) and url != getattr(client, "openai_api_base", None)
    return "" if is_usual else without_secrets(url)


def _endpoint(provider: str, base_url: str | None) -> tuple[str | None, SecretStr]:
    """Return the base URL, if any, and the key. With a base URL, the key is optional."""
    prefix = provider.upper()
    url = base_url or os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")
    key = os.environ.get(f"{prefix}_API_KEY")
    if url:
        check_url(url)
    if not (key or url):
        raise InputError(
            f"{prefix}_API_KEY is not set: set it, or give the base URL of a server of your own "
            "(--base-url, or base_url in Python)"
        )
    if url and provider == "anthropic":  # its client adds /v1, where OpenAI's expects it given
        url = url.rstrip("/").removesuffix("/v1")
    return url, SecretStr(key or "none")


def without_keys(message: str, client: object) -> str:
    """Remove a client's keys from an error's message, where a server may have repeated them."""
    for value in getattr(client, "__dict__", {}).values():
        if isinstance(value, SecretStr) and len(value) >= _SHORTEST_KEY:
            message = message.replace(value.get_secret_value(), "…")
    return message


def check_url(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise InputError(f"the base URL {url!r} must begin with http:// or https://")
    return url


def without_secrets(url: str) -> str:
    """Remove the login and the query: `http://me:pw@host/v1?key=k` gives `http://host/v1`."""
    parts = urlsplit(url if "//" in url else f"//{url}")
    address = f"{parts.netloc.rpartition('@')[2]}{parts.path}"
    return f"{parts.scheme}://{address}" if parts.scheme else address
