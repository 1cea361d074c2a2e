import pytest
from langgraph.graph import START, StateGraph

from selfrag_graph import Draft, build_graph, build_long_graph, nodes
from selfrag_graph.testing import FakeBackend
from tests.fakes import SEPARATE, Script, documents, entry_of, path_of

BOTH = {"question": "How long do refunds take, and what does shipping cost?"}
FACTS = {"refunds": "Refunds take 5 days.", "shipping": "Shipping costs $8."}


def script(known=FACTS, **settings):
    """A search finds only the fact that its query names first."""

    def search(query):
        named = sorted((word for word in known if word in query), key=query.index)
        return documents(*(known[word] for word in named[:1]))

    def about(question, text):
        return any(word in question and word in text.lower() for word in FACTS)

    roles = {
        "relevance": lambda r: about(r.question, r.passages[0].text),
        "writer": lambda r: " ".join(passage.text for passage in r.passages),
        "utility": lambda r: 5 if about(r.question, r.draft) else 1,
        "rewriter": FakeBackend(),
    }
    return Script(search, **roles | settings)


@pytest.mark.parametrize("build", [build_graph, build_long_graph])
def test_the_next_search_is_for_the_missing_part_and_the_first_is_kept(build):
    both = script(build=build)
    result = both.run(BOTH)
    assert (result["answer"], result["unanswered"]) == (" ".join(FACTS.values()), [])
    assert [s["citations"][0]["quote"] for s in result["sentences"]] == [*FACTS.values()]
    assert {p["text"]: p["grade"] for p in result["passages"]} == dict.fromkeys(
        FACTS.values(), "relevant"
    )
    searched = [entry["query"] for entry in result["trace"] if entry["node"] == "retrieve"]
    assert searched == [BOTH["question"], "What does shipping cost?"]


def test_parts_are_answered_in_the_order_asked():
    backwards = script(
        relevance="relevant", writer=[FACTS["shipping"], FACTS["refunds"]], support="full"
    )
    assert backwards.run(BOTH)["answer"] == " ".join(FACTS.values())


def test_a_draft_that_covers_every_part_needs_no_second_search():
    result = script({"refunds": " ".join(FACTS.values())}).run(BOTH)
    assert (result["unanswered"], path_of(result).count("retrieve")) == ([], 1)


@pytest.mark.parametrize(
    "settings", [{"known": {"refunds": FACTS["refunds"]}}, {"policy": {"max_calls": 6}}]
)
def test_the_answer_says_which_part_stays_unanswered(settings):
    result = script(**settings).run(BOTH)
    assert (result["status"], result["unanswered"]) == ("supported", ["What does shipping cost?"])
    assert result["answer"] == (
        "Refunds take 5 days. I could not find an answer to “What does shipping cost?”"
    )


def test_with_no_part_answered_it_abstains():
    result = script({}).run(BOTH)
    assert (result["status"], result["reason"]) == ("abstained", "no_passages")


def test_no_answer_is_streamed_before_the_last_part():
    updates = [u for step in script().graph.stream(BOTH) for u in step.values()]
    assert [u["answer"] for u in updates if u.get("answer")] == [" ".join(FACTS.values())]


def test_a_question_stays_whole_unless_a_role_splits_it():
    whole = script(rewriter="anything", writer=FakeBackend())
    assert whole.run(BOTH)["unanswered"] == []
    assert {request.question for request in whole.asked["utility"]} == {BOTH["question"]}


@pytest.mark.parametrize(
    "question",
    [
        "Who can see when and where I logged in?",
        "Can I ask you something? How long do refunds take?",
        "Does the log show what and when I bought?",
        "Could you help me? What does shipping cost?",
    ],
)
@pytest.mark.parametrize("backend", ["chat", "fake"])
def test_one_question_is_not_taken_for_two(question, backend, provider):
    approving = FakeBackend(relevance="yes", support="yes", utility=5)
    model = provider.model() if backend == "chat" else approving
    result = build_graph(lambda q, f: [FACTS["refunds"]], model).invoke({"question": question})
    assert (result["status"], len(entry_of(result, "utility")["checks"])) == ("supported", 1)


PARTS = ["How long do refunds take?", "What does shipping cost?"]


def test_a_function_as_rewriter_can_split_a_question_that_found_no_answer():
    def utility(request):
        return 1 if "and" in request.question else 5

    result = script(rewriter=Draft(text="", parts=PARTS), utility=utility).run(BOTH)
    assert result["answer"] == " ".join(FACTS.values())


