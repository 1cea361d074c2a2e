"""The path of a question that gets an answer."""

import asyncio
import datetime
import json
from pathlib import Path

import numpy as np
import pytest
from langchain_core.documents import Document
from langgraph.checkpoint.sqlite import SqliteSaver

from selfrag_graph import Answer, Draft, InputError, build_graph
from tests.fakes import QUESTION, REFUNDS, SEPARATE, SHIPPING, Script, documents, path_of


def test_an_answer_is_checked_and_cited():
    result = Script().run()
    assert set(result) == set(Answer.model_fields)
    assert (result["status"], result["answer"]) == ("supported", "Refunds take 5 days.")
    assert (result["reason"], result["confidence"]) == (None, 1.0)
    [citation] = result["sentences"][0]["citations"]
    assert citation["id"] == "doc1"
    assert citation["quote"] == REFUNDS[citation["start"] : citation["end"]] == result["answer"]
    assert " ".join(path_of(result)) == (
        "begin gate retrieve grade draft support utility select finish"
    )
    calls = {role: cost["calls"] for role, cost in result["usage"]["by_role"].items()}
    assert calls == {"gate": 1, "relevance": 2, "writer": 1, "support": 1, "utility": 1}
    assert (result["usage"]["calls"], result["usage"]["retrievals"]) == (6, 1)


def test_the_diagram_has_these_edges():
    edges = {}
    for edge in Script().graph.get_graph().edges:
        edges.setdefault(edge.source, []).append(edge.target)
    assert {source: " ".join(sorted(targets)) for source, targets in edges.items()} == {
        "__start__": "begin",
        "begin": "follow_up gate",
        "follow_up": "__end__",
        "gate": "abstain direct grade retrieve",
        "direct": "utility",
        "retrieve": "grade",
        "grade": "direct draft rewrite",
        "draft": "support utility",
        "support": "select",
        "utility": "select",
        "select": "abstain draft finish next_part retrieve review rewrite",
        "next_part": "abstain finish retrieve review",
        "review": "abstain finish",
        "rewrite": "abstain draft next_part retrieve",
        "finish": "__end__",
        "abstain": "__end__",
    }


def test_every_way_of_calling_gives_the_answer():
    graph = Script().graph
    results = [
        asyncio.run(graph.ainvoke(QUESTION)),
        *graph.batch([QUESTION] * 3),
        *asyncio.run(graph.abatch([QUESTION] * 3)),
        list(graph.stream(QUESTION))[-1]["finish"],
    ]
    assert [(r["status"], r["usage"]["calls"]) for r in results] == [("supported", 6)] * 8


def test_grading_is_three_way_and_reorders():
    grades = {"A.": "irrelevant", "B.": "partial", REFUNDS: "relevant"}
    script = Script(documents(*grades), relevance=lambda r: grades[r.passages[0].text])
    passages = script.run()["passages"]
    assert [(p["id"], p["grade"]) for p in passages] == [
        ("doc3", "relevant"),
        ("doc2", "partial"),
        ("doc1", "irrelevant"),
    ]


def test_copies_are_dropped_but_not_passages_that_differ_in_a_fact():
    texts = [REFUNDS, REFUNDS.upper().replace(" ", "\n"), REFUNDS.replace("5", "6")]
    texts += [REFUNDS.replace("are final", "are not final"), "It is -1.5", "It is 1.5", "It is 15"]
    passages = Script(documents(*texts), policy={"top_k": 9}).run()["passages"]
    assert {p["id"] for p in passages} == {f"doc{n}" for n in (1, 3, 4, 5, 6, 7)}


def test_the_same_words_under_another_title_or_unit_are_not_a_copy():
    found = [{"text": "It draws 5 mW.", "title": title} for title in "ABB"]
    found.append({"text": "It draws 5 MW.", "title": "A"})
    assert len(Script(found).run()["passages"]) == 3


def test_the_citation_names_the_passage_used_after_others_were_dropped():
    script = Script(
        documents(SHIPPING, "We sell bikes.", REFUNDS, "Refunds take 5 days. Ask us."),
        writer="Refunds take 5 days [1].",
        policy={"drafts": "pooled"},
    )
    assert [c["id"] for c in script.run()["sentences"][0]["citations"]] == ["doc3"]


@pytest.mark.parametrize("text", ["The delays are [1, 2, 4] seconds.", "Press [2] for billing."])
@pytest.mark.parametrize("writer", ["chat", "function"])
def test_brackets_in_an_answer_survive_the_graph(text, writer, provider):
    provider.script["writer"] = marked = f"{text[:-1]} [1]."
    graph = build_graph(
        lambda query, filter: documents(text, REFUNDS, SHIPPING, "More."),
        provider.model(),
        writer=None if writer == "chat" else lambda request: marked,
        policy=SEPARATE.replace(drafts="pooled"),
    )
    [sentence] = graph.invoke(QUESTION)["sentences"]
    assert (sentence["text"], [c["id"] for c in sentence["citations"]]) == (text, ["doc1"])


