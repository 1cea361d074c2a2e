"""What a chat model is shown: whole sections, several searches, and what it can't see."""

import re
from datetime import date

import pytest
from langchain_core.documents import Document
from langgraph.cache.memory import InMemoryCache

from selfrag_graph import Corpus, Policy, build_graph, calibrate
from selfrag_graph.retrievers.search import in_chunks
from selfrag_graph.testing import FakeBackend
from tests.backends.test_joint import ANSWER, calls, shown
from tests.fakes import QUESTION, REFUNDS, SHIPPING, WordEmbeddings, documents

WHY = "This affects every plugin that was written for the first version, so update yours. " * 2
CHANGES = [f"The option opt_{n} was removed." for n in range(22)]
CHANGELOG = "# Changelog\n\n## Breaking changes in 2.0\n\n" + "\n".join(
    f"- {c} {WHY}" for c in CHANGES
)
TICKETS = "id,status,subject\n" + "".join(f"T-{n},open,Printer {n} jams\n" for n in range(400))


def corpus_of(tmp_path, **files):
    for name, text in files.items():
        (tmp_path / name.replace("_", ".")).write_text(text)
    corpus = Corpus(embedder=WordEmbeddings())
    corpus.add(tmp_path, metadata={"team": "shop"})
    return corpus


def prompt_of(body):
    return body["messages"][-1]["content"]


def passing(body):
    """Each sentence is backed by its own first words."""
    said = re.findall(r'<sentence number="(\d+)">\n(.*)', prompt_of(body))
    return "".join(f'{n}: yes 95 "{text}"\n' for n, text in said) + "USEFUL: 90"


def listing(more):
    """Lists the changes in view, or says `more` if the section goes on."""

    def reply(body):
        seen = prompt_of(body)
        number = re.findall(r'<passage number="(\d+)">\n.*Breaking', seen)[0]
        items = "".join(f"- {c} [passage {number}]\n" for c in CHANGES if c in seen)
        is_part = "only part of its section" in seen
        return (more.format(items=items, n=number) if is_part else items) + f"\nRELEVANT: {number}"

    return reply


@pytest.mark.parametrize(
    "more", ["NO_ANSWER\nREAD: {n}", "NO_ANSWER\nREAD ALL: {n}", "{items}MAYBE_MORE"]
)
def test_a_list_over_several_chunks_is_read_and_given_whole(provider, tmp_path, more):
    provider.script |= {"joint_draft": listing(more), "joint_check": passing}
    corpus = corpus_of(tmp_path, changelog_md=CHANGELOG)
    graph = build_graph(corpus.as_retriever(), provider.model(), policy=Policy(top_k=1))
    result = graph.invoke({"question": "What are all the breaking changes in 2.0?"})
    assert [sentence["text"] for sentence in result["sentences"]] == CHANGES
    assert (result["status"], result["incomplete"]) == ("supported", False)
    text = corpus.get("changelog.md").page_content
    cited = [c for sentence in result["sentences"] for c in sentence["citations"]]
    assert [text[c["start"] : c["end"]] for c in cited] == CHANGES


@pytest.mark.parametrize("policy", [{"max_steps": 0}, {"max_calls": 2}])
def test_a_list_that_cannot_be_read_on_says_that_it_is_partial(provider, tmp_path, policy):
    provider.script |= {"joint_draft": listing("{items}")}
    provider.script["joint_check"] = lambda body: f"{passing(body)}\nMAYBE_MORE"
    retriever = corpus_of(tmp_path, changelog_md=CHANGELOG).as_retriever()
    graph = build_graph(retriever, provider.model(), policy=Policy(top_k=1, **policy))
    result = graph.invoke({"question": "What are all the breaking changes in 2.0?"})
    assert (result["incomplete"], result["answer"].endswith(Policy().incomplete)) == (True, True)


def test_reading_keeps_to_the_filter_as_it_is_then(provider, tmp_path):
    corpus = corpus_of(tmp_path, changelog_md=CHANGELOG)

    def hide_it_and_read(body):
        corpus.add(tmp_path, metadata={"team": "board"})
        return "NO_ANSWER\nREAD ALL: 1\nRELEVANT: 1"

    provider.script["joint_draft"] = hide_it_and_read
    graph = build_graph(corpus.as_retriever(), provider.model(), policy=Policy(top_k=1))
    result = graph.invoke({"question": "Breaking changes?"}, context={"filter": {"team": "shop"}})
    assert (len(result["passages"]), result["passages"][0]["continues"]) == (1, True)


def test_a_writer_is_offered_reading_only_over_a_corpus(provider):
    build_graph(lambda query, filter: [REFUNDS], provider.model()).invoke(QUESTION)
    assert "READ" not in str(provider.asked("joint_draft"))