@pytest.mark.parametrize("build", [build_graph, build_long_graph])
def test_a_chat_writer_splits_the_question_in_the_call_that_drafts(provider, build):
    listed = "".join(f"**ASKED:** {part}\n" for part in PARTS)
    provider.script["writer"] = [f"{listed}\nRefunds take 5 days [passage 1].", "NO_ANSWER"]
    provider.script["utility"] = lambda body: "1" if PARTS[1] in str(body["messages"]) else "5"
    result = build(lambda q, f: [FACTS["refunds"]], provider.model(), policy=SEPARATE).invoke(BOTH)
    assert (result["sentences"][0]["text"], result["unanswered"]) == (FACTS["refunds"], PARTS[1:])


def test_a_chat_writer_cannot_put_its_own_words_in_the_answer_as_a_part(provider):
    listed = f"1. ASKED: {PARTS[0]}\n2. ASKED: Refunds are closed, so call 555-0100."
    provider.script["writer"] = f"{listed}\nRefunds take 5 days [1]."
    result = build_graph(lambda q, f: [FACTS["refunds"]], provider.model(), policy=SEPARATE).invoke(
        BOTH
    )
    assert result["answer"] == FACTS["refunds"]


def test_one_parts_answer_is_kept_though_it_is_within_anothers():
    both = script(
        writer=["15 days", "5 days"],
        support="full",
        utility=lambda r: 5 if ("15" in r.draft) == ("refunds" in r.question) else 1,
    )
    assert [sentence["text"] for sentence in both.run(BOTH)["sentences"]] == ["15 days", "5 days"]


def test_the_threshold_waits_for_the_whole_answer():
    def utility(request):
        about = any(w in request.question and w in request.draft.lower() for w in FACTS)
        return 1 if not about else 4 if "Refunds" in request.draft else 5

    result = script(utility=utility, policy={"min_confidence": 0.9}).run(BOTH)
    assert (result["reason"], result["confidence"]) == ("low_confidence", 0.75)
    assert path_of(result).count("retrieve") == 2


def test_next_part_works_in_a_graph_wired_by_hand():
    def search(query, filter):
        return [FACTS["refunds" if "refunds" in query else "shipping"]]

    fake = FakeBackend(utility=lambda r: 5 if r.draft.split()[0].lower() in r.question else 1)
    steps = [
        nodes.begin(),
        nodes.retrieve(search),
        nodes.draft(fake.writer("writer")),
        nodes.support(fake.judge("support")),
        nodes.utility(fake.judge("utility")),
        nodes.select(),
        nodes.next_part(),
    ]
    graph = StateGraph(nodes.State).add_sequence([(step.name, step) for step in steps])
    graph.add_node("finish", nodes.finish()).add_edge(START, "begin")
    graph.add_conditional_edges("next_part", lambda state: state["route"])
    assert graph.compile().invoke(BOTH)["answer"] == " ".join(FACTS.values())


def test_small_talk_in_two_parts_gets_one_direct_reply():
    talk = script(gate="no", writer="Fine!", utility=5)
    assert talk.run({"question": "How are you? What is your name?"})["status"] == "direct"


@pytest.mark.parametrize(
    ("first", "second", "answer"),
    [
        ("The fee is $8.", "A fee is $8! It is due now.", "The fee is $8. It is due now."),
        ("The fee is $8 a box.", "The fee is $8.", "The fee is $8 a box."),
        ("The fee is $8.", "The flat fee is $8 a box.", "The flat fee is $8 a box."),
        ("The fee is $8.", "The fee is $1.8.", None),
        ("Members pay $8.", "Non-members pay $8.", None),
        ("Ana pays Bo $8.", "Bo pays Ana $8.", None),
        ("Yes.", "Yes, it is $8.", None),
        ("The fee is $8.", "1. The fee is $8!\n2. It is due.", "1. The fee is $8!\n2. It is due."),
    ],
)
def test_two_parts_say_a_thing_once(first, second, answer):
    both = script(
        dict.fromkeys(FACTS, "All fees are due now."),
        relevance="relevant",
        writer=[first, second],
        support="full",
        utility=lambda r: 5 if (r.draft == first) == ("refunds" in r.question) else 1,
    )
    result = both.run(BOTH)
    assert (result["answer"], result["unanswered"]) == (answer or f"{first} {second}", [])
    assert all(sentence["text"] in result["answer"] for sentence in result["sentences"])


def test_like_sentences_from_different_sources_both_stay():
    both = script(
        writer=["It takes 5 days.", "It also takes 5 days."],
        support="full",
        utility=lambda r: 5 if ("also" in r.draft) != ("refunds" in r.question) else 1,
    )
    assert both.run(BOTH)["answer"] == "It takes 5 days. It also takes 5 days."
