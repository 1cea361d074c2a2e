"""Errors in the shapes that each service sends, and what single services need."""

import threading

import pytest

from selfrag_graph import ModelError, build_plain_graph
from selfrag_graph.backends import backend_from
from selfrag_graph.backends.chat.client import Client
from selfrag_graph.errors import QuotaError, RateLimitError
from tests.fakes import QUESTION, REFUNDS
from tests.providers.calls import ANSWER, REQUEST, run, verdict, written
from tests.providers.dialects import Reply
from tests.providers.server import MODELS

BILLING = "You exceeded your current quota, please check your plan and billing details."


def gemini_quota(name):
    failure = {"@type": "type.googleapis.com/google.rpc.QuotaFailure"}
    details = [failure | {"violations": [{"quotaId": name}]}]
    error = {"code": 429, "message": BILLING, "status": "RESOURCE_EXHAUSTED", "details": details}
    return Reply(status=429, body={"error": error})


SPENT = [
    ("openai", Reply(BILLING, status=429, code="insufficient_quota")),
    ("azure_openai", Reply(BILLING, status=429, code="insufficient_quota")),
    ("openai", Reply("Insufficient Balance", status=402)),
    ("anthropic", Reply("Your credit balance is too low to access the API.", status=400)),
    ("google_genai", gemini_quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier")),
    ("bedrock_converse", Reply("Too many tokens per day, please wait.", status=429)),
]
LIMITED = [
    *((provider, Reply("Too many requests", status=429)) for provider in MODELS),
    ("anthropic", Reply("Overloaded", status=529)),
    ("google_genai", gemini_quota("GenerateRequestsPerMinutePerProjectPerModel")),
    ("google_genai", Reply("The model is overloaded.", status=503)),
    ("ollama", Reply("server busy, please try again.", status=503)),
]
TGI = "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000"
TOO_LONG = {
    "OpenAI": ("openai", Reply("Please reduce it.", status=400, code="context_length_exceeded")),
    "LM Studio": (
        "openai",
        Reply(status=400, body={"error": "The model is loaded with context length of only 4096"}),
    ),
    "TGI": ("openai", Reply(status=422, body={"error": TGI, "error_type": "validation"})),
    "Anthropic": ("anthropic", Reply("prompt is too long: 9 tokens > 8 maximum", status=400)),
    "Gemini": (
        "google_genai",
        Reply("The input token count (9) exceeds the maximum number of tokens allowed", status=400),
    ),
    "Converse": ("bedrock_converse", Reply("Input is too long for requested model.", status=400)),
    "InvokeModel": ("bedrock", Reply("Input is too long for requested model.", status=400)),
    "Ollama": ("ollama", Reply("the input length exceeds the context length", status=400)),
}

both_ways = pytest.mark.parametrize("how", ["invoke", "ainvoke"])


def judge_of(server, provider, name=None):
    spec = f"{provider}:{name or MODELS[provider][0]}"
    return backend_from(spec, base_url=server.url).judge("support")


def forbidden(*names):
    """As Mistral's server refuses a field that it doesn't know."""

    def reply(request):
        if not (extra := [name for name in names if name in request.body]):
            return ANSWER
        detail = [
            {"type": "extra_forbidden", "loc": ["body", name], "input": request.body[name]}
            for name in extra
        ]
        return Reply(status=422, body={"object": "error", "message": {"detail": detail}})

    return reply


@both_ways
@pytest.mark.parametrize(("provider", "said"), SPENT)
def test_a_spent_quota_has_an_error_of_its_own(server, provider, said, how):
    server.script = [said]
    with pytest.raises(QuotaError, match="no quota left"):
        run(judge_of(server, provider), REQUEST, how)
    # Google's and Amazon's SDKs retry any 429.
    assert len(server.requests) == (5 if provider in ("google_genai", "bedrock_converse") else 1)


@pytest.mark.parametrize(("provider", "said"), LIMITED)
def test_a_rate_limit_that_outlasts_the_retries_has_an_error_of_its_own(server, provider, said):
    server.script = [said]
    with pytest.raises(RateLimitError):
        verdict(server.model(provider))
    assert len(server.requests) == 3


@pytest.mark.parametrize("service", TOO_LONG)
def test_a_prompt_that_is_too_long_is_sent_again_shorter(server, service):
    provider, said = TOO_LONG[service]
    server.script = [said, ANSWER]
    reply = written(server.model(provider))
    assert (reply.text, "cut to 80%" in reply.note, len(server.requests)) == (ANSWER, True, 2)


@pytest.mark.parametrize("provider", MODELS)
def test_a_404_keeps_its_own_explanation(server, provider):
    server.script = [Reply("this model was retired in May", status=404)]
    with pytest.raises(ModelError, match=r"was not found .*retired in May"):
        written(server.model(provider))


def test_a_server_that_refuses_the_limits_new_name_gets_the_old_one(server):
    server.script, seen = [forbidden("max_completion_tokens", "stream_options")], []
    writer = backend_from("openai:m", base_url=server.url).writer("writer")
    request = REQUEST.model_copy(update={"on_text": seen.append})
    first, second = writer.invoke(request), writer.invoke(request)
    assert (first.text, seen[-1], second.cost.calls) == (ANSWER, ANSWER, 1)
    assert (server.requests[-1].body["max_tokens"], server.requests[-1].temperature) == (1024, 0)


@pytest.mark.parametrize("provider", ["bedrock_converse", "bedrock"])
def test_bedrock_is_always_given_a_limit(server, provider):
    written(server.model(provider, max_tokens=None))
    assert server.requests[0].limit == 2048


@pytest.mark.parametrize(
    ("provider", "field"),
    [("bedrock_converse", "additional_model_request_fields"), ("bedrock", "model_kwargs")],
)
def test_bedrocks_limit_leaves_room_for_a_thinking_budget(server, provider, field):
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 10_000}}
    written(server.model(provider, max_tokens=None, **{field: thinking}))
    assert server.requests[0].limit == 12_048