@pytest.mark.parametrize("error", ["ECONNRESET: socket hang up", "Error 1603 during setup"])
def test_an_errors_entry_comes_with_the_fix_in_its_next_chunk(provider, tmp_path, error):
    entry = f"# Help\n\n## {error}\n\nYou see `{error}`. {WHY * 5}\n\n{WHY}Restart the proxy."
    retriever = corpus_of(tmp_path, help_md=entry).as_retriever()
    build_graph(retriever, provider.model(), policy=Policy(top_k=1)).invoke({"question": error})
    assert "Restart the proxy." in shown(provider, "joint_draft")


FACTS = {
    "Where was Ada born": "Ada was born in Elmton.",
    "county of Elmton": "Elmton lies in Ash County.",
    "seat of Ash County": "The seat of Ash County is Birchby.",
}


def atlas(query, filter):
    return [Document(text, id=text[:7]) for asked, text in FACTS.items() if asked in query]


def test_each_step_is_searched_for_and_the_answer_cites_them_all(provider):
    provider.script["joint_draft"] = [
        "NO_ANSWER\nFOUND: born in Elmton\nSEARCH: county of Elmton\nRELEVANT: 1",
        "NO_ANSWER\nFOUND: it is in Ash County\nSEARCH: seat of Ash County\nRELEVANT: 1, 2",
        "It is Birchby [passage 1][passage 2][passage 3].\nRELEVANT: 1, 2, 3",
    ]
    provider.script["joint_check"] = '1: yes 95 "in Elmton" "lies in" "is Birchby"\nUSEFUL: 95'
    asked = "Where was Ada born, and so which town is her county's seat?"
    result = build_graph(atlas, provider.model()).invoke({"question": asked})
    assert {c["quote"] for c in result["sentences"][0]["citations"]} == {*FACTS.values()}
    assert calls(provider) == [*["joint_draft"] * 3, "joint_check"]
    last = shown(provider, "joint_draft")
    assert ("Searched for: county of Elmton" in last, "Found: it is in Ash" in last) == (True, True)


def test_both_sides_of_a_comparison_are_searched_for_in_one_round(provider):
    limits = {"plan A": "Plan A allows 5 seats.", "plan B": "Plan B allows 9 seats."}
    provider.script["joint_draft"] = [
        "NO_ANSWER\nSEARCH: plan A\nSEARCH: plan B\nRELEVANT: none",
        "A has 5 and B has 9 [passage 1][passage 2].\nRELEVANT: 1, 2",
    ]
    provider.script["joint_check"] = '1: yes 95 "5 seats" "9 seats"\nUSEFUL: 95'
    graph = build_graph(lambda query, filter: [limits.get(query, SHIPPING)], provider.model())
    result = graph.invoke({"question": "Compare the plans' limits."})
    assert {c["quote"] for c in result["sentences"][0]["citations"]} == {*limits.values()}
    assert (result["usage"]["calls"], result["usage"]["retrievals"]) == (3, 3)


@pytest.mark.parametrize(
    ("relevant", "fresh", "policy", "rounds"),
    [
        ("1, 2, 3, 4, 5", True, {}, 5),
        ("1, 2, 3, 4, 5", True, {"max_steps": 2}, 3),
        ("1, 2, 3, 4, 5", True, {"max_calls": 2}, 2),
        ("1, 2, 3, 4, 5", True, {"max_rewrites": 0}, 1),
        ("1, 2, 3, 4, 5", False, {}, 1),
        ("none", True, {}, 2),
    ],
)
def test_the_search_goes_on_only_while_it_helps_and_the_policy_allows(
    provider, relevant, fresh, policy, rounds
):
    def reply(body):
        named = relevant.split(", ")[: prompt_of(body).count("<passage ")]
        return f"NO_ANSWER\nSEARCH: step {len(provider.requests)}\nRELEVANT: {', '.join(named)}"

    provider.script["joint_draft"] = reply
    graph = build_graph(
        lambda q, f: [q if fresh else REFUNDS], provider.model(), policy=Policy(**policy)
    )
    assert graph.invoke(QUESTION)["status"] == "abstained"
    assert calls(provider) == ["joint_draft"] * rounds


def test_an_answer_from_the_earlier_passages_alone_is_still_given(provider):
    provider.script["joint_draft"] = [
        "NO_ANSWER\nSEARCH: fees\nRELEVANT: 1",
        ANSWER.replace("2", "1"),
    ]
    graph = build_graph(lambda q, f: [SHIPPING if q == "fees" else REFUNDS], provider.model())
    assert graph.invoke(QUESTION)["answer"] == "Refunds take 5 days."


