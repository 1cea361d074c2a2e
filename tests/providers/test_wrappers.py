"""Models inside LangChain's wrappers, and what tells one model from another."""

import openai
import pytest
from langchain.chat_models import init_chat_model
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import ConfigurableField, RunnableLambda

from selfrag_graph import InputError, ModelError, build_plain_graph
from selfrag_graph.backends import ChatBackend
from selfrag_graph.backends.chat.client import Client
from tests.fakes import QUESTION, REFUNDS
from tests.providers.calls import ANSWER, verdict, written
from tests.providers.dialects import Reply
from tests.providers.server import KEY, MODELS, Server

WRAPS = {
    "bind": lambda model: model.bind(seed=1),
    "config": lambda model: model.with_config(tags=["mine"]),
    "retry": lambda model: model.bind(seed=1).with_retry(),
    "fields": lambda model: model.configurable_fields(seed=ConfigurableField("seed")),
    "fallbacks": lambda model: model.with_fallbacks([model]).bind(seed=1),
}


def identity(model):
    return Client(model, 0, 1).identity


@pytest.fixture
def spare():
    with Server() as running:
        yield running


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
@pytest.mark.parametrize("wrap", WRAPS)
def test_a_wrapped_model_judges_with_probabilities_and_streams(server, wrap, how):
    model, seen = WRAPS[wrap](server.model("openai")), []
    assert verdict(model, how).source == "tokens"
    server.script = ["Five days."]
    written(model, how, seen.append)
    assert seen == ["Five", "Five days."]
    seed = None if wrap in ("config", "fields") else 1
    assert [request.body.get("seed") for request in server.requests] == [seed, seed]


def test_a_bound_temperature_and_limit_hold_for_a_text_but_not_a_verdict(server):
    model = server.model("openai").bind(temperature=0.7, max_tokens=500)
    written(model), verdict(model)
    text, judged = server.requests
    assert (text.temperature, text.limit) == (0.7, 500)
    assert (judged.temperature, judged.limit < 500) == (0, True)


def test_the_users_model_is_left_as_it_was_and_keeps_its_tags(server):
    class Tags(BaseCallbackHandler):
        def on_chat_model_start(self, *_, tags, **__):
            self.seen = tags

    model, tags = server.model("openai"), Tags()
    verdict(model.with_config(tags=["mine"]), config={"callbacks": [tags]})
    assert {"mine", "nostream"} <= set(tags.seen)
    assert (model.temperature, model.logprobs, model.max_tokens) == (None, None, None)


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
@pytest.mark.parametrize("second", [provider for provider in MODELS if provider != "openai"])
def test_a_fallback_to_another_provider_gets_its_own_options(server, spare, second, how):
    server.script = [Reply("down", status=503)]
    model = server.model("openai").with_fallbacks([spare.model(second, MODELS[second][1])])
    judged = verdict(model, how)
    assert (judged.p("full") > 0.8, judged.cost.calls) == (True, 2)
    assert server.requests[0].wants_logprobs
    assert spare.requests[0].wants_logprobs == (second in ("responses", "azure_openai", "ollama"))


@pytest.mark.parametrize("fault", [Reply(ANSWER, drop="quietly"), Reply(ANSWER, "filter")])
def test_a_fallback_takes_over_a_stream_that_fails_half_way(server, spare, fault):
    server.script, spare.script, seen = [fault], ["Five days."], []
    model = server.model("openai").with_fallbacks([spare.model("anthropic")])
    reply = written(model, watch=seen.append)
    assert (seen[0], seen[-2:]) == ("Refunds", ["Five", "Five days."])
    assert reply.model == MODELS["anthropic"][0]


def test_a_refused_option_is_no_reason_to_fall_back(server, spare):
    refusal = Reply("logprobs are not allowed", status=403)
    server.script = [lambda request: refusal if request.wants_logprobs else "yes"]
    verdict(server.model("openai").with_fallbacks([spare.model("anthropic")]))
    assert (server.requests[-1].temperature, spare.requests) == (0, [])


def test_the_last_fallback_may_be_a_function(server):
    server.script = [Reply(status=500)]
    model = server.model("openai").with_fallbacks([RunnableLambda(lambda _: AIMessage("Later."))])
    assert written(model).text == "Later."


def test_a_deployment_that_allows_five_rivals_still_gives_probabilities(server):
    refusal = Reply("Invalid value for 'top_logprobs': must be at most 5", status=400)
    server.script = [lambda request: refusal if request.body["top_logprobs"] > 5 else "yes"]
    assert verdict(server.model("azure_openai")).source == "tokens"


def test_a_call_chooses_among_alternatives(server, spare):
    model = server.model("openai").configurable_alternatives(
        ConfigurableField("llm"), claude=spare.model("anthropic", "claude-opus-5")
    )
    assert verdict(model).source == "tokens"
    assert verdict(model, config={"configurable": {"llm": "claude"}}).source == "stated"
    assert (len(server.requests), len(spare.requests)) == (1, 1)
    assert Client(model, 0, 1).configurable


