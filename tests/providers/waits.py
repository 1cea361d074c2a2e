from types import SimpleNamespace


def shorten_waits(monkeypatch):
    """Each SDK still retries as often as it would, and still honours `Retry-After`."""
    for name in (
        "openai._base_client.INITIAL_RETRY_DELAY",
        "anthropic._base_client.INITIAL_RETRY_DELAY",
        "google.genai._api_client._RETRY_INITIAL_DELAY",
        "google.genai._api_client._RETRY_JITTER",
        "selfrag_graph.backends.chat.request._FIRST_WAIT",
    ):
        monkeypatch.setattr(name, 0.001)
    monkeypatch.setattr("botocore.endpoint.time", SimpleNamespace(sleep=lambda seconds: None))
