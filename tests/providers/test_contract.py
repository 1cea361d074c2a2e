"""What holds for every provider, through its real client library, against a scripted server."""

import threading

import pytest

from selfrag_graph import ModelError, build_plain_graph
from selfrag_graph.backends import ChatBackend, backend_from
from selfrag_graph.backends.chat.client import Client
from tests.fakes import QUESTION, REFUNDS
from tests.providers.calls import ANSWER, REQUEST, run, verdict, written
from tests.providers.dialects import PROMPT_TOKENS, Reply
from tests.providers.server import KEY, MODELS, THINKING_TOKENS

WITH_LOGPROBS = ("openai", "responses", "azure_openai", "ollama")
# Ollama has no filter, and only these say that a context is full.
FILTERED = [provider for provider in MODELS if provider != "ollama"]
KNOW_THEIR_CONTEXT = ["anthropic", "bedrock_converse", "bedrock"]

every_provider = pytest.mark.parametrize("provider", MODELS)


@pytest.fixture(params=["invoke", "ainvoke"])
def how(request):
    return request.param


@pytest.fixture(params=[None, lambda text: None], ids=["whole", "streamed"])
def watch(request):
    return request.param


@every_provider
def test_a_verdict_is_short_greedy_and_counted(server, provider, how):
    judged = verdict(server.model(provider), how)
    assert judged.source == ("tokens" if provider in WITH_LOGPROBS else "stated")
    assert judged.p("full") > 0.8
    assert (judged.cost.calls, judged.cost.input_tokens) == (1, PROMPT_TOKENS)
    [request] = server.requests
    assert (request.temperature, 0 < request.limit < 1000) == (0, True)


@every_provider
@pytest.mark.parametrize("thinks", [False, True])
def test_a_text_is_the_same_streamed_or_not(server, provider, how, watch, thinks):
    server.script, server.thinks = [ANSWER], thinks
    reply = written(server.model(provider, MODELS[provider][thinks]), how, watch)
    assert (reply.text, reply.cut_off) == (ANSWER, False)
    used = (reply.cost.calls, reply.cost.input_tokens, reply.cost.output_tokens)
    assert used == (1, PROMPT_TOKENS, THINKING_TOKENS if thinks else 2)
    assert server.requests[0].streams == (bool(watch) or provider == "ollama")


@every_provider
@pytest.mark.parametrize("thinks", [False, True])
def test_a_text_is_watched_as_it_grows_without_its_thinking(server, provider, how, thinks):
    seen, some, in_time = [], threading.Event(), []
    server.script, server.thinks = [ANSWER], thinks
    server.before_the_end = lambda: in_time.append(some.wait(30))
    model = server.model(provider, MODELS[provider][thinks])
    written(model, how, lambda text: (seen.append(text), some.set()))
    words = ANSWER.split()
    assert seen == [" ".join(words[: n + 1]) for n in range(len(words))]
    assert in_time == [True]


@every_provider
def test_a_model_known_to_reason_has_room_and_its_own_temperature_at_once(server, provider, how):
    server.thinks = True
    model = server.model(provider, MODELS[provider][1])
    if provider == "ollama":  # its client has no profiles
        model.profile = {"reasoning_effort_default": "medium"}
    judged = verdict(model, how)
    assert (judged.p("full") > 0.8, judged.cost.calls) == (True, 1)
    assert server.requests[0].temperature is None


@every_provider
@pytest.mark.parametrize("limit", [None, 100])
def test_a_model_found_to_reason_is_given_room_from_then_on(server, provider, limit):
    server.thinks = True
    name = "num_predict" if provider == "ollama" else "max_tokens"
    backend = ChatBackend(server.model(provider, **{name: limit}))
    first, second = verdict(backend), verdict(backend)
    assert (first.p("full") > 0.8, first.cost.calls > 1, second.cost.calls) == (True, True, 1)


@every_provider
def test_reasoning_that_never_ends_is_an_error(server, provider, how, watch):
    server.script = [lambda request: Reply("", "length", "Hmm", request.limit or 4096)]
    with pytest.raises(ModelError, match="used up its tokens on reasoning"):
        written(server.model(provider), how, watch)
    limits = [request.limit or 4096 for request in server.requests]
    assert 1 < len(limits) <= 3
    assert limits == sorted(set(limits))


@every_provider
def test_a_reply_that_meets_its_limit_is_marked_as_cut_off(server, provider, how, watch):
    server.script = [Reply(f"{ANSWER} Gift cards", "length", tokens=16)]
    limit = {"num_predict" if provider == "ollama" else "max_tokens": 16}
    reply = written(server.model(provider, **limit), how, watch)
    assert (reply.cut_off, reply.cost.calls) == (True, 1)