def test_each_sentence_is_checked_against_the_passage_that_it_cites():
    script = Script(
        relevance="relevant",
        writer="Shipping costs $8 [2]. Refunds take 5 days [1].",
        policy={"drafts": "pooled"},
    )
    assert [s["citations"][0]["id"] for s in script.run()["sentences"]] == ["doc2", "doc1"]
    assert len(script.asked["support"]) == 2


@pytest.mark.parametrize(
    ("drafts", "sizes"), [("auto", [1, 1]), ("pooled", [2]), ("both", [1, 1, 2])]
)
def test_the_policy_chooses_the_drafts(drafts, sizes):
    script = Script(relevance="relevant", policy={"drafts": drafts})
    script.run()
    assert sorted(len(request.passages) for request in script.asked["writer"]) == sizes


@pytest.mark.parametrize(("weight", "winner"), [(0.5, REFUNDS), (2, SHIPPING)])
def test_the_weighted_score_picks_the_draft(weight, winner):
    script = Script(
        relevance=lambda r: {"relevant": 0.9 if r.passages[0].text == REFUNDS else 0.5},
        writer=lambda r: r.passages[0].text,
        utility=lambda r: 4 if r.draft == REFUNDS else 5,
    )
    assert script.run(context={"policy": {"utility_weight": weight}})["answer"] == winner


def test_the_callers_own_passages_are_citable():
    given = {"id": "account", "text": "Refunds for you take 1 day."}
    result = Script(writer=given["text"]).run(QUESTION | {"passages": [given]})
    assert result["sentences"][0]["citations"][0]["id"] == "account"


def test_instructions_reach_only_the_writer_and_the_domain_only_the_gate():
    script = Script(options={"instructions": "Be brief.", "domain": "bikes"})
    script.run()
    first = {role: asked[0] for role, asked in script.asked.items() if role != "retriever"}
    assert [role for role, request in first.items() if request.instructions] == ["writer"]
    assert [role for role, request in first.items() if request.domain] == ["gate"]


def test_odd_metadata_is_checkpointed_and_printed(tmp_path):
    metadata = {
        "score": np.float32(0.5),
        "wide": np.float64(0.25),
        "vector": np.arange(2),
        "nested": {"day": datetime.date(2024, 5, 1), "nan": float("nan")},
        "source": Path("a/b.md"),
        "page": np.int64(3),
    }
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        script = Script([Document(REFUNDS, metadata=metadata)], options={"checkpointer": saver})
        thread = {"configurable": {"thread_id": "1"}}
        result = json.loads(json.dumps(script.run(QUESTION, thread), allow_nan=False))
        json.dumps(script.graph.get_state(thread).values, allow_nan=False)
    assert result["passages"][0]["metadata"] == {
        "score": 0.5,
        "wide": 0.25,
        "vector": [0, 1],
        "nested": {"day": "2024-05-01", "nan": None},
        "source": "a/b.md",
        "page": 3,
    }
    assert result["sentences"][0]["citations"][0]["page"] == 3


@pytest.mark.parametrize(
    ("input", "context", "message"),
    [
        ({"question": " "}, {}, "question: it is empty"),
        ({"question": 5}, {}, "question: Input should be a valid string"),
        (QUESTION | {"history": ["hi"]}, {}, "history.0"),
        (QUESTION | {"filter": {"a": 1}}, {}, "pass it as context"),
        (QUESTION, {"policy": {"topk": 1}}, "unknown field 'topk'"),
        (QUESTION, {"filter": {"a": {"$like": 1}}}, "unknown operator"),
        (QUESTION, {"filtre": {"a": 1}}, 'context={"filter"'),
    ],
)
def test_bad_input_is_refused_before_any_call(input, context, message):
    script = Script()
    with pytest.raises(InputError, match=message):
        script.run(input, context=context)
    assert not script.asked


def test_a_filter_in_the_config_is_refused_not_ignored():
    with pytest.raises(InputError, match="pass it as context"):
        Script().run(QUESTION, {"filter": {"a": 1}})


def test_a_broken_role_is_an_exception_not_an_abstention():
    with pytest.raises(ZeroDivisionError):
        Script(support=lambda request: 1 / 0).run()
    with pytest.raises(InputError, match="count from 0"):
        Script(writer=Draft(text="A.", used=[1])).run()


def test_a_node_can_be_replaced_by_its_name():
    script = Script(options={"replace": {"gate": lambda state: {"route": "retrieve"}}})
    assert (script.run()["status"], "gate" in script.asked) == ("supported", False)
    with pytest.raises(InputError, match="no node 'gait'"):
        Script(options={"replace": {"gait": print}})
