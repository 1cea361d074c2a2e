import asyncio
import json
from random import Random
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver

from selfrag_graph import Draft, Policy, Verdict, build_long_graph
from selfrag_graph.testing import FakeBackend
from tests.fakes import Script, documents, path_of

FACTS = ["Apples cost $1.", "Pears ship by rail.", "Plums ripen in 3 weeks."]
QUESTION = {"question": "What about the fruit?"}


def long(found=None, **settings):
    """By default each passage is one fact, which the writer copies."""
    roles = {"relevance": "relevant", "writer": lambda r: r.passages[0].text if r.passages else ""}
    return Script(found or documents(*FACTS), build=build_long_graph, **roles | settings)


def facts_in(result):
    return [sentence["text"] for sentence in result["sentences"]]


def test_each_sentence_cites_the_passage_that_it_was_written_from():
    result = long().run(QUESTION)
    assert (result["status"], result["answer"]) == ("supported", " ".join(FACTS))
    assert [[c["id"] for c in s["citations"]] for s in result["sentences"]] == [
        ["doc1"],
        ["doc2"],
        ["doc3"],
    ]


def test_async_gives_the_same_answer():
    assert asyncio.run(long().graph.ainvoke(QUESTION))["answer"] == " ".join(FACTS)


def scripted_tree(support, depth, width):
    """`support` gives the probability of the last of a sequence of facts."""

    def writer(request):
        return Draft(text=request.passages[0].text, final=len(request.earlier) + 1 == depth)

    def judge(request):
        p = support((*(segment.text for segment in request.earlier), request.draft))
        return {"full": p, "none": 1 - p}

    return long(writer=writer, support=judge, policy={"beam_width": width}).run(QUESTION)


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_beam_finds_what_exhaustive_search_finds(seed):
    def support(facts):
        return Random(f"{seed} {facts}").uniform(0.5, 1)

    paths = [(a, b, c) for a in FACTS for b in FACTS for c in FACTS if len({a, b, c}) == len(FACTS)]
    best = max(paths, key=lambda path: fmean(support(path[:n]) for n in (1, 2, 3)))
    assert tuple(facts_in(scripted_tree(support, depth=3, width=6))) == best


def test_the_beam_beats_greedy_when_the_best_start_leads_nowhere():
    a, b, c = FACTS
    table = {(a,): 0.9, (b,): 0.8, (a, b): 0.55, (b, c): 1.0}
    greedy, beam = (scripted_tree(lambda p: table.get(p, 0.5), 2, width) for width in (1, 2))
    assert (facts_in(greedy), facts_in(beam)) == ([a, b], [b, c])


@pytest.mark.parametrize(("later", "length"), [(1.0, 3), (0.6, 1)])
def test_neither_a_long_path_nor_a_short_one_wins_by_its_length(later, length):
    def writer(request):
        text = request.passages[0].text
        return Draft(text=text, final=text == FACTS[0])

    def support(request):
        p = later if request.earlier else 0.8
        return {"full": p, "none": 1 - p}

    result = long(writer=writer, support=support, policy={"beam_width": 6}).run(QUESTION)
    assert len(facts_in(result)) == length


def test_later_searches_are_for_the_question_and_the_last_sentence():
    script = long(lambda query: documents(*FACTS)[: 2 if "Apples" in query else 1])
    result = script.run(QUESTION, context={"filter": {"team": "shop"}})
    assert facts_in(result) == FACTS[:2]
    assert script.asked["retriever"] == [
        (f"What about the fruit? {last}".strip(), {"team": "shop"}) for last in ["", *FACTS[:2]]
    ]
    assert result["usage"]["retrievals"] == 3
    assert len(script.asked["relevance"]) == 2


def test_continuing_keeps_the_passage_and_searches_only_when_that_is_used_up():
    def writer(request):
        return [*FACTS[:2], None][len(request.earlier)]

    found = documents(" ".join(FACTS[:2]))
    script = long(found, gate=["retrieve", "continue"], writer=writer)
    result = script.run(QUESTION)
    assert facts_in(result) == FACTS[:2]
    assert [query for query, _ in script.asked["retriever"]][1:] == [
        f"What about the fruit? {FACTS[1]}"
    ]
    [said] = script.asked["gate"][1].earlier
    assert (said.text, said.support, said.passages[0].id) == (FACTS[0], "full", "doc1")