@both_ways
def test_ollama_gets_a_context_that_holds_the_prompt_and_may_not_cut_it(server, how):
    long = REQUEST.model_copy(update={"draft": "Refunds take 5 days. " * 4000})
    judge = judge_of(server, "ollama")
    run(judge, REQUEST, how), judge_of(server, "ollama").invoke(long)
    verdict(server.model("ollama", num_ctx=2048))
    assert [r.body["options"]["num_ctx"] for r in server.requests] == [16384, 32768, 2048]
    assert [r.body["truncate"] for r in server.requests] == [False] * 3
    assert judge.identity.startswith(f"llama3.2:1b at {server.url}, prompts")


def test_a_default_effort_does_not_cost_claude_its_temperature(server):
    verdict(server.model("anthropic", "claude-sonnet-4-6"))
    verdict(server.model("anthropic", "claude-sonnet-4-6", thinking={"type": "adaptive"}))
    assert [request.temperature for request in server.requests] == [0, None]


@pytest.mark.parametrize("provider", ["openai", "ollama"])
def test_a_draft_cut_short_by_unseen_thinking_is_asked_for_with_more_tokens(server, provider):
    cut_short = Reply(f"{ANSWER} Gift cards", "length", tokens=1024)
    server.script = [lambda request: cut_short if request.limit == 1024 else ANSWER]
    writer = backend_from(f"{provider}:m", base_url=server.url).writer("writer")
    drafts = [writer.invoke(REQUEST), writer.invoke(REQUEST)]
    assert [(draft.finished, draft.cost.calls) for draft in drafts] == [(True, 2), (True, 1)]


@pytest.mark.parametrize("provider", ["openai", "responses", "anthropic", "google_genai"])
def test_usage_counts_cached_and_reasoning_tokens(server, provider):
    server.script = [Reply(ANSWER, thinking="Hm.", tokens=300, cached=8)]
    graph = build_plain_graph(lambda query, filter: [REFUNDS], server.model(provider))
    usage = graph.invoke(QUESTION)["usage"]
    reasoned = 0 if provider == "anthropic" else 300  # its reply here has no such count
    assert (usage["cached_tokens"], usage["reasoning_tokens"]) == (8, reasoned)


def test_the_responses_api_is_asked_for_probabilities_when_langchain_picks_it(server):
    judged = verdict(server.model("openai", "gpt-5.3-codex"))
    [request] = server.requests
    assert (request.path, request.body["top_logprobs"]) == ("/responses", 20)
    assert judged.source == "tokens"


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_retries_are_the_sdks_and_the_users_model_keeps_its_own(server, provider):
    server.script = [Reply(status=500)]
    model = server.model(provider)
    for retries in (2, 0):
        with pytest.raises(ModelError):
            written(Client(model, retries, 1))
    counted = [request.headers["x-stainless-retry-count"] for request in server.requests]
    assert counted == ["0", "1", "2", "0"]


def test_a_watcher_that_fails_does_not_cost_another_request(server):
    server.script = [ANSWER]
    with pytest.raises(ModelError, match="division"):
        written(server.model("openai"), watch=lambda text: 1 / 0)
    assert len(server.requests) == 1


def test_calls_that_meet_the_same_refusal_side_by_side_all_recover(server):
    together = threading.Barrier(4)

    def reply(request):
        if not request.wants_logprobs:
            return "yes"
        together.wait(30)
        return Reply("logprobs are not supported", status=400)

    server.script = [reply]
    verdicts = judge_of(server, "openai").batch([REQUEST] * 4)
    assert [each.source for each in verdicts] == ["stated"] * 4
    assert {request.temperature for request in server.requests} == {0}
