import pytest

from selfrag_graph import Answer, Draft, Verdict, build_graph, build_long_graph
from selfrag_graph.testing import FakeBackend
from tests.fakes import SEPARATE, Script, documents
from tests.provider import Says

SEATS = documents("The team has 3 seats at $20.")


def test_a_sentence_is_checked_with_those_before_it():
    script = Script(writer="Refunds go to your card. They take 5 days.", support="full")
    script.run()
    assert {r.draft: r.so_far for r in script.asked["support"]} == {
        "Refunds go to your card.": "",
        "They take 5 days.": "Refunds go to your card.",
    }


def test_the_same_words_after_another_subject_are_checked_afresh():
    script = Script(
        writer=["Gift cards are odd. They take 5 days.", "Refunds are quick. They take 5 days."],
        support=lambda request: "Gift" not in request.so_far + request.draft,
    )
    assert script.run()["answer"] == "Refunds are quick. They take 5 days."


def test_a_sentence_that_claims_nothing_needs_no_citation_and_changes_no_score():
    def support(request):
        return Verdict(no_claim=True) if "Here" in request.draft else {"full": 0.8, "none": 0.2}

    script = Script(writer="Here is how it works. Refunds take 5 days.", support=support)
    result = script.run()
    assert (result["status"], result["confidence"]) == ("supported", 0.8)
    assert Answer(**result).marked() == "Here is how it works. Refunds take 5 days. [1]"


@pytest.mark.parametrize("draft", ["Here is how it works.", "Here is how it works. Pigs fly."])
def test_signposts_alone_are_no_answer(draft):
    script = Script(writer=draft, support=FakeBackend(), policy={"on_unsupported": "flag"})
    assert script.run()["status"] == "abstained"


def test_the_rule_for_signposts_costs_no_call_and_binds_no_other_judge():
    fake, draft = FakeBackend(), "Here is how it works. Refunds take 5 days."
    assert Script(writer=draft, support=fake).run()["status"] == "supported"
    assert [request.draft for request in fake.requests["support"]] == ["Refunds take 5 days."]
    assert Script(writer=draft).run()["reason"] == "unsupported"


def test_one_verdict_that_finds_a_claim_outweighs_one_that_finds_none():
    def support(request):
        return Verdict(no_claim=True) if "Refunds" in request.passages[0].text else "none"

    script = Script(relevance="yes", support=support, policy={"drafts": "pooled"})
    assert script.run()["reason"] == "unsupported"


@pytest.mark.parametrize("markers", ["", " [1][2]"])
def test_a_sentence_that_rests_on_two_passages_cites_both(markers):
    script = Script(
        documents("Ada founded Acme.", "Acme is based in Leeds.", "Bob runs a bakery."),
        relevance="relevant",
        writer=f"Ada founded a firm in Leeds{markers}.",
        support=lambda request: "full" if len(request.passages) > 1 else "partial",
        policy={"drafts": "pooled"},
    )
    [sentence] = script.run()["sentences"]
    assert sentence["support"] == "full"
    assert {citation["id"] for citation in sentence["citations"]} == {"doc1", "doc2"}


def test_the_rules_show_their_own_judge_a_right_sum_and_mark_it_as_derived():
    script = Script(SEATS, relevance="relevant", writer="That is $60.", support=FakeBackend())
    [sentence] = script.run()["sentences"]
    assert (sentence["support"], sentence["derived"]) == ("full", ["3 seats × $20 = $60"])
    assert sentence["citations"][0]["quote"] == SEATS[0].page_content


def test_the_rules_fail_a_wrong_sum_without_asking_their_judge():
    fake = FakeBackend()
    script = Script(SEATS, relevance="relevant", writer="That is $80 in all.", support=fake)
    assert (script.run()["reason"], fake.requests["support"]) == ("unsupported", [])


@pytest.mark.parametrize(
    ("evidence", "draft"),
    [
        ("It costs $20 per seat per month.", "A year for 3 seats costs $720."),
        ("You get 20 days plus 11 holidays.", "That is 31 days in total."),
        ("A box costs $5, and every third is free.", "3 boxes cost $10 in all."),
        ("Seats are $20 each. The first seat is free.", "3 seats cost $60."),
        ("Each room is $90 a night, and we have 4 rooms.", "The 4 rooms cost $360 in all."),
    ],
)
@pytest.mark.parametrize(("said", "status"), [("full", "supported"), ("none", "abstained")])
def test_any_other_judge_sees_only_the_real_evidence_for_a_sum_and_is_obeyed(
    evidence, draft, said, status
):
    script = Script(documents(evidence), relevance="relevant", writer=draft, support=said)
    assert script.run({"question": "What do 3 seats or 3 boxes come to?"})["status"] == status
    assert {p.text for request in script.asked["support"] for p in request.passages} == {evidence}


@pytest.mark.parametrize("grouped", [False, True])
def test_a_chat_judge_does_its_own_sums_and_finds_its_own_signposts(provider, grouped):
    def support(body):
        said, working = body["messages"][-1]["content"], "Yes: (3 × $20) × 12 = $720."
        if "<item" in said:
            return f"1: empty\n2: {working}"
        return working if "<sentence>\nA year" in said else "**Empty**"

    provider.script |= {"writer": "Gladly! A year costs $720 [1].", "support": support}
    graph = build_graph(lambda q, f: ["It is $20 per seat per month."], provider.model())
    policy = SEPARATE.replace(group_calls=grouped)
    result = graph.invoke({"question": "3 seats?"}, context={"policy": policy})
    assert Answer(**result).marked() == "Gladly! A year costs $720. [1]"
    assert result["sentences"][1]["derived"] == ["(3 × $20) × 12 = $720"]
    assert len(provider.asked("support")) == (1 if grouped else 2)