@pytest.mark.parametrize(
    ("free", "kept"), [("I hope this helps!", True), ("Apples cure colds.", False)]
)
def test_a_sentence_written_without_evidence_stays_only_if_it_claims_nothing(free, kept):
    def writer(request):
        return request.passages[0].text if request.passages else Draft(text=free, final=True)

    roles = {"gate": ["retrieve", "no"], "writer": writer, "support": FakeBackend()}
    result = long(documents(FACTS[0]), **roles).run(QUESTION)
    assert (result["status"], facts_in(result)) == ("supported", [FACTS[0], *[free] * kept])


@pytest.mark.parametrize(
    ("constraint", "status", "length"), [("hard", "supported", 2), ("soft", "partial", 3)]
)
def test_the_hard_constraint_drops_what_soft_weights_only_rank_lower(constraint, status, length):
    result = long(
        support=lambda request: "none" if "Pears" in request.draft else "full",
        policy={"constraint": constraint, "on_unsupported": "flag"},
    ).run(QUESTION)
    assert (result["status"], len(facts_in(result))) == (status, length)


def test_a_writer_that_starts_over_does_not_repeat_itself():
    def writer(request):
        again = ["Apples cost $1.", "Apples cost $1. Pears ship by rail.", "Pears ship  by rail."]
        return again[len(request.earlier)]

    assert facts_in(long(writer=writer, support="full").run(QUESTION)) == FACTS[:2]


COVER = "{} cover is provided to all full-time staff through Acme from their first day."
PARALLEL = [
    [COVER.format(kind) for kind in ("Medical", "Dental", "Vision")],
    [f"The app can export monthly sales reports as {kind} files." for kind in ("csv", "pdf")],
]


@pytest.mark.parametrize("writer", [lambda r: r.passages[0].text, FakeBackend()])
@pytest.mark.parametrize("facts", PARALLEL)
def test_parallel_sentences_are_no_repeats(facts, writer):
    assert facts_in(long(documents(*facts), writer=writer).run(QUESTION)) == facts


def test_a_rewording_is_a_repeat_only_if_the_writer_says_so():
    found = documents("Pears ship by rail.", "By rail, pears ship.")
    assert len(facts_in(long(found).run(QUESTION))) == 2
    assert len(facts_in(long(found, writer=FakeBackend()).run(QUESTION))) == 1


def test_utility_is_asked_only_of_whole_paths_and_decides_between_them():
    script = long(utility=lambda request: 4 if request.draft == " ".join(FACTS) else 5)
    result = script.run(QUESTION)
    assert [len(request.passages) for request in script.asked["utility"]] == [3, 3]
    assert result["answer"] != " ".join(FACTS)


STEPS = ["1. Open the lid.", "2. Unplug the kettle.", "3. Open the lid."]


def test_steps_come_in_order_however_their_passages_rank():
    assert long(documents(*STEPS[::-1])).run(QUESTION)["answer"] == "\n".join(STEPS)


@pytest.mark.parametrize(
    "settings",
    [
        {"policy": {"max_sentences": 2}},
        {"policy": {"max_words": 9}},
        {"support": lambda request: "Unplug" not in request.draft},
    ],
)
def test_a_procedure_that_lacks_a_step_is_not_given(settings):
    assert long(documents(*STEPS), **settings).run(QUESTION)["status"] == "abstained"


def test_a_procedure_written_whole_may_pass_the_limit_on_sentences():
    whole = "\n".join(STEPS)
    result = long(documents(whole), policy={"max_sentences": 2}).run(QUESTION)
    assert (result["answer"], result["incomplete"]) == (f"{whole}\n\n{Policy().incomplete}", True)


def test_an_answer_may_open_with_a_signpost():
    script = long(
        writer=lambda r: ["Here is how it works.", FACTS[0], None][len(r.earlier)],
        support=lambda r: r.draft in r.passages[0].text or Verdict(no_claim="Here" in r.draft),
    )
    assert script.run(QUESTION)["answer"] == f"Here is how it works. {FACTS[0]}"


