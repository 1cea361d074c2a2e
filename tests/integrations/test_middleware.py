import asyncio
import re
from itertools import cycle

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import TodoListMiddleware
from langchain_core.documents import Document
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGenerationChunk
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
SLOTS = "The open slots are [5]."
SAVED_DOCUMENT = Document(REFUNDS, id="doc").model_dump()  # as a checkpoint gives it back


class Model(GenericFakeChatModel):
    seen: list = []  # noqa: RUF012

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        self.seen.append(messages)
        return super()._generate(messages, *arguments, **options)


class Streaming(Model):
    def _stream(self, messages, *arguments, **options):
        reply = self._generate(messages).generations[0].message
        chunks = [AIMessageChunk(word) for word in re.split(r"( )", reply.text)]
        for chunk in [*chunks, AIMessageChunk("", tool_calls=reply.tool_calls)]:
            yield ChatGenerationChunk(message=chunk)


@tool
def slots(day: str) -> str:
    """List the open slots."""
    return SLOTS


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


@pytest.mark.parametrize(("said", "status"), [("Sorry, no.", "direct"), (RIGHT, "abstained")])
def test_after_our_tool_abstains_only_an_admission_passes(said, status):
    tools = [as_tool(Script(utility=1).graph)]
    asking = calling("a", name="ask_documents", **QUESTION)
    assert last(agent_saying(asking, said, said, tools=tools)[0])[1]["status"] == status


def test_a_reply_of_only_a_sources_number_is_checked_as_text():
    asking, tools = calling("a", name="ask_documents", **QUESTION), [as_tool(Script().graph)]
    assert last(agent_saying(asking, "[1]", "[1]", tools=tools)[0])[0] == WITHHELD


def test_results_keep_their_arguments_when_the_model_repeats_an_id():
    calls = [calling("a", topic="refunds"), calling("a", name="slots", day="Monday")]
    _, about = last(agent_saying(*calls, RIGHT, tools=[policy, slots])[0])
    assert about["sentences"][0]["citations"][0]["section"] == 'called with topic="refunds"'


def test_a_sentence_that_our_tool_flagged_is_no_evidence():
    flagging = Script(writer=f"{RIGHT} {WRONG}", policy={"on_unsupported": "flag"})
    call = {"name": "ask_documents", "args": QUESTION, "id": "1", "type": "tool_call"}
    message = as_tool(flagging.graph).invoke(call)
    assert WRONG in message.text
    assert check(WRONG, [message], judge=word_for_word)[0].support == "none"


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


def streamed_by(agent, how):
    async def gather():
        return [each async for each in agent.astream(ASKED, THREAD, stream_mode="messages")]

    sync = how == "stream"
    events = agent.stream(ASKED, THREAD, stream_mode="messages") if sync else asyncio.run(gather())
    return [message.text for message, _ in events if message.text and message.type != "tool"]


@pytest.mark.parametrize("how", ["stream", "astream"])
@pytest.mark.parametrize(
    ("mode", "shown"),
    [("redraft", RIGHT), ("abstain", WITHHELD), ("flag", f"{WRONG} (unverified)")],
)
def test_only_checked_text_reaches_a_token_stream(how, mode, shown):
    judge = Model(messages=cycle(["no"])) if mode == "abstain" else word_for_word
    model = Streaming(messages=iter([calling("a"), WRONG, RIGHT]))
    agent = create_agent(model, [policy], middleware=[GroundingMiddleware(judge, mode)])
    assert streamed_by(agent, how) == [shown]
    unguarded = create_agent(Streaming(messages=iter([calling("a"), WRONG])), [policy])
    assert streamed_by(unguarded, how)[0] == "Refunds"


def test_words_beside_a_tool_call_reach_the_model_and_not_the_user():
    agent, model = agent_saying(calling("a").model_copy(update={"content": WRONG}), RIGHT)
    assert streamed_by(agent, "stream") == [RIGHT]
    assert model.seen[-1][1].text == WRONG


@pytest.mark.parametrize("said", [WRONG, "Refunds are instant here."])
def test_a_tool_that_repeats_the_model_does_not_vouch_for_it(said):
    planning = calling("b", name="write_todos", todos=[{"content": WRONG, "status": "pending"}])
    model = Model(messages=iter([calling("a"), planning, said]), disable_streaming=True)
    judge = lambda request: any("instant" in p.text for p in request.passages)  # noqa: E731
    guards = [TodoListMiddleware(), GroundingMiddleware(judge, "abstain")]
    assert last(create_agent(model, [policy], middleware=guards))[0] == WITHHELD


@pytest.mark.parametrize(("tools", "status"), [(None, "supported"), (["policy"], "abstained")])
def test_evidence_can_be_taken_from_some_tools_only(tools, status):
    asking = calling("b", name="slots", day="Monday")
    model = Model(messages=iter([calling("a"), asking, SLOTS]), disable_streaming=True)
    guard = GroundingMiddleware(word_for_word, "abstain", tools=tools)
    assert last(create_agent(model, [policy, slots], middleware=[guard]))[1]["status"] == status


@pytest.mark.parametrize("names", [["policies"], ["policy", "slot"], [], [policy], "policy"])
def test_a_misnamed_tool_is_an_error(names):
    model = Model(messages=iter([calling("a"), WRONG]), disable_streaming=True)
    with pytest.raises(InputError, match="tools"):
        guard = GroundingMiddleware(word_for_word, tools=names)
        last(create_agent(model, [policy, slots], middleware=[guard]))
    assert not model.seen


@pytest.mark.parametrize("ours", [False, True], ids=["alone", "beside our tool"])
@pytest.mark.parametrize(
    ("said", "status"),
    [
        (SLOTS, "supported"),
        ("The open slots are [3].", "abstained"),
        ("The open slots are [1].", "abstained"),
        ("The open slots [1]", "abstained"),
        ("The open slots are [5] [passage 4].", "abstained"),
    ],
)
def test_what_is_shown_is_what_is_checked(ours, said, status):
    def judge(request):
        return any(request.draft.rstrip(".") in passage.text for passage in request.passages)

    asked = [calling("b", name="ask_documents", **QUESTION)] * ours
    replies = [*asked, calling("a", name="slots", day="Monday"), said, said]
    agent, _ = agent_saying(*replies, tools=[slots, as_tool(Script().graph)], judge=judge)
    assert last(agent)[1]["status"] == status
    assert (check(said, [SLOTS], judge=judge)[0].support == "full") is (status == "supported")


@pytest.mark.models
def test_an_answer_that_the_judge_cannot_read_is_withheld_with_the_cause():
    text, about = last(agent_saying(calling("a"), "Возврат мгновенный.", judge="critics")[0])
    assert (text, about["reason"], about["redrafts"]) == (WITHHELD, "language", 0)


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
    with pytest.raises(InputError, match="on_unsupported='flag'"):
        GroundingMiddleware("flag")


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
