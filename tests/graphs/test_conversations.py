import json

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, SystemMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from selfrag_graph import Corpus, InputError, build_graph
from selfrag_graph.testing import FakeBackend
from tests.fakes import QUESTION, REFUNDS, Script, WordEmbeddings, documents, path_of

THREAD = {"configurable": {"thread_id": "1"}}
FOLLOW_UP = {"question": "Can you explain that?"}


def threaded(*found, **roles):
    return Script(*found, options={"checkpointer": InMemorySaver()}, **roles)


def test_a_thread_remembers_and_a_follow_up_is_searched_for_as_it_would_stand_alone():
    script = threaded(rewriter="Why do refunds take 5 days?")
    script.run(QUESTION, THREAD)
    assert not script.asked["rewriter"]
    script.run(FOLLOW_UP, THREAD)
    asked = script.asked["writer"][-1]
    assert [m.content for m in asked.history] == [QUESTION["question"], "Refunds take 5 days."]
    assert (asked.question, asked.query) == (FOLLOW_UP["question"], "Why do refunds take 5 days?")
    assert script.asked["retriever"][-1][0] == asked.query


def test_the_question_itself_is_searched_for_when_its_rewording_finds_nothing():
    script = Script(lambda query: documents(REFUNDS) if "refunds" in query else [], rewriter="eh")
    history = [{"role": "user", "content": "Hello"}]
    assert script.run(QUESTION | {"history": history})["status"] == "supported"


def test_the_gate_may_continue_with_the_last_answers_search():
    script = threaded(gate=["retrieve", "no", "continue"])
    script.run(QUESTION, THREAD)
    script.run({"question": "Thanks"}, THREAD)
    result = script.run(FOLLOW_UP, THREAD)
    assert (result["status"], script.asked["retriever"][-1][0]) == (
        "supported",
        QUESTION["question"],
    )
    assert result["passages"][0]["text"] == REFUNDS


@pytest.mark.parametrize("edit", ["Refunds take 9 days.", "Refunds are no longer given."])
@pytest.mark.parametrize("with_ids", [True, False])
def test_with_a_retriever_of_the_users_a_follow_up_cites_the_present_text(edit, with_ids):
    texts = ["Refunds take 5 days."]

    def search(query, filter):
        return [] if "refunds" not in query else documents(*texts) if with_ids else texts

    backend = FakeBackend(gate=["retrieve", "continue"], relevance="yes", utility=5)
    graph = build_graph(search, backend, checkpointer=InMemorySaver())
    graph.invoke(QUESTION, THREAD)
    texts[0] = edit
    for _ in range(2):
        assert graph.invoke(FOLLOW_UP, THREAD)["sentences"][0]["citations"][0]["quote"] == edit


def test_a_changed_filter_drops_the_evidence_and_the_answers_that_quote_it():
    script = threaded(gate=["retrieve", "continue"])
    script.run(QUESTION, THREAD, context={"filter": {"team": "hr"}})
    result = script.run(FOLLOW_UP, THREAD, context={"filter": {"team": "it"}})
    assert (result["usage"]["retrievals"], script.asked["gate"][-1].history) == (1, [])


@pytest.mark.parametrize("change", ["none", "removed", "hidden"])
def test_evidence_held_follows_what_another_corpus_does_to_the_store(tmp_path, change):
    ours, theirs = (Corpus(tmp_path, embedder=WordEmbeddings()) for _ in range(2))
    theirs.add(Document(REFUNDS, id="r", metadata={"team": "hr"}))
    backend = FakeBackend(gate=["retrieve", "continue"])
    graph = build_graph(ours.as_retriever(), backend, checkpointer=InMemorySaver())
    context = {"filter": {"team": "hr"}}
    graph.invoke(QUESTION, THREAD, context=context)
    if change == "removed":
        theirs.remove("r")
    if change == "hidden":
        theirs.add(Document(REFUNDS, id="r", metadata={"team": "board"}))
    result = graph.invoke(QUESTION, THREAD, context=context)
    expected = ("supported", 1) if change == "none" else ("abstained", 0)
    assert (result["status"], len(result["passages"])) == expected
    assert ("retrieve" in path_of(result)) is (change != "none")


def test_the_state_stays_bounded_over_hundreds_of_turns():
    script, sizes = threaded(), {}
    for turn in range(200):
        script.graph.invoke({"question": f"Refund {turn:03}?"}, THREAD, durability="exit")
        if turn in (10, 199):
            sizes[turn] = len(json.dumps(script.graph.get_state(THREAD).values))
    assert sizes[199] < 1.05 * sizes[10]


def test_it_is_a_node_of_a_graph_whose_state_is_messages():
    script = Script()
    parent = StateGraph(MessagesState).add_node("rag", script.graph).add_edge(START, "rag")
    parent = parent.compile(checkpointer=InMemorySaver())
    parent.invoke({"messages": [SystemMessage("Be kind."), ("user", "Refunds?")]}, THREAD)
    messages = parent.invoke({"messages": [("user", "How long?")]}, THREAD)["messages"]
    assert [message.type for message in messages] == ["system", "human", "ai", "human", "ai"]
    assert messages[-1].text.startswith("Refunds take 5 days. [[1]]")
    assert messages[-1].response_metadata["selfrag"]["status"] == "supported"
    asked = script.asked["writer"][-1]
    assert (asked.question, [m.role for m in asked.history]) == ("How long?", ["user", "assistant"])


def test_a_plain_question_gets_no_messages_back():
    assert "messages" not in Script().run()


@pytest.mark.parametrize("input", [{"messages": [AIMessage("Hi")]}, {"messages": [3]}, {}])
def test_input_without_a_question_is_refused(input):
    with pytest.raises(InputError, match="invalid input"):
        Script().run(input)


@pytest.mark.models
def test_the_local_models_follow_a_conversation(handbook):
    graph = build_graph(handbook.as_retriever(), checkpointer=InMemorySaver())
    asked = ["How much is standard shipping?", "What about express?", "How long do refunds take?"]
    answers = [graph.invoke({"question": question}, THREAD)["answer"] for question in asked]
    assert ("$25" in answers[1], "5 business days" in answers[2]) == (True, True)
