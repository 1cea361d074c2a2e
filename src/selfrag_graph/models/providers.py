"""Find an API provider's base URL and key."""

import os
from typing import Literal
from urllib.parse import urlsplit

from pydantic import SecretStr

from selfrag_graph.errors import InputError

Provider = Literal["openai", "anthropic"]


def endpoint(provider: Provider, base_url: str | None) -> tuple[str | None, SecretStr]:
    """Return the base URL, if any, and the key. With a base URL, the key is optional."""
    prefix = provider.upper()
    url = base_url or os.environ.get(f"{prefix}_BASE_URL") or os.environ.get(f"{prefix}_API_BASE")
    key = os.environ.get(f"{prefix}_API_KEY")
    if url:
        check_url(url)
    if not (key or url):
        raise InputError(
            f"{prefix}_API_KEY is not set: set it, or give the base URL of a server of your own"
        )
    if url and provider == "anthropic":  # its client adds /v1, where OpenAI's expects it given
        url = url.rstrip("/").removesuffix("/v1")
    return url, SecretStr(key or "none")


def check_url(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise InputError(f"the base URL {url!r} must begin with http:// or https://")
    return url


def without_secrets(url: str) -> str:
    """Remove the login and the query: `http://me:pw@host/v1?key=k` gives `http://host/v1`."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