def test_a_supported_path_outlives_a_longer_one_that_is_only_partly_supported():
    script = long(support=lambda request: "partial" if request.earlier else "full")
    assert facts_in(script.run(QUESTION)) == FACTS[:1]


def test_when_calls_run_out_what_was_written_is_still_given():
    result = long(policy={"max_calls": 14}).run(QUESTION)
    assert (result["status"], len(facts_in(result))) == ("supported", 1)


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000),
    policy=st.fixed_dictionaries(
        {
            "beam_width": st.integers(1, 3),
            "max_sentences": st.integers(1, 4),
            "max_words": st.integers(1, 20),
            "max_calls": st.none() | st.integers(0, 50),
            "top_k": st.integers(1, 3),
            "constraint": st.sampled_from(["hard", "soft"]),
            "on_unsupported": st.sampled_from(["redraft", "remove", "flag", "abstain"]),
        }
    ),
)
def test_the_budgets_hold_whatever_the_roles_say(seed, policy):
    def any_of(*answers):
        return lambda request: Random(f"{seed} {request}").choice(answers)

    def writer(request):
        new = f"Crate {''.join(Random(f'{seed} {request}').choices('bcdfg', k=5))} is ripe."
        return any_of(new, new, new, FACTS[0], None)(request) if request.one_sentence else None

    script = long(
        lambda query: documents(*(f"A {n} on {query}" for n in ("note", "memo", "word"))),
        gate=any_of("retrieve", "retrieve", "continue", "no"),
        relevance=any_of("relevant", "partial", "irrelevant"),
        writer=writer,
        support=any_of("full", "full", "full", "partial", "none"),
        utility=any_of(5, 5, 1),
        policy=policy,
    )
    result = script.run(QUESTION)
    calls = sum(len(asked) for role, asked in script.asked.items() if role != "retriever")
    assert calls == result["usage"]["calls"]
    assert policy["max_calls"] is None or calls <= policy["max_calls"]
    facts = [fact for fact in facts_in(result) if fact != Policy().incomplete]
    assert len(facts) <= policy["max_sentences"]
    assert len(" ".join(facts).split()) <= policy["max_words"]
    for entry in result["trace"]:
        assert sum(p["step"] != "end" for p in entry.get("beam", [])) <= policy["beam_width"]


@pytest.mark.parametrize("limit", [14, 20, 25])
def test_a_callers_recursion_limit_shortens_the_answer_and_raises_nothing(limit):
    endless = long(writer=lambda r: f"Crate {len(r.earlier)} is ripe.", support="full")
    result = endless.run(QUESTION, {"recursion_limit": limit})
    assert 1 <= len(facts_in(result)) < 6
    assert [entry["node"] for entry in result["trace"] if "cut_short" in entry] == ["prune"]


def test_a_recursion_limit_is_not_blamed_for_an_answer_that_had_ended():
    result = long(policy={"max_sentences": 1}).run(QUESTION, {"recursion_limit": 16})
    assert not any("cut_short" in entry for entry in result["trace"])


def test_a_notebook_sees_the_beam_grow_in_plain_json():
    states = list(long().graph.stream(QUESTION, stream_mode="values"))
    beams = [state["beam"] for state in states if state.get("route") == "gate_segment"]
    assert [path["text"] for path in beams[0]] == FACTS[:2]
    assert beams[-1][0]["text"] == " ".join(FACTS)
    assert json.loads(json.dumps(beams)) == beams


def test_a_second_question_in_a_thread_starts_a_new_beam():
    script = long(
        lambda query: documents(FACTS[0] if "fruit" in query else FACTS[1]),
        options={"checkpointer": InMemorySaver()},
    )
    thread = {"configurable": {"thread_id": "1"}}
    script.run(QUESTION, thread)
    assert script.run({"question": "And shipping?"}, thread)["answer"] == FACTS[1]


def test_when_no_sentence_can_be_written_it_searches_again_and_then_abstains():
    result = long(writer=None).run(QUESTION)
    assert (result["status"], path_of(result).count("retrieve")) == ("abstained", 2)


def test_small_talk_gets_a_direct_reply():
    assert long(gate="no", writer="Hello!").run({"question": "Hi"})["status"] == "direct"
