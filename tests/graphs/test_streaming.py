import asyncio
import json

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import TypeAdapter

from selfrag_graph import Policy, build_graph
from selfrag_graph.events import Event
from tests.fakes import QUESTION, REFUNDS, Script, documents

STEPS = "Returns are open for 30 days.\n\n1. Refunds take 5 days.\n2. Gift cards are final."


def events_of(script):
    events = list(script.graph.stream(QUESTION, stream_mode="custom"))
    return TypeAdapter(list[Event]).validate_python(events)


def test_each_decision_is_announced_and_then_the_sentences_make_up_the_answer():
    events = events_of(Script(writer=STEPS))
    progress = [event for event in events if event["type"] == "progress"]
    assert [event["node"] for event in progress][:4] == ["begin", "gate", "retrieve", "grade"]
    assert progress[3]["message"] == "Kept 1 of 2 passages"
    *texts, end = events[len(progress) :]
    assert ("".join(event["text"] for event in texts), len(texts)) == (STEPS, 3)
    assert (texts[1]["citations"][0]["quote"], end["status"]) == (
        "Refunds take 5 days.",
        "supported",
    )


@pytest.mark.parametrize(
    "options",
    [{"writer": ["By owl.", REFUNDS]}, {"writer": "By owl."}],
)
def test_a_rejected_draft_is_never_streamed(options):
    assert "owl" not in json.dumps(events_of(Script(**options)))


def test_nor_is_an_answer_that_the_threshold_withholds():
    events = events_of(Script(utility=4, policy={"min_confidence": 0.9}))
    assert ("Refunds" in json.dumps(events), events[-1]["reason"]) == (False, "low_confidence")


def test_the_message_stream_has_the_answer_and_no_judges_tokens(provider):
    graph = build_graph(lambda q, f: documents(REFUNDS), provider.model())
    streamed = graph.stream({"messages": [("user", "Refunds?")]}, stream_mode="messages")
    assert [message.text[:20] for message, _ in streamed] == ["Refunds take 5 days."]


def test_nor_has_it_the_tokens_of_a_model_inside_the_users_own_role():
    script = Script(writer=lambda request: FakeListChatModel(responses=["By owl."]).invoke("Go"))
    assert not list(script.graph.stream(QUESTION, stream_mode="messages"))
    assert script.asked["writer"]


def test_callbacks_see_every_call_by_its_node_and_the_record_holds_no_key(provider):
    class Names(BaseCallbackHandler):
        def on_chat_model_start(self, serialized, messages, **about):
            names.append(about["name"])

    names = []
    graph = build_graph(lambda q, f: documents(REFUNDS), provider.model())
    result = graph.invoke(QUESTION, {"callbacks": [Names()]})
    assert names == ["joint_draft", "joint_check"]
    assert result["trace"][0]["setup"]["writer_model"].startswith(f"m at {provider.url}, prompts ")
    assert "sk-hush" not in json.dumps(result)


def drafts_in(events):
    """The events about the answer's text, with a draft's pieces joined."""
    told = []
    for event in (event for event in events if event["type"] in ("draft", "withdrawn", "text")):
        if told and event["type"] == told[-1][0] == "draft":
            told[-1] = ("draft", told[-1][1] + event["text"])
        else:
            told.append((event["type"], event["text"]))
    return told


def test_with_stream_drafts_a_draft_is_withdrawn_or_confirmed():
    script = Script(writer=["By owl.", "Refunds take 5 days."], policy={"stream_drafts": True})
    assert drafts_in(events_of(script)) == [
        ("draft", "By owl."),
        ("withdrawn", "By owl."),
        ("draft", "Refunds take 5 days."),
        ("text", "Refunds take 5 days."),
    ]


def test_a_draft_that_the_threshold_withholds_is_withdrawn():
    script = Script(utility=4, policy={"stream_drafts": True, "min_confidence": 0.9})
    assert [kind for kind, _ in drafts_in(events_of(script))] == ["draft", "withdrawn", "text"]


