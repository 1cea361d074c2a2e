import os
from functools import cache

import pytest
from botocore.loaders import create_loader

from tests.providers.server import KEY, Server
from tests.providers.waits import shorten_waits

# Each boto3 session would parse the descriptions of AWS's services again.
one_loader = cache(create_loader)


@pytest.fixture(autouse=True)
def dummy_credentials(monkeypatch):
    """Give each client all that it looks for, so that none asks the machine or the network."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "GEMINI_", "OLLAMA_HOST")):
            monkeypatch.delenv(name)
    keys = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AZURE_OPENAI_API_KEY", "GOOGLE_API_KEY"]
    settings = dict.fromkeys(keys, KEY) | {
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "OPENAI_API_VERSION": "2024-10-21",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    shorten_waits(monkeypatch)
    monkeypatch.setattr("botocore.session.create_loader", one_loader)


@pytest.fixture
def server():
    with Server() as running:
        yield running