@pytest.mark.parametrize("default", [None, "openai:gpt-4.1"])
def test_a_graphs_config_names_the_model_of_init_chat_model(server, default):
    server.script = [ANSWER]
    model = init_chat_model(
        default, configurable_fields=["model"], base_url=server.url, api_key=KEY
    )
    graph = build_plain_graph(lambda query, filter: [REFUNDS], model)
    result = graph.invoke(QUESTION, {"configurable": {"model": "anthropic:claude-opus-5"}})
    assert (result["answer"], server.requests[0].body["model"]) == (ANSWER, "claude-opus-5")


def test_a_configurable_model_that_no_call_names_is_an_input_error():
    with pytest.raises(InputError, match="configurable"):
        written(init_chat_model())


def test_a_model_that_cannot_stream_is_watched_once(server):
    server.script, seen = [ANSWER], []
    written(server.model("openai", disable_streaming=True), watch=seen.append)
    assert seen == [ANSWER]


def test_a_model_that_never_says_why_it_stopped_can_stream():
    seen = []
    written(FakeListChatModel(responses=["<think>Hm.</think>Ok."]), watch=seen.append)
    assert seen == ["O", "Ok", "Ok."]


def test_thinking_with_only_a_closing_tag_is_held_back_once_that_is_known(server):
    server.script, seen = ["Let me see.\n</think>\n\nFive days."], []
    client = Client(server.model("openai"), 0, 1)
    assert written(client).text == "Five days."
    written(client, watch=seen.append)
    assert seen == ["Five", "Five days."]
    server.script = [Reply("Let me see. I wonder. It may", "length", tokens=4096)]
    with pytest.raises(ModelError, match="reasoning"):
        written(client)


def test_probabilities_are_read_after_the_thinking(server):
    server.script = ["[THINK] no [/THINK] yes"]
    judged = verdict(server.model("openai"))
    assert (judged.source, judged.p("full") > 0.8) == ("tokens", True)


def test_a_limit_that_a_servers_context_cannot_hold_is_halved(server):
    def reply(request):
        said = f"maximum context length is 6000 tokens, and you requested {request.limit}"
        return Reply(said, status=400) if request.limit > 6000 else ANSWER

    server.script, server.thinks = [reply], True
    reply = written(server.model("openai", max_tokens=1024))
    assert (reply.text, reply.note, server.requests[-1].limit) == (ANSWER, None, 4096)


@pytest.mark.parametrize(
    ("said", "cause"),
    [(Reply(""), "empty reply"), (Reply("and so on " * 999, "length", tokens=4096), "a sentence")],
)
def test_no_text_or_half_a_sentence_is_asked_for_again_and_then_an_error(server, said, cause):
    model = server.model("openai", max_tokens=100)
    server.script = [said, ANSWER]
    assert written(model).text == ANSWER
    server.script = [said]
    with pytest.raises(ModelError, match=cause):
        written(model)


def test_a_plain_models_identity_is_its_name_server_and_temperature(server):
    def hosted(spec, **options):  # never called
        return identity(init_chat_model(spec, api_key=KEY, **options))

    assert hosted("openai:gpt-4.1", timeout=5, max_tokens=9, temperature=0) == "gpt-4.1"
    assert hosted("anthropic:claude-haiku-4-5", max_retries=0) == "claude-haiku-4-5"
    served = server.model("openai", "m", temperature=0.5).with_retry()
    assert identity(served) == f"m at {server.url}, temperature 0.5"


def test_deployments_and_settings_have_identities_of_their_own(server, spare):
    models = [
        *(
            spare.model(provider)
            for provider in MODELS
            if provider not in ("responses", "azure_openai")
        ),
        server.model("google_genai"),
        server.model("bedrock_converse"),
        *(server.model("azure_openai", "m", azure_deployment=name) for name in ("one", "two")),
        *(server.model("bedrock_converse", f"amazon.{name}") for name in ("one", "two")),
        *(server.model("openai", reasoning_effort=effort) for effort in ("low", "high")),
        *(server.model("ollama", reasoning=reasoning) for reasoning in (True, False)),
        server.model("anthropic", thinking={"type": "enabled", "budget_tokens": 2000}),
        server.model("anthropic"),
        server.model("openai"),
        server.model("openai").bind(model="other"),
        server.model("openai").bind(top_p=0.5),
        server.model("openai").with_fallbacks([server.model("anthropic")]),
    ]
    identities = [identity(model) for model in models]
    assert len(set(identities)) == len(models)
    assert KEY not in " ".join(identities)


def test_a_deferred_model_that_langchain_no_longer_opens_is_refused(server, monkeypatch):
    model = init_chat_model(configurable_fields=["model"])
    monkeypatch.delattr(type(model), "_model")
    with pytest.raises(InputError, match="takes a chat model"):
        ChatBackend(model)


def test_a_fallback_is_taken_only_for_the_errors_that_the_user_named(server, spare):
    chain = server.model("openai").with_fallbacks(
        [spare.model("anthropic")], exceptions_to_handle=(openai.RateLimitError,)
    )
    server.script = [Reply(status=429)]
    assert written(chain).model == MODELS["anthropic"][0]
    server.script = [Reply(status=500)]
    with pytest.raises(ModelError, match="500"):
        written(chain)


def test_a_fallback_may_be_a_chain_around_another_model(server, spare):
    server.script, spare.script = [Reply(status=500)], ["Five days."]
    model = server.model("openai").with_fallbacks([spare.model("openai") | StrOutputParser()])
    assert written(model).text == "Five days."
    assert identity(model) == identity(server.model("openai"))