@pytest.mark.parametrize("provider", FILTERED)
@pytest.mark.parametrize(
    "said", [Reply("", "refusal"), Reply("", "filter"), Reply(ANSWER, "filter")]
)
def test_a_refusal_or_a_filter_is_an_error_that_names_it(server, provider, how, watch, said):
    server.script = [said]
    with pytest.raises(ModelError, match=r"refusal|content filter"):
        written(server.model(provider), how, watch)
    assert len(server.requests) == 1


@pytest.mark.parametrize("provider", FILTERED)
def test_a_filtered_verdict_is_an_error_too(server, provider):
    server.script = [Reply("", "filter")]
    with pytest.raises(ModelError, match=r"refusal|content filter"):
        verdict(server.model(provider))


@pytest.mark.parametrize("provider", KNOW_THEIR_CONTEXT)
def test_a_reply_that_fills_the_context_is_asked_for_with_less_text(server, provider, how, watch):
    server.script = [Reply("Refunds take", "context"), ANSWER]
    reply = written(server.model(provider), how, watch)
    assert (reply.text, reply.cost.calls, "cut to 80%" in reply.note) == (ANSWER, 2, True)


@every_provider
@pytest.mark.parametrize(
    "fault",
    [
        Reply("slow down", status=429),
        Reply("oops", status=500),
        Reply(ANSWER, drop="torn"),
        Reply(ANSWER, drop="quietly"),
    ],
    ids=["429", "500", "torn", "dropped quietly"],
)
def test_a_passing_fault_is_retried(server, provider, how, watch, fault):
    server.script = [fault, ANSWER]
    reply = written(server.model(provider), how, watch)
    assert (reply.text, len(server.requests)) == (ANSWER, 2)
    # A retry is no call of its own. Asking again for a reply that broke off may be.
    assert reply.cost.calls == 1 or fault.drop


@pytest.mark.parametrize("provider", ["openai", "responses", "azure_openai"])
def test_a_rate_limit_that_asks_for_an_hour_is_an_error_at_once(server, provider, how):
    server.script = [Reply("slow down", status=429, wait=3600)]
    with pytest.raises(ModelError, match="slow down"):
        verdict(server.model(provider), how)
    assert len(server.requests) == 1


@every_provider
@pytest.mark.parametrize(
    ("status", "cause"), [(401, "refused the API key"), (404, "not found"), (400, "bad key")]
)
def test_a_lasting_fault_is_named_without_the_key(server, provider, status, cause):
    key = "" if provider == "ollama" else KEY
    server.script = [Reply(f"bad key {key}", status=status)]
    with pytest.raises(ModelError, match=cause) as raised:
        written(server.model(provider))
    assert KEY not in str(raised.value)
    assert len(server.requests) == (2 if status == 400 else 1)  # once more, with no options


@every_provider
def test_a_server_that_is_down_is_named(server, provider, how, dead_url):
    server.url = dead_url
    with pytest.raises(ModelError, match=r"can't reach .* at http://127.0.0.1"):
        written(server.model(provider), how)


@every_provider
def test_a_refused_temperature_is_left_out_from_then_on(server, provider, how):
    refusal = Reply("temperature is not supported", status=400)
    server.script = [lambda request: refusal if request.temperature == 0 else "yes"]
    client = Client(server.model(provider), 0, 1)
    assert [written(client, how).cost.calls, written(client).cost.calls] == [2, 1]


@every_provider
def test_a_graph_that_streams_its_messages_gets_the_same_usage(server, provider):
    server.script = [ANSWER]
    graph = build_plain_graph(lambda query, filter: [REFUNDS], server.model(provider))
    *_, (_, result) = graph.stream(QUESTION, stream_mode=["messages", "values"])
    assert (result["answer"], result["usage"]["input_tokens"]) == (ANSWER, PROMPT_TOKENS)


@pytest.mark.parametrize("provider", [provider for provider in MODELS if provider != "responses"])
@pytest.mark.parametrize("thinks", [False, True])
def test_a_spec_reaches_its_server_and_is_retried(server, provider, how, thinks):
    server.script, server.thinks = [Reply("busy", status=503), "yes"], thinks
    backend = backend_from(f"{provider}:{MODELS[provider][thinks]}", base_url=server.url)
    judged = run(backend.judge("support"), REQUEST, how)
    assert judged.p("full") > 0.8
    assert judged.cost.calls == len(server.requests) - 1 > 0