@pytest.mark.parametrize(
    ("calls", "roles"),
    [("auto", ("joint_draft", "joint_check")), ("separate", ("writer", "support"))],
)
def test_writer_and_checker_know_when_they_see_part_of_a_table(provider, tmp_path, calls, roles):
    retriever = corpus_of(tmp_path, tickets_csv=TICKETS).as_retriever()
    graph = build_graph(retriever, provider.model(), policy=Policy(calls=calls, top_k=1))
    graph.invoke({"question": "How many tickets are open?"})
    for role in roles:
        assert re.search(r"only \d+ of the table's 400 rows", prompt_of(provider.asked(role)[0]))


AUDITS = "Audits are on 2026-11-02 and 2027-03-01. It will take 5 days."


@pytest.mark.parametrize("today", [None, date(2027, 1, 2), "2031-05-06"])
def test_writer_and_checker_know_todays_date(provider, today):
    graph = build_graph(lambda query, filter: [AUDITS], provider.model())
    graph.invoke({"question": "When is the next audit?"}, context={"today": today})
    for role in ("joint_draft", "joint_check"):
        assert f"<today>{today or date.today()}</today>" in shown(provider, role)


@pytest.mark.parametrize(("text", "paid"), [(AUDITS, [2, 1, 2]), (REFUNDS, [2, 1, 1])])
def test_only_a_verdict_that_may_depend_on_the_date_is_asked_for_again(provider, text, paid):
    graph = build_graph(lambda query, filter: [text], provider.model(), cache=InMemoryCache())
    days = [date(2027, 1, day) for day in (2, 2, 3)]
    assert [graph.invoke(QUESTION, context={"today": d})["usage"]["calls"] for d in days] == paid


@pytest.mark.parametrize(
    ("asked", "sees_both"),
    [
        ("How long do refunds take under the latest policy?", True),
        ("List all refund times.", True),
        ("How long do refunds take?", False),
    ],
)
def test_the_check_of_the_latest_sees_the_other_passages_with_their_dates(
    provider, asked, sees_both
):
    copies = [
        Document("Refunds take 5 days.", metadata={"date": "2023-04-01"}),
        Document("Your money is back within 9 days.", metadata={"updated": "2026-02-01"}),
    ]
    build_graph(lambda query, filter: copies, provider.model()).invoke({"question": asked})
    assert all(day in shown(provider, "joint_draft") for day in ("2023-04-01", "2026-02-01"))
    checked = shown(provider, "joint_check")
    assert ("2023-04-01" in checked, "2026-02-01" in checked) == (True, sees_both)


@pytest.mark.parametrize("names", [("acme", "globex", "initech"), ("north", "south")])
def test_documents_that_share_a_text_are_all_named_and_cited(provider, tmp_path, names):
    clause = "# Agreement\n\nEither party may end it with 60 days' notice."
    retriever = corpus_of(tmp_path, **{f"{name}_md": clause for name in names}).as_retriever()
    provider.script["joint_draft"] = f"Those with {', '.join(names)} [passage 1].\nRELEVANT: 1"
    provider.script["joint_check"] = '1: yes 95 "60 days"\nUSEFUL: 90'
    result = build_graph(retriever, provider.model()).invoke(
        {"question": "Which have 60 days' notice?"}
    )
    files = {f"{name}.md" for name in names}
    for role in ("joint_draft", "joint_check"):
        assert shown(provider, role).count("60 days' notice.") == 1
        assert all(file in shown(provider, role) for file in files)
    assert {citation["id"] for citation in result["sentences"][0]["citations"]} == files


@pytest.mark.parametrize(
    ("calls", "roles"),
    [("auto", ("joint_draft", "joint_check")), ("separate", ("writer", "support"))],
)
def test_writer_and_checker_are_told_what_the_askers_own_values_may_do(provider, calls, roles):
    graph = build_graph(
        lambda q, f: documents(REFUNDS), provider.model(), policy=Policy(calls=calls)
    )
    graph.invoke({"question": "Give me a Dockerfile for Python 3.13 and app.main:app."})
    for role in roles:
        system, data = (message["content"] for message in provider.asked(role)[0]["messages"])
        assert ("own values may fill in an example" in system, "app.main:app" in data) == (
            True,
            True,
        )


@pytest.mark.models
@pytest.mark.parametrize("asked", ["How do I assemble the bike?", "How do I fit rack number 30?"])
@pytest.mark.parametrize("mark", ["{n}.", "1."])
def test_the_local_writer_reads_on_for_a_whole_procedure(tmp_path, mark, asked):
    parts = ["wheel", "saddle", "pedal", "bell", "lamp", "rack"] * 5
    steps = "\n".join(
        f"{mark.format(n=n)} Fit {part} number {n} to the frame with the long key, and tighten."
        for n, part in enumerate(parts, 1)
    )
    corpus = corpus_of(
        tmp_path, bike_md=f"# Bike\n\n## Assembly\n\nTo assemble the bike:\n\n{steps}"
    )
    result = build_graph(corpus.as_retriever()).invoke({"question": asked})
    assert (steps in result["answer"], result["incomplete"]) == (True, False)


