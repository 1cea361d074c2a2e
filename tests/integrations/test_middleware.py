import asyncio
import re

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import TodoListMiddleware
from langchain_core.documents import Document
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from selfrag_graph import (
    GroundingMiddleware,
    InputError,
    ModelError,
    Policy,
    Verdict,
    acheck,
    as_tool,
    check,
)
from tests.fakes import QUESTION, REFUNDS, Script

ASKED = {"messages": [("user", "Refunds?")]}
THREAD = {"configurable": {"thread_id": "1"}}
RIGHT, WRONG = "Refunds take 5 days.", "Refunds are instant."
WITHHELD = "I could not find a reliable answer to that."
SAVED_DOCUMENT = Document(REFUNDS, id="doc").model_dump()  # as a checkpoint gives it back


class Model(GenericFakeChatModel):
    seen: list = []  # noqa: RUF012

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        self.seen.append(messages)
        return super()._generate(messages, *arguments, **options)


@tool
def policy(topic: str) -> str:
    """Look up a policy."""
    return REFUNDS


def calling(*ids, name="policy", **arguments):
    arguments = arguments or {"topic": "refunds"}
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": id} for id in ids])


def word_for_word(request):
    if request.draft.startswith("Sorry"):
        return Verdict(no_claim=True)
    return any(request.draft in passage.text for passage in request.passages)


def agent_saying(*replies, tools=(policy,), judge=word_for_word, **options):
    model = Model(messages=iter(replies), disable_streaming=True)
    guard = GroundingMiddleware(judge, **options)
    return create_agent(model, tools, middleware=[guard], checkpointer=InMemorySaver()), model


def last(agent, input=ASKED):
    message = agent.invoke(input, THREAD)["messages"][-1]
    return message.text, message.response_metadata["selfrag"]


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_the_model_is_sent_back_and_the_rejected_answer_is_never_stored(how):
    agent, model = agent_saying(calling("a"), WRONG, RIGHT)
    run = getattr(agent, how)(ASKED, THREAD)
    messages = (asyncio.run(run) if how == "ainvoke" else run)["messages"]
    assert [message.text for message in messages] == ["Refunds?", "", REFUNDS, RIGHT]
    assert f"- {WRONG}" in model.seen[-1][-1].text
    assert WRONG not in str([state.values for state in agent.get_state_history(THREAD)])
    about = messages[-1].response_metadata["selfrag"]
    [citation] = about["sentences"][0]["citations"]
    assert (about["status"], about["redrafts"]) == ("supported", 1)
    assert (citation["id"], citation["title"], citation["quote"]) == ("a", "policy", RIGHT)


def test_redrafts_are_bounded_even_when_the_model_calls_a_tool_between_them():
    agent, model = agent_saying(calling("a"), WRONG, calling("b"), WRONG, RIGHT)
    text, about = last(agent)
    assert (text, about["reason"], len(model.seen)) == (WITHHELD, "unsupported", 4)


@pytest.mark.parametrize(
    ("mode", "said", "text", "status"),
    [
        ("remove", f"{RIGHT} {WRONG}", RIGHT, "supported"),
        ("remove", WRONG, WITHHELD, "abstained"),
        ("remove", f"1. {RIGHT}\n2. {WRONG}", f"1. {RIGHT}\n2. {WRONG} (unverified)", "partial"),
        ("flag", f"{RIGHT} {WRONG}", f"{RIGHT} {WRONG} (unverified)", "partial"),
        ("abstain", f"{RIGHT} {WRONG}", WITHHELD, "abstained"),
    ],
)
def test_an_unsupported_sentence_can_be_removed_flagged_or_withheld(mode, said, text, status):
    shown, about = last(agent_saying(calling("a"), said, on_unsupported=mode)[0])
    assert (shown, about["status"]) == (text, status)


def test_a_turn_without_a_tool_is_unchecked_whatever_earlier_turns_found():
    agent, _ = agent_saying(calling("a"), RIGHT, WRONG)
    assert last(agent)[1]["status"] == "supported"
    assert last(agent) == (
        WRONG,
        {"status": "unchecked", "reason": None, "sentences": [], "redrafts": 0},
    )


def test_our_tools_result_is_checked_against_the_documents_and_markers_may_stay():
    tools = [as_tool(Script().graph)]
    agent, _ = agent_saying(
        calling("a", name="ask_documents", **QUESTION), f"{RIGHT} [1]", tools=tools
    )
    text, about = last(agent)
    assert (text, about["sentences"][0]["citations"][0]["id"]) == (f"{RIGHT} [1]", "doc1")


@pytest.mark.parametrize(("said", "status"), [("Sorry, no.", "supported"), (RIGHT, "abstained")])
def test_after_our_tool_abstains_only_an_admission_passes(said, status):
    tools = [as_tool(Script(utility=1).graph)]
    asking = calling("a", name="ask_documents", **QUESTION)
    assert last(agent_saying(asking, said, said, tools=tools)[0])[1]["status"] == status


def test_a_sentence_that_our_tool_flagged_is_no_evidence():
    flagging = Script(writer=f"{RIGHT} {WRONG}", policy={"on_unsupported": "flag"})
    call = {"name": "ask_documents", "args": QUESTION, "id": "1", "type": "tool_call"}
    message = as_tool(flagging.graph).invoke(call)
    assert WRONG in message.text
    assert check(WRONG, [message], judge=word_for_word)[0].support == "none"


