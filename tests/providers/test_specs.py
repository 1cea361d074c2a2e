"""`PROVIDER:NAME`, for chat models and embedders."""

import subprocess
import sys

import pytest

from selfrag_graph import Corpus, InputError
from selfrag_graph.backends import backend_from
from tests.providers.calls import ANSWER, REQUEST
from tests.providers.server import KEY

EMBEDDERS = [
    "openai:m",
    "azure_openai:m",
    "ollama:m:latest",
    "google_genai:m",
    "bedrock:amazon.titan-embed-text-v2:0",
]


@pytest.mark.parametrize("build", [backend_from, lambda spec: Corpus(embedder=spec)])
@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("nobody:m", "unknown .* 'nobody:m'.*google_genai"),
        ("mistralai:m", "pip install langchain-mistralai"),
        ("ollama:m", "pip install langchain-ollama"),
        ("openai:", "unknown"),
    ],
)
def test_a_spec_that_cannot_be_built_says_what_to_do(monkeypatch, build, spec, message):
    for package in ("langchain_mistralai", "langchain_ollama"):
        monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=message):
        build(spec)


def test_a_missing_setting_is_named_and_the_key_is_not(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_VERSION")
    with pytest.raises(InputError, match="OPENAI_API_VERSION") as raised:
        backend_from("azure_openai:m", base_url=server.url)
    assert KEY not in str(raised.value)


def test_an_openai_spec_imports_no_other_providers_package(server):
    absent = ["langchain_anthropic", "langchain_aws", "langchain_ollama", "botocore", "torch"]
    program = f"""
import sys
sys.modules.update(dict.fromkeys({[*absent, "transformers"]}))
from selfrag_graph import Request
from selfrag_graph.backends import backend_from
writer = backend_from("openai:m", base_url="{server.url}").writer("writer")
print(writer.invoke(Request(question="Hi")).text)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "yes\n"


@pytest.mark.parametrize("url", ["{}", "{}/v1"])
def test_ollamas_url_may_be_given_as_for_openai(server, url):
    backend_from("ollama:m", base_url=url.format(server.url)).judge("support").invoke(REQUEST)
    assert server.requests[0].path == "/api/chat"


def test_ollama_host_is_the_server_and_part_of_the_identity(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", host := server.url.removeprefix("http://"))
    judge = backend_from("ollama:m").judge("support")
    assert judge.identity.startswith(f"m at {host},")
    assert judge.invoke(REQUEST).source == "tokens"


def test_the_command_line_gives_any_provider_its_base_url(server, selfrag, handbook_path):
    server.script = [ANSWER]
    served = ["--model", "google_genai:m", "--base-url", server.url, "--graph", "plain"]
    status, out, _ = selfrag("ask", "How long do refunds take?", "--docs", handbook_path, *served)
    assert (status, "Refunds take 5 days" in out) == (0, True)


@pytest.mark.parametrize("spec", EMBEDDERS)
def test_a_store_remembers_any_providers_embedder(server, spec, handbook_path, tmp_path):
    Corpus(tmp_path, embedder=spec, base_url=server.url).add(handbook_path / "refunds.md")
    # The URL is given again, so that no failure here can send a request to the real service.
    for again in (None, spec):
        reopened = Corpus(tmp_path, embedder=again, base_url=server.url)
        assert "efund" in reopened.as_retriever().invoke("refunds")[0].page_content
    with reopened._store.reading() as catalog:
        assert catalog.settings()["base_url"] == server.url
