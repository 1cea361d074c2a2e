"""The server as OpenAI's clients see it."""

import re
import runpy

import httpx
import openai
import pytest
from langchain_openai import ChatOpenAI
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.routing import Mount

from selfrag_graph import ModelError, Policy, build_graph
from selfrag_graph.base.files import MB
from selfrag_graph.errors import RateLimitError
from selfrag_graph.testing import FakeBackend
from selfrag_graph.web.app import build_app
from selfrag_graph.web.completions import openai_app
from selfrag_graph.web.site import Site
from tests.fakes import REFUNDS, documents
from tests.web.conftest import in_a_thread

ASKED = [{"role": "user", "content": "How long do refunds take?"}]
ORIGIN, HOST = "http://localhost:3000", "host.docker.internal"


def client_of(url, key="none"):
    return openai.OpenAI(base_url=f"{url}/v1", api_key=key, max_retries=0)


def ask(url, messages=ASKED, key="none", **more):
    return client_of(url, key).chat.completions.create(model="selfrag", messages=messages, **more)


def test_the_openai_package_gets_a_cited_answer_whole_and_streamed(serve, provider, labels):
    url = serve(graph=build_graph(lambda query, filter: documents(REFUNDS), provider.model()))
    assert [model.id for model in client_of(url).models.list()] == ["selfrag"]
    assert client_of(url).models.retrieve("selfrag").id == "selfrag"
    with pytest.raises(openai.NotFoundError, match="use 'selfrag'"):
        client_of(url).models.retrieve("other")
    whole = ask(url)
    text = whole.choices[0].message.content
    assert text.startswith("Refunds take 5 days. [[1]](")
    assert text.endswith("“Refunds take 5 days.”")
    assert (whole.selfrag["status"], whole.usage.total_tokens) == ("supported", 24)
    said, end, used = ask(url, stream=True, stream_options={"include_usage": True})
    assert (said.choices[0].delta.content, end.choices[0].finish_reason) == (text, "stop")
    assert (used.usage, labels.marks()) == (whole.usage, [])


@pytest.mark.parametrize("streaming", [False, True])
def test_chatopenai_holds_a_conversation(serve, shop, streaming):
    backend = FakeBackend(rewriter="How much does express shipping cost?")
    url = f"{serve(graph=build_graph(shop, backend))}/v1"
    model = ChatOpenAI(model="selfrag", base_url=url, api_key="none", streaming=streaming)
    chat = [("system", "Be brief."), ("user", [{"type": "text", "text": ASKED[0]["content"]}])]
    first = model.invoke(chat)
    second = model.invoke([*chat, first, ("user", "And express?")])
    assert ("5 business days" in first.text, "$25" in second.text) == (True, True)
    assert [m.role for m in backend.requests["rewriter"][0].history] == ["user", "assistant"]


@pytest.mark.parametrize("question", ["How long do refunds take?", "Is there a student discount?"])
def test_each_source_links_to_its_document_on_the_server(serve, question):
    url = serve()
    said = ask(url, [{"role": "user", "content": question}]).choices[0].message.content
    links = re.findall(r"\]\((.*?)\)", said)
    assert {link.partition("?")[0] for link in links} == {f"{url}/document"}
    assert {httpx.get(link).status_code for link in links} == {200}


def test_a_draft_that_fails_its_check_is_never_sent(serve):
    url = serve(writer="Refunds take a year.", policy={"stream_drafts": True})
    said, end = ask(url, stream=True)
    assert said.choices[0].delta.content.startswith(Policy().abstention)
    assert (end.selfrag["status"], "year." in said.to_json() + end.to_json()) == (
        "abstained",
        False,
    )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("error", "status"), [(ModelError, 502), (RateLimitError, 429)])
def test_a_failed_model_is_an_error(serve, error, status, stream):
    def fail(request):
        raise error("it is down")

    with pytest.raises(openai.APIStatusError) as raised:
        ask(serve(writer=fail), stream=stream)
    assert (raised.value.status_code, raised.value.body["message"]) == (status, "it is down")


