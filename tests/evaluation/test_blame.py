import pytest

from selfrag_graph import evaluate
from tests.evaluation.faults import STEPS, blamed
from tests.fakes import QUESTION, Script, documents


@pytest.mark.parametrize("calls", ["auto", "separate"])
@pytest.mark.parametrize("fault", STEPS)
def test_a_planted_fault_is_put_down_to_its_step(fault, calls):
    assert blamed(fault, calls, questions=4) == {"draft" if fault == "ambiguous" else fault: 2}


@pytest.mark.parametrize(
    ("label", "step"),
    [
        ({"answers": ["A refund takes 5 days to come"]}, "draft"),
        ({"answers": ["A refund takes 6 days"]}, "retrieve"),
        ({"answers": ["yes"], "gold": ["doc1"]}, "draft"),
        ({"answers": ["5 days"], "gold": ["doc2"]}, "retrieve"),
        ({"answers": ["5 days"], "gold": ["doc1"], "quote": "Cheques take 5 days."}, "retrieve"),
    ],
)
def test_the_passage_with_the_answer_is_told_from_the_rest_of_its_file(label, step):
    graph = Script(documents("Refunds take 5 days."), writer="").graph
    assert evaluate(graph, [QUESTION | label]).graphs["selfrag"].faults == {step: 1}