def test_a_judge_that_is_unsure_whether_a_sentence_claims_anything_does_not_pass_it(provider):
    unsure = Says("empty", {"empty": 0.4, "no": 0.39, "partial": 0.2})
    provider.script["writer"] = "Refunds take 5 days [1]. You also get $900."
    provider.script["support"] = lambda body: unsure if "$900" in str(body) else "yes"
    graph = build_graph(lambda q, f: SEATS, provider.model(), policy=SEPARATE)
    assert graph.invoke({"question": "How long?"})["reason"] == "unsupported"


@pytest.mark.parametrize("fields", [{"no_claim": True}, {"probabilities": {"full": 1}}])
def test_an_unreadable_verdict_passes_nothing_whatever_else_it_says(fields):
    assert Script(support=Verdict(source="unreadable", **fields)).run()["status"] == "abstained"


@pytest.mark.parametrize("build", [build_graph, build_long_graph])
def test_an_answer_gives_both_sides_of_a_disagreement(build):
    sides = ["Refunds take 30 days.", "Refunds take 14 days."]
    result = Script(documents(*sides), writer=FakeBackend(), build=build).run()
    assert result["conflict"]
    assert Answer(**result).marked() == f"The documents disagree. {sides[0]} [1] {sides[1]} [2]"


@pytest.mark.parametrize("writer", [lambda r: r.passages[0].text, FakeBackend()])
@pytest.mark.parametrize(
    ("question", "side"),
    [
        ("Which port does the server listen on?", "The server listens on port {}."),
        ("Which room do guests use?", "Guests use room {}."),
    ],
)
def test_two_ports_are_no_conflict(question, side, writer):
    script = Script(documents(side.format(80), side.format(443)), relevance="yes", writer=writer)
    result = script.run({"question": question})
    assert (result["status"], result["conflict"]) == ("supported", False)


def test_a_function_makes_a_conflict_only_by_saying_so():
    first, second = "Refunds take 30 days.", "Refunds take 14 days."

    def conflict(**said):
        script = Script(
            documents(first, second), writer=lambda r: Draft(text=r.passages[0].text, **said)
        )
        return script.run()["conflict"]

    assert (conflict(), conflict(contradicts={first: [second]})) == (False, True)


def test_a_draft_of_no_use_makes_no_conflict():
    script = Script(
        documents("Refunds take 30 days.", "Refunds take 14 days."),
        writer=FakeBackend(),
        utility=lambda request: 5 if "30" in request.draft else 1,
    )
    assert (script.run()["conflict"], script.run()["answer"]) == (False, "Refunds take 30 days.")


@pytest.mark.parametrize(
    ("text", "conflict"),
    [("Refunds go by cheque. Refunds come as credit.", True), ("Refunds go by cheque.", False)],
)
def test_a_writers_word_that_passages_disagree_counts_when_it_cites_two(text, conflict):
    script = Script(
        documents("Refunds go by cheque.", "Refunds come as credit.", "Refunds go by cheque. Hm."),
        writer=Draft(text=text, conflict=True),
        policy={"drafts": "pooled"},
    )
    result = script.run()
    assert result["conflict"] is conflict
    assert result["answer"].startswith("The documents disagree.") is conflict


def ranks(request):
    return "full" if len(request.passages) == 2 else "partial"


@pytest.mark.parametrize(
    "draft", ["Ana ranked higher [1].", "Yes. Ana is second [1], and Bo is fifth [2]."]
)
def test_a_conclusion_is_checked_against_all_that_it_rests_on(draft):
    found = documents("Ana is second.", "Bo is fifth.")
    script = Script(
        found, relevance="yes", writer=draft, support=ranks, policy={"drafts": "pooled"}
    )
    result = script.run()
    assert result["status"] == "supported"
    assert [c["id"] for c in result["sentences"][0]["citations"]] == ["doc1", "doc2"]


def test_an_uncited_greeting_is_asked_about_once_and_a_tables_header_never():
    draft = "Hello!\n\n| What | Time |\n|---|---|\n| Refunds | 5 days [1] |"
    script = Script(
        relevance="yes",
        writer=draft,
        support=lambda r: Verdict(no_claim=True) if r.draft == "Hello!" else "full",
        policy={"drafts": "pooled"},
    )
    assert [len(s["citations"]) for s in script.run()["sentences"]] == [0, 0, 1]
    assert [r.draft for r in script.asked["support"]] == ["Hello!", "| Refunds | 5 days |"]


@pytest.mark.parametrize(
    ("quote", "cited"),
    [("Gift cards", "Gift cards are final."), ("made up", "Refunds take 5 days.")],
)
def test_a_judges_quote_is_cited_if_the_passage_has_it(quote, cited):
    result = Script(support=Verdict(probabilities={"full": 1}, quotes=[quote])).run()
    assert result["sentences"][0]["citations"][0]["quote"] == cited