def test_what_cannot_be_served_is_refused_in_openais_shape(serve):
    url, picture = serve(), [{"type": "image_url", "image_url": {"url": "data:,"}}]
    for request, cause in [
        ({"messages": []}, "end with the user's"),
        ({"messages": [*ASKED, {"role": "assistant", "content": "So"}]}, "end with the user's"),
        ({"messages": [{"role": "user", "content": picture}]}, "must be text"),
        ({"messages": [{"content": "Why?"}]}, "messages"),
        ({"n": 2}, "n: "),
        ({"response_format": {"type": "json_object"}}, "response_format"),
        ({"extra_body": {"filter": {}}}, "can't set filter"),
    ]:
        with pytest.raises(openai.BadRequestError) as raised:
            ask(url, **request)
        assert cause in raised.value.body["message"]
    assert httpx.get(f"{url}/v1/embeddings").json()["error"]["message"] == "Not Found"


def test_the_pages_guards_and_the_servers_filter_hold(serve):
    url = serve(filter={"team": "hr"})
    assert ask(url).selfrag["reason"] == "no_passages"
    assert httpx.get(f"{url}/v1/models", headers={"Host": HOST}).status_code == 400
    assert httpx.get(f"{url}/v1/models", headers={"Origin": ORIGIN}).status_code == 403
    assert httpx.post(f"{url}/v1/chat/completions", content=b" " * (MB + 1)).status_code == 413


@pytest.fixture
def opened(shop, labels):
    site = Site(build_graph(shop, FakeBackend()), {"filter": None}, labels)
    with in_a_thread(build_app(site, [], 0.1, "sesame", hosts=[HOST], origins=[ORIGIN])) as url:
        yield url


@pytest.mark.parametrize(("sender", "refused"), [({"Host": HOST}, 400), ({"Origin": ORIGIN}, 403)])
def test_a_front_end_that_is_let_in_needs_the_key_and_cannot_reach_the_page(
    opened, sender, refused
):
    assert ask(opened, key="sesame", extra_headers=sender).selfrag["status"] == "supported"
    with pytest.raises(openai.AuthenticationError):
        ask(opened, extra_headers=sender)
    assert httpx.get(f"{opened}/v1/models", headers=sender).status_code == 401
    keyed = {"Authorization": "Bearer sesame"}
    assert httpx.get(f"{opened}/gaps", headers=keyed | sender).status_code == refused
    other = dict.fromkeys(sender, "http://localhost:1" if "Origin" in sender else "other.test")
    assert httpx.get(f"{opened}/v1/models", headers=keyed | other).status_code == refused


def test_a_browser_may_ask_first_without_the_key(opened):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    reply = httpx.options(f"{opened}/v1/chat/completions", headers={"Origin": ORIGIN} | asking)
    assert (reply.status_code, reply.headers["Access-Control-Allow-Origin"]) == (200, ORIGIN)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (f"--allow-host={HOST}", "set SELFRAG_API_KEY"),
        (f"--allow-host={HOST}:8000", "without a port"),
        (f"--allow-origin={ORIGIN}/chat", "http://HOST:PORT"),
    ],
)
def test_letting_one_in_takes_a_key_and_a_plain_name(selfrag, tmp_path, option, message):
    status, _, err = selfrag("serve", "--docs", tmp_path, option)
    assert (status, message in err) == (2, True)


def test_an_app_of_ones_own_sets_the_context_from_the_request(shop):
    def context(request):
        if not (
            team := {"Bearer a": "shop", "Bearer b": "hr"}.get(request.headers["authorization"])
        ):
            raise HTTPException(401, "unknown key")
        return {"filter": {"team": team}}

    api = openai_app(build_graph(shop, FakeBackend()), context)
    with in_a_thread(Starlette(routes=[Mount("/v1", api)])) as url:
        assert [ask(url, key=key).selfrag["status"] for key in "ab"] == ["supported", "abstained"]
        with pytest.raises(openai.AuthenticationError, match="unknown key"):
            ask(url)


@pytest.mark.models
def test_the_example_serves_its_tenant(pytestconfig, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "sesame")
    app = runpy.run_path(pytestconfig.rootpath / "examples/chat_front_end.py")["app"]
    with in_a_thread(app) as url:
        assert "5 business days" in ask(url, key="sesame").choices[0].message.content
        with pytest.raises(openai.AuthenticationError):
            ask(url)
