import pytest

from selfrag_graph import Passage, Policy, build_graph, build_plain_graph
from selfrag_graph.roles.multi_hop import lead_to
from selfrag_graph.testing import FakeBackend
from tests.fakes import Script, documents

ASKED = "In which town was the director of Harbour Lights born?"
FILM = Passage(
    title="Harbour Lights (film)",
    text="Harbour Lights is a 1974 film. Its director was Ada Moss. It ran for a year.",
)
DIRECTOR = Passage(title="Ada Moss", text="Ada Moss was born in the town of Whitby.")
OTHERS = [Passage(title=name, text=f"{name} has a harbour.") for name in ("Hull", "Leith", "Cork")]


def test_the_lead_is_the_sentence_that_names_the_passages_subject():
    lead = lead_to(DIRECTOR, [*OTHERS, FILM], ASKED)
    assert (lead.text, lead.passages) == ("Its director was Ada Moss.", [FILM])


@pytest.mark.parametrize(
    ("passage", "question"),
    [
        (OTHERS[0], ASKED),
        (DIRECTOR, "Where was Ada Moss born?"),
        (DIRECTOR.model_copy(update={"title": None}), ASKED),
    ],
)
def test_a_passage_that_is_unnamed_or_complete_has_no_lead(passage, question):
    assert lead_to(passage, [FILM, passage], question) is None


def test_two_things_that_the_question_compares_lead_to_each_other():
    hull, leith, _ = OTHERS
    assert lead_to(hull, OTHERS, "Which is older, Hull or Leith?").passages == [leith]


@pytest.mark.parametrize(("build", "kept"), [(build_graph, True), (build_plain_graph, False)])
def test_a_hit_that_is_led_to_takes_the_last_place_but_not_in_the_baseline(build, kept):
    graph = build(lambda q, f: [FILM, *OTHERS, DIRECTOR], FakeBackend(), policy=Policy(top_k=3))
    titles = [passage["title"] for passage in graph.invoke({"question": ASKED})["passages"]]
    assert (len(titles), "Ada Moss" in titles) == (3, kept)


def test_the_next_search_is_for_what_is_missing_and_what_was_found_is_kept():
    graph = build_graph(
        lambda query, filter: [DIRECTOR] if "Moss" in query else [FILM],
        FakeBackend(relevance="partial", writer=lambda r: len(r.passages) == 2 and DIRECTOR.text),
        rewriter="local",
        policy=Policy(drafts="pooled"),
    )
    result = graph.invoke({"question": ASKED})
    assert result["answer"] == DIRECTOR.text
    assert [e["query"] for e in result["trace"] if "query" in e][1] == "Ada Moss town born"


def test_best_first_drafts_from_the_others_only_once_the_best_has_failed():
    def drafted(utility):
        script = Script(
            documents("Refunds take 5 days.", "Refunds are slow."),
            relevance=lambda r: "relevant" if "5" in r.passages[0].text else "partial",
            writer=lambda r: r.passages[0].text,
            utility=utility,
            policy={"drafts": "best_first"},
        )
        script.run()
        return [request.passages[0].id for request in script.asked["writer"]]

    assert (drafted(5), drafted(1)) == (["doc1"], ["doc1", "doc2"])


@pytest.mark.models
def test_the_local_models_answer_across_two_passages_and_cite_each():
    graph = build_graph(lambda query, filter: [FILM, *OTHERS, DIRECTOR])
    result = graph.invoke({"question": ASKED})
    assert result["answer"] == f"Its director was Ada Moss. {DIRECTOR.text}"
    assert [s["citations"][0]["id"] for s in result["sentences"]] == [FILM.id, DIRECTOR.id]
    alike = graph.invoke({"question": "Are Hull and Leith both in England?"})
    assert alike["status"] == "abstained"


@pytest.mark.models
def test_a_line_at_the_top_of_the_first_hop_is_not_joined_to_the_lead():
    film = FILM.model_copy(update={"text": f"Last updated in March\n\n{FILM.text}"})
    result = build_graph(lambda query, filter: [film, DIRECTOR]).invoke({"question": ASKED})
    assert result["answer"] == f"Its director was Ada Moss. {DIRECTOR.text}"


@pytest.mark.models
def test_a_question_with_the_word_same_need_not_compare_two_documents():
    travel = Passage(title="Travel", text="Book hotels and meals online. See Cards for payment.")
    cards = Passage(title="Cards", text="You can use the same card for every trip cost.")
    graph = build_graph(lambda query, filter: [travel, cards])
    result = graph.invoke({"question": "Can I use the same card for hotels and meals?"})
    assert cards.text in result["answer"]


@pytest.mark.models
def test_a_pronoun_after_the_lead_comes_with_the_sentence_that_says_who():
    text = "Ada Moss is a painter. She was born in the town of Whitby."
    graph = build_graph(lambda query, filter: [FILM, DIRECTOR.model_copy(update={"text": text})])
    assert graph.invoke({"question": ASKED})["answer"].endswith(text)
