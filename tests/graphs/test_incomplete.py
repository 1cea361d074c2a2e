"""An answer is whole, or says that it isn't."""

import pytest

from selfrag_graph import Answer, Draft, build_long_graph
from selfrag_graph.testing import FakeBackend
from tests.fakes import QUESTION, REFUNDS, Script

FACTS = REFUNDS.replace(". ", ".\n").splitlines()


def a_fact_at_a_time(request):
    return FACTS[len(request.earlier)] if len(request.earlier) < len(FACTS) else None


def long(**policy):
    return Script(build=build_long_graph, writer=a_fact_at_a_time, policy=policy)


CUT = {
    "a list goes on": lambda: Script(writer=Draft(text=FACTS[1], incomplete=True)),
    "a sentence is removed": lambda: Script(
        writer=f"{FACTS[1]} Owls bring them.", policy={"on_unsupported": "remove"}
    ),
    "a direct reply is cut off": lambda: Script(gate="no", writer=Draft(text="O", finished=False)),
    "too many sentences": lambda: long(max_sentences=2),
    "too many words": lambda: long(max_words=11),
}


@pytest.mark.parametrize("way", CUT)
def test_whatever_is_cut_sets_incomplete(way):
    graph = CUT[way]().graph
    *_, end = graph.stream(QUESTION, stream_mode="custom")
    reply = graph.invoke({"messages": [("user", QUESTION["question"])]})["messages"][-1]
    assert end["status"] != "abstained"
    assert end["incomplete"] is reply.response_metadata["selfrag"]["incomplete"] is True


@pytest.mark.parametrize("script", [Script, long, lambda: Script(utility=1)])
def test_a_whole_answer_and_an_abstention_do_not(script):
    assert script().run()["incomplete"] is False


def test_an_unanswered_part_sets_it_in_stored_results_too():
    script = Script(rewriter=FakeBackend(), utility=lambda r: 5 if "refund" in r.question else 1)
    result = script.run({"question": "How long do refunds take, and who owns the shop?"})
    assert result.pop("incomplete") is Answer.model_validate(result).incomplete is True


def test_mending_a_sentence_makes_no_list_whole():
    drafts = [Draft(text=f"{FACTS[1]} Owls bring them.", incomplete=True), FACTS[1]]
    assert Script(writer=drafts).run()["incomplete"] is True