def test_no_draft_is_streamed_that_a_reviewer_has_yet_to_see():
    policy, options = {"stream_drafts": True, "review": "always"}, {"checkpointer": InMemorySaver()}
    graph = Script(policy=policy, options=options).graph
    events = list(
        graph.stream(QUESTION, {"configurable": {"thread_id": "1"}}, stream_mode="custom")
    )
    assert events and not drafts_in(events)


@pytest.mark.parametrize("calls", ["auto", "separate"])
@pytest.mark.parametrize("how", ["stream", "astream"])
def test_a_chat_models_draft_streams_in_pieces_without_its_markers_or_signals(provider, calls, how):
    said = "<think>Hm.</think>Refunds take 5 days [passage 1]. Use &lt;b> [passage 1]."
    provider.script |= {
        "writer": said,
        "joint_draft": f"{said}\nRELEVANT: 1",
        "joint_check": '1: yes "5 days"\n2: yes "Gift cards"\nUSEFUL: 90',
    }
    policy = Policy(stream_drafts=True, calls=calls)
    graph = build_graph(lambda q, f: documents(REFUNDS), provider.model(), policy=policy)

    async def awaited():
        return [event async for event in graph.astream(QUESTION, stream_mode="custom")]

    events = (
        asyncio.run(awaited())
        if how == "astream"
        else [*graph.stream(QUESTION, stream_mode="custom")]
    )
    assert [kind for kind, _ in drafts_in(events)] == ["draft", "text", "text"]
    assert drafts_in(events)[0][1] == "Refunds take 5 days. Use <b>."
    assert sum(event.get("checked") is False for event in events) > 4


@pytest.mark.parametrize("said", ["NO_ANSWER\nSEARCH: cheques", "UNCLEAR: Which refund?"])
def test_a_reply_that_is_no_draft_streams_none(provider, said):
    provider.script["joint_draft"] = f"{said}\nRELEVANT: 1"
    policy = Policy(stream_drafts=True)
    graph = build_graph(lambda q, f: documents(REFUNDS), provider.model(), policy=policy)
    assert [kind for kind, _ in drafts_in(graph.stream(QUESTION, stream_mode="custom"))] == ["text"]


def test_a_reply_to_messages_is_a_string_with_standard_citation_blocks():
    [message] = Script(writer=STEPS).run({"messages": [("user", "Refunds?")]})["messages"]
    [block] = message.content_blocks
    assert block["text"] == message.content
    assert [(c["type"], c["cited_text"], c["extras"]["id"]) for c in block["annotations"]][1] == (
        "citation",
        "Refunds take 5 days.",
        "doc1",
    )
    assert all(
        message.content[c["start_index"] : c["end_index"]] == c["cited_text"]
        for c in block["annotations"]
    )


@pytest.mark.parametrize(
    ("second", "unanswered"),
    [
        ("NO_ANSWER\nRELEVANT: none", ["What is the fee?"]),
        ("It is by owl [passage 1].\nRELEVANT: 1", ["What is the fee?"]),
        ("Gift cards are final [passage 1].\nRELEVANT: 1", []),
    ],
)
def test_a_part_that_has_passed_stays_whatever_becomes_of_the_next(provider, second, unanswered):
    provider.script |= {
        "joint_draft": ["Refunds take 5 days [passage 1].\nRELEVANT: 1", second],
        "joint_check": [
            '1: yes "5 days"\nUSEFUL: 90\nMISSING: What is the fee?',
            "1: no 1\nUSEFUL: 5" if unanswered else '1: yes "are final"\nUSEFUL: 90',
        ],
    }
    graph = build_graph(lambda q, f: [REFUNDS], provider.model(), policy=Policy(stream_drafts=True))
    asked = {"question": "How long do refunds take, and what is the fee?"}
    events = [*graph.stream(asked, stream_mode="custom")]
    assert [kind for kind, _ in drafts_in(events)] == ["draft", "text", "text"]
    assert drafts_in(events)[0][1] == "Refunds take 5 days."
    assert events[-1]["unanswered"] == unanswered
