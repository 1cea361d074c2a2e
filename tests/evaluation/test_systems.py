import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable, RunnableLambda

from selfrag_graph import InputError, calibrate, evaluate
from tests.fakes import QUESTION, Script

ROWS = [QUESTION | {"answers": ["5 days"]}, {"question": "Who made the logo?", "answers": []}]
CHAIN = ChatPromptTemplate(["{question}"]) | FakeListChatModel(responses=["In 5 days."])


def helpdesk(question):
    return "In 5 days." if "refunds" in question else None


async def awaited(question):
    return helpdesk(question)


@pytest.mark.parametrize(
    ("system", "wrong"), [(helpdesk, 0), (awaited, 0), (RunnableLambda(helpdesk), 0), (CHAIN, 1)]
)
def test_any_function_or_runnable_is_measured_alone_or_beside_the_graph(system, wrong):
    alone, beside = evaluate(system, ROWS), evaluate(Script().graph, ROWS, baseline=system)
    for figures in (alone.graphs["selfrag"], beside.graphs["baseline"]):
        assert (figures.right.count, figures.wrong.count, figures.recall.of) == (1, wrong, 0)
    assert ("Self-RAG" not in alone.table()[0], len(beside.table()[0])) == (True, 3)
    assert "right, of the answerable" in alone.html()


def test_what_cannot_be_seen_of_a_system_is_not_shown_as_zero():
    report = evaluate(Script().graph, ROWS, baseline=helpdesk, prices={"*": (1, 1)})
    theirs = {row[0]: row[2] for row in report.table()}
    assert [theirs[row] for row in ("", "calls a question", "cost of 1,000 questions")] == [
        "helpdesk",
        "–",
        "–",
    ]


def test_two_systems_of_one_name_keep_their_own_answers():
    report = evaluate(lambda question: "5 days", ROWS[:1], baseline=lambda question: "Soon")
    assert [figures.right.count for figures in report.graphs.values()] == [1, 0]


class Wrapper(Runnable):
    def __init__(self, graph):
        self.graph = graph

    def invoke(self, input, config=None, **options):
        return self.graph.invoke(input, config, **options)


def test_a_wrapped_graph_is_still_a_graph():
    graph = Script().graph
    for wrapped in (
        Wrapper(graph),
        graph.with_retry(),
        graph.with_fallbacks([graph]),
        RunnableLambda(lambda input, **options: graph.invoke(input, **options)),
    ):
        assert evaluate(wrapped, ROWS[:1]).graphs["selfrag"].recall.count == 1


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: evaluate(lambda question: {"answer": "5"}, ROWS), "returned dict"),
        (lambda: evaluate("helpdesk", ROWS), "can't evaluate str"),
        (lambda: evaluate(helpdesk, ROWS, filter={"team": "hr"}), "no policy or filter"),
        (lambda: calibrate(helpdesk, ROWS, max_error=0.1), "no confidence"),
    ],
)
def test_what_a_system_cannot_do_is_an_error(call, error):
    with pytest.raises(InputError, match=error):
        call()


def test_a_label_may_have_a_field_named_trace():
    row = QUESTION | {"answer": "5 days", "trace": "ticket 12"}
    assert evaluate(helpdesk, [row]).graphs["selfrag"].right.count == 1


def test_results_are_not_taken_for_labels_until_they_are_given_answers():
    graph = Script().graph
    result = graph.invoke(QUESTION)
    with pytest.raises(InputError, match="row 1 is a result, not a label"):
        evaluate(graph, [result])
    assert evaluate(graph, [result | {"answers": ["6 days"]}]).graphs["selfrag"].wrong.count == 1
