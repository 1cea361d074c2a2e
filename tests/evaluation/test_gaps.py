from selfrag_graph import Answer, evaluate
from selfrag_graph.evaluation import Report
from selfrag_graph.evaluation.gaps import gaps_in
from selfrag_graph.testing import FakeBackend
from tests.fakes import QUESTION, Script

ASKED = [
    "Is parking free?",
    "How long can I use the parking lot?",
    "Where do visitors park?",
    "Are refunds taxed?",
    "How long can I bring my <b>dog</b>?",
    QUESTION["question"],
]


def graph(**roles):
    def relevance(request):
        close = "efunds" in request.question and "Refunds" in request.passages[0].text
        return "relevant" if close else "irrelevant"

    def utility(request):
        return 5 if request.question.startswith("How long do refunds") else 1

    return Script(relevance=relevance, utility=utility, **roles).graph


def test_unanswered_questions_are_grouped_by_subject_and_by_how_close_they_came():
    gaps = gaps_in(Answer.model_validate(graph().invoke({"question": q})) for q in ASKED)
    assert [(gap.subject, gap.nothing_close, gap.turned_down) for gap in gaps[:2]] == [
        ("parking", 3, 0),
        ("refunds taxed", 0, 1),
    ]
    assert (len(gaps), gaps[1].closest[0].label) == (3, "doc1")


def test_an_unanswered_part_has_its_own_grades():
    question = {"question": "How long do refunds take, and where is the car park?"}
    result = Answer.model_validate(graph(rewriter=FakeBackend()).invoke(question))
    [gap] = gaps_in([result])
    assert [(q.question, q.kind) for q in gap.questions] == [(*result.unanswered, "nothing_close")]


def test_questions_that_share_no_word_are_each_a_subject():
    results = [Answer(question=q, status="abstained", answer="") for q in ("Why?", "Dogs?", "Tea?")]
    assert ([gap.subject for gap in gaps_in(results)], gaps_in([])) == (["Why?", "Dogs", "Tea"], [])


def test_without_labels_a_report_has_what_needs_none():
    report = evaluate(graph(), [{"question": q} for q in ASKED], prices={"*": (1, 1)})
    own, rows = report.graphs["selfrag"], dict(report.table())
    assert own.reasons == {"no_relevant_passage": 4, "low_utility": 1}
    assert (own.wrong.of, own.faults, report.failures, report.gaps[0].count) == (0, {}, [], 3)
    assert rows["answered, of all"].startswith("16.7%")
    assert ("cost of 1,000 questions" in rows, "wrong, of all" in rows) == (True, False)
    assert ("&lt;b&gt;dog" in report.html(), "<b>dog" in report.html()) == (True, False)
    assert Report.model_validate_json(report.model_dump_json()) == report