def test_a_certificate_holds_from_day_to_day_and_not_under_other_search_settings(tmp_path):
    def graph(policy=None, **search):
        corpus = Corpus(tmp_path, embedder=WordEmbeddings(), **search)
        corpus.add(documents(*(f"Part p{n} takes {n} days." for n in range(90))))
        return build_graph(corpus.as_retriever(), FakeBackend(), policy=policy or Policy(top_k=1))

    labelled = [{"question": f"Part p{n} takes?", "answers": [f"{n} days"]} for n in range(90)]
    policy = calibrate(graph(), labelled, max_error=0.3)
    assert (
        "uncertified"
        not in graph(policy).invoke(QUESTION, context={"today": "2031-01-01"})["trace"][0]
    )
    proof = policy.certificate
    other = proof.setup | {"search": proof.setup["search"] | {"rerank": "another"}}
    older = {name: value for name, value in proof.setup.items() if name != "search"}
    for setup in (other, older):
        stale = policy.replace(certificate=proof.model_copy(update={"setup": setup}))
        assert "search was" in graph(stale).invoke(QUESTION)["trace"][0]["uncertified"]


def test_saying_the_same_after_reading_on_makes_no_list_whole(provider, tmp_path):
    provider.script["joint_draft"] = f"{CHANGES[0]} [passage 1]\nRELEVANT: 1"
    provider.script["joint_check"] = lambda body: f"{passing(body)}\nMAYBE_MORE"
    retriever = corpus_of(tmp_path, changelog_md=CHANGELOG).as_retriever()
    graph = build_graph(retriever, provider.model(), policy=Policy(top_k=1))
    assert graph.invoke({"question": "Breaking changes: opt_0?"})["incomplete"]
    assert "writer" not in calls(provider)


@pytest.mark.parametrize("word", ["READ", "SEARCH", "FOUND"])
def test_a_line_of_the_answer_that_looks_like_a_signal_stays(provider, word):
    draft = f"- ADMIN: manages users [passage 1]\n- {word}: views files [passage 1]\nRELEVANT: 1"
    provider.script |= {"joint_draft": draft, "joint_check": passing}
    roles = f"ADMIN manages users, and {word} views files."
    result = build_graph(lambda q, f: [roles], provider.model()).invoke({"question": "Roles?"})
    assert result["answer"].endswith(f"- {word}: views files")


@pytest.mark.parametrize(
    ("drafted", "checked"),
    [
        ("\nNO_ANSWER\nSEARCH: warranty", ""),
        ("", "\nMISSING: How long do refunds take, and what is the warranty?"),
        ("", "\nMISSING: Duration of guarantee coverage"),
    ],
)
def test_an_answer_that_a_model_says_is_not_all_is_incomplete(provider, drafted, checked):
    provider.script["joint_draft"] = f"Refunds take 5 days [passage 1].{drafted}\nRELEVANT: 1"
    provider.script["joint_check"] += checked
    graph = build_graph(lambda q, f: [REFUNDS], provider.model())
    result = graph.invoke({"question": "How long do refunds take, and what is the warranty?"})
    assert (result["answer"], result["incomplete"]) == ("Refunds take 5 days.", True)


def test_copies_that_later_searches_find_are_shown(provider):
    def search(query, filter):
        return [Document("Notice is 60 days.", id=f"{query[0].lower()}.md")]

    provider.script["joint_draft"] = [
        "NO_ANSWER\nSEARCH: b\nSEARCH: c\nRELEVANT: 1",
        "NO_ANSWER\nRELEVANT: 1",
    ]
    build_graph(search, provider.model()).invoke({"question": "Agreements with notice?"})
    assert "in each of: a.md, b.md, c.md" in shown(provider, "joint_draft")


def test_in_any_language_the_check_sees_a_helpful_passage_of_another_date(provider):
    provider.script["joint_draft"] = "Refunds take 5 days [passage 1].\nRELEVANT: 1, 2"
    texts = ["2023: Refunds take 5 days.", "2026: Refunds take 9 days."]
    build_graph(lambda q, f: texts, provider.model()).invoke({"question": "Was gilt heute?"})
    assert "9 days" in shown(provider, "joint_check")


@pytest.mark.parametrize(("rerank", "reranks"), [(None, False), (True, True)])
def test_the_local_writers_hits_are_single_chunks_reranked_only_when_asked(rerank, reranks):
    retriever = Corpus(rerank=rerank).as_retriever()
    plain = in_chunks(retriever).search_settings
    assert (plain["sections"], bool(plain["rerank"])) == (False, reranks)
    assert retriever.search_settings["sections"] and retriever.search_settings["rerank"]