def test_short_arguments_say_what_a_result_is_about_and_long_ones_vouch_for_nothing():
    headings = []
    for topic in ("gift cards", "refunds are always instant"):
        note = lambda request: headings.append(request.passages[0].heading) or "full"  # noqa: E731
        last(agent_saying(calling("a", topic=topic), RIGHT, judge=note)[0])
    assert headings == ["policy > topic: gift cards", "policy"]


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_calls_of_our_tool_in_one_turn_number_their_sources_apart(how):
    asking = [calling(*ids, name="ask_documents", **QUESTION) for ids in ("ab", "c", "d")]
    model = Model(messages=iter([*asking[:2], "Done.", asking[2], "Done."]), disable_streaming=True)
    agent = create_agent(model, [as_tool(Script().graph)], checkpointer=InMemorySaver())
    for _ in range(2):
        run = getattr(agent, how)(ASKED, THREAD)
        messages = (asyncio.run(run) if how == "ainvoke" else run)["messages"]
    *first, second = [set(re.findall(r"\[(\d)\]", m.text)) for m in messages if m.type == "tool"]
    assert (sorted(map(sorted, first)), second) == ([["1"], ["2"], ["3"]], {"1"})


def test_a_token_stream_shows_the_rejected_answer_and_then_what_replaces_it():
    agent, _ = agent_saying(calling("a"), WRONG, on_unsupported="abstain")
    streamed = [m.text for m, _ in agent.stream(ASKED, THREAD, stream_mode="messages")]
    assert streamed[-2:] == [WRONG, WITHHELD]


@pytest.mark.parametrize(("tools", "status"), [(None, "supported"), (["policy"], "abstained")])
def test_a_tool_that_repeats_the_model_can_be_left_out_of_the_evidence(tools, status):
    planning = calling("b", name="write_todos", todos=[{"content": WRONG, "status": "pending"}])
    model = Model(messages=iter([calling("a"), planning, WRONG]), disable_streaming=True)
    guard = GroundingMiddleware(word_for_word, "abstain", tools=tools)
    agent = create_agent(model, [policy], middleware=[TodoListMiddleware(), guard])
    assert last(agent)[1]["status"] == status


def test_a_misnamed_tool_does_not_turn_the_guard_off_in_silence(caplog):
    for wrong in ([policy], "policy"):
        with pytest.raises(InputError, match="names of tools"):
            GroundingMiddleware(word_for_word, tools=wrong)
    last(agent_saying("Hello.")[0])
    assert not caplog.messages
    model = Model(messages=iter([calling("a"), WRONG]), disable_streaming=True)
    guard = GroundingMiddleware(word_for_word, tools=["policies"])
    last(create_agent(model, [policy], middleware=[guard]))
    assert caplog.messages == [
        "the answer is unchecked: tools= has ['policies'], the agent ['policy']"
    ]


def test_the_log_names_the_sentence_for_which_an_answer_was_withheld(caplog):
    caplog.set_level("INFO", "selfrag_graph")
    last(agent_saying(calling("a"), f"{RIGHT} {WRONG}", on_unsupported="abstain")[0])
    assert caplog.messages == [f"the tool results don't back {WRONG!r}"]


def test_one_text_in_place_of_a_list_of_evidence_is_an_error_that_says_so():
    with pytest.raises(InputError, match="give a list"):
        check(RIGHT, REFUNDS, judge=word_for_word)


def test_a_judge_that_fails_is_an_error_and_never_a_pass():
    with pytest.raises(ModelError, match="can't be read"):
        last(agent_saying(calling("a"), RIGHT, judge=lambda request: None)[0])
    with pytest.raises(InputError, match="on_unsupported"):
        GroundingMiddleware(word_for_word, on_unsupported="ignore")


@pytest.mark.parametrize(
    ("message", "cited"),
    [
        (ToolMessage(REFUNDS, tool_call_id="7"), "7"),
        (ToolMessage([{"type": "text", "text": REFUNDS}], tool_call_id="7"), "7"),
        (ToolMessage("1 hit", tool_call_id="7", artifact=[Document(REFUNDS, id="doc")]), "doc"),
        (ToolMessage("1 hit", tool_call_id="7", artifact=[SAVED_DOCUMENT]), "doc"),
        (ToolMessage(REFUNDS, tool_call_id="7", artifact=[{"hits": 1}, "raw"]), "7"),
    ],
)
def test_check_and_acheck_take_tool_messages(message, cited):
    [sentence] = check(RIGHT, [message], judge=word_for_word)
    assert [citation.id for citation in sentence.citations] == [cited]
    assert asyncio.run(acheck(RIGHT, [message], judge=word_for_word)) == [sentence]


def test_acheck_checks_sentences_side_by_side():
    async def run():
        both = asyncio.Barrier(2)

        async def judge(request):
            await asyncio.wait_for(both.wait(), 30)
            return "full"

        return await acheck("One is true. Two is true.", [REFUNDS], judge=judge)

    assert [sentence.support for sentence in asyncio.run(run())] == ["full", "full"]


def test_an_error_that_repeats_the_models_words_is_no_evidence():
    failed = ToolMessage(f"Bad argument: {WRONG}", tool_call_id="7", status="error")
    assert check(WRONG, [failed], judge=word_for_word)[0].support == "none"


@pytest.mark.parametrize(
    ("own", "text"), [(Policy.strict(), WITHHELD), (Policy(abstention="Ask Sales."), "Ask Sales.")]
)
def test_a_policy_changes_what_a_withheld_answer_says_only_if_it_names_that(own, text):
    agent, _ = agent_saying(calling("a"), WRONG, on_unsupported="abstain", policy=own)
    assert last(agent)[0] == text
