"""What users stored with each release keeps opening whole."""

import json
import shutil
from collections import Counter
from pathlib import Path
from uuid import uuid4

import chromadb
import psycopg
import pytest
from langgraph.cache.sqlite import SqliteCache
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from selfrag_graph import Answer, Corpus, Passage, Policy, build_graph, calibrate, evaluate
from selfrag_graph.backends import backend_from
from selfrag_graph.backends.local.trained import Trained
from selfrag_graph.evaluation import Report
from selfrag_graph.evaluation.marks import LabelsFile
from selfrag_graph.training.examples import Example
from tests.read_only import files_in, public_folder, reader_of
from tests.release import program
from tests.release.program import (
    JUDGES,
    LABELLED,
    QUESTION,
    REFUNDS,
    REVIEWS,
    Shop,
    TwoCalls,
    thread,
)


def written_by(*releases):
    return pytest.mark.parametrize("release", releases, indirect=True)


since_0_2 = written_by(*program.RELEASES[1:])
for_each_review = pytest.mark.parametrize(
    ("release", "name"),
    [(release, name) for release in program.RELEASES for name in program.reviews_of(release)],
    indirect=["release"],
)


@pytest.fixture(autouse=True, params=program.RELEASES)
def release(request, tmp_path, monkeypatch):
    """Each test runs among copies of a release's files."""
    shutil.copytree(program.FIXTURES / request.param, tmp_path, dirs_exist_ok=True)
    shutil.unpack_archive(tmp_path / "files.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    return request.param


@pytest.fixture
def in_postgres(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {(name := f'released_{uuid4().hex}')}")
    url = f"{postgres_url.rpartition('/')[0]}/{name}"
    with psycopg.connect(url) as database:
        database.execute(Path("postgres.sql").read_text("utf-8"))
    return f"{url}#handbook"


@pytest.fixture
def saver(tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.sqlite")) as saver:
        yield saver


def stored(name):
    return json.loads(Path(name).read_text("utf-8"))


def trimmed(now, then):
    """`now` without the keys that `then` lacks, at any depth: fields may be added."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: trimmed(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(trimmed, now, then))
    return now


def assert_whole(now, then):
    assert trimmed(now, then) == then


def calls_in(result):
    return Counter({role: cost["calls"] for role, cost in result["usage"]["by_role"].items()})


def test_a_store_lists_its_documents():
    corpus = Corpus("store", embedder=program.HashedWords())
    assert_whole(corpus.documents(), stored("store.json")["documents"])
    assert [each["id"] for each in corpus.documents(filter={"year": {"$lt": 2025}})] == ["cafe"]


def test_a_store_is_searched_with_a_filter():
    corpus = Corpus("store", embedder=program.HashedWords())
    [hit] = corpus.search("express shipping", k=1, filter={"team": "shop"})
    released = stored("store.json")["hit"]
    del released["metadata"]["selfrag_chunk"]["score"]  # the ranking may improve
    assert_whole(hit.model_dump(), released)
    assert [hit.id for hit in corpus.search("shipping", filter={"team": "staff"})] == ["cafe"]


def test_a_read_only_store_is_searched_and_not_migrated():
    with public_folder() as public:
        before = files_in(folder := shutil.copytree("store", public / "store"))
        with reader_of(folder, program.HashedWords()) as call:
            assert_whole(call("documents"), stored("store.json")["documents"])
            [hit] = call("search", "express shipping", k=1, filter={"team": "shop"})
        assert hit.page_content == stored("store.json")["hit"]["page_content"]
        assert files_in(folder) == before


def test_syncing_a_store_again_embeds_only_what_now_reads_differently(release):
    """The folder isn't where it was when it was indexed, so the store must also follow a move."""
    corpus = Corpus("store", embedder=(embedder := program.HashedWords()))
    assert corpus.add(program.NOTE).unchanged == 1
    corpus.add("handbook", metadata=program.SHOP)
    assert len(embedder.embedded) == (release == "0.1.0")  # which embedded a link's address
    assert all("Open your order on the orders page." in text for text in embedder.embedded)
    assert_whole(corpus.documents(), stored("store.json")["documents"])


@pytest.mark.server
def test_a_store_on_a_chroma_server_is_listed_searched_and_changed(chroma_url, release):
    client, released = chromadb.HttpClient(chroma_url), stored("chroma.json")
    for name, held in released["collections"].items():
        records = held.pop("records")
        client.create_collection(name, embedding_function=None, **held).add(**records)
    corpus = Corpus(f"{chroma_url}#v{release.replace('.', '')}", embedder=program.HashedWords())
    assert_whole(corpus.documents(), released["documents"])
    [hit] = corpus.search("opening hours", filter={"team": "staff"})
    assert hit.page_content == program.NOTE.page_content
    assert corpus.add(program.NOTE).unchanged == 1
    corpus.remove("cafe")
    assert [hit.id for hit in corpus.search("refunds at the café")] == ["refunds"]


@since_0_2
@pytest.mark.server
def test_a_store_in_postgres_is_listed_and_searched(in_postgres):
    corpus, released = Corpus(in_postgres, embedder=program.HashedWords()), stored("postgres.json")
    assert_whole(corpus.documents(), released["documents"])
    [hit] = corpus.search("express shipping", k=1, filter={"team": "shop"})
    del released["hit"]["metadata"]["selfrag_chunk"]["score"]
    assert_whole(hit.model_dump(), released["hit"])
    assert [hit.id for hit in corpus.search("shipping", filter={"team": "staff"})] == ["cafe"]


@since_0_2
@pytest.mark.server
def test_a_store_in_postgres_is_synced_and_changed(in_postgres):
    corpus = Corpus(in_postgres, embedder=(embedder := program.HashedWords()))
    assert corpus.add(program.NOTE).unchanged == 1
    corpus.add("handbook", metadata=program.SHOP)
    assert embedder.embedded == []
    assert_whole(corpus.documents(), stored("postgres.json")["documents"])
    Path("handbook/staff.md").write_text("Staff park behind the workshop.")
    corpus.add("handbook", metadata=program.SHOP)
    assert corpus.search("park behind the workshop", k=1)[0].id == "staff.md"
    assert len(corpus.documents()) == len(stored("postgres.json")["documents"])


@pytest.mark.models
@pytest.mark.parametrize("embedder", [None, "local"])
def test_a_store_of_the_default_embedder_is_searched_by_meaning(embedder):
    corpus = Corpus("default_store", embedder=embedder)
    assert corpus.search("morning coffee", k=1)[0].id == "cafe"
    assert corpus.search("postage fees", k=1)[0].id == "shipping.md"


def paused(name, saver):
    _, *scene = REVIEWS[name]
    shop = Shop(*scene, policy=Policy(review="always"), checkpointer=saver)
    review = stored("reviews.json")[name]
    return shop, review["shown"], Counter(review["calls"])


@for_each_review
def test_approving_a_paused_review_gives_the_answer_that_was_shown(name, saver):
    shop, shown, calls = paused(name, saver)
    result = shop.graph.invoke(Command(resume="approve"), thread(name))
    assert_whole(result, shown)
    assert Answer.model_validate(result).review.proposed == shown["answer"]
    assert not shop.calls
    assert (result["usage"]["calls"], calls_in(result)) == (calls.total(), calls)


@for_each_review
def test_correcting_a_paused_review_checks_the_new_answer(name, saver):
    shop, shown, calls = paused(name, saver)
    correction = f"{shop.texts[0]} The fee is $99."
    decision = Command(resume={"decision": "correct", "answer": correction})
    result = shop.graph.invoke(decision, thread(name))
    answer = Answer.model_validate(result)
    assert (answer.status, answer.answer) == ("partial", correction)
    assert [sentence.support for sentence in answer.sentences] == ["full", "none"]
    assert (answer.citations[0].id, answer.citations[0].quote) == ("doc1", shop.texts[0])
    assert answer.review.proposed == shown["answer"]
    calls += shop.calls
    assert (answer.usage.calls, calls_in(result)) == (calls.total(), calls)


@since_0_2
def test_approving_a_review_of_two_calls_gives_the_answer_that_was_shown(saver):
    chat = TwoCalls(policy=Policy(review="always"), checkpointer=saver)
    result = chat.graph.invoke(Command(resume="approve"), thread("two_calls"))
    assert_whole(result, stored("shown.json")["two_calls"])
    assert (result["status"], result["answer"]) == ("supported", REFUNDS)
    assert (chat.calls, result["usage"]["calls"]) == ([], 2)


@since_0_2
def test_rejecting_a_review_of_two_calls_withholds_the_answer(saver):
    chat = TwoCalls(policy=Policy(review="always"), checkpointer=saver)
    result = chat.graph.invoke(Command(resume="reject"), thread("two_calls"))
    assert (result["status"], chat.calls) == ("abstained", [])
    assert REFUNDS not in result["answer"]


@since_0_2
def test_a_review_paused_in_a_parent_graph_gives_the_answer_that_was_shown(saver):
    chat = TwoCalls(policy=Policy(review="always"))
    state = program.parent_of(chat.graph, saver).invoke(Command(resume="approve"), thread("parent"))
    _, reply = state["messages"]
    assert reply.text.startswith(stored("shown.json")["parent"]["answer"])
    assert (reply.response_metadata["selfrag"]["status"], chat.calls) == ("supported", [])


@since_0_2
@pytest.mark.parametrize("name", ["half_answer", "long"])
def test_approving_a_half_or_long_answer_gives_what_was_shown(name, saver):
    graph = program.fake_graph(name, policy=Policy(review="always"), checkpointer=saver)
    assert_whole(graph.invoke(Command(resume="approve"), thread(name)), stored("shown.json")[name])


def test_a_finished_thread_takes_a_next_question(saver):
    shop = Shop(checkpointer=saver)
    result = shop.graph.invoke({"question": "Is that by card?"}, thread("finished"))
    history = [message.content for message in shop.requests["gate"].history]
    assert history == [QUESTION["question"], REFUNDS]
    assert (result["status"], result["review"]) == ("supported", None)
    assert calls_in(result) == shop.calls


def test_a_finished_thread_keeps_the_passages_that_it_cited(saver):
    memory = Shop(checkpointer=saver).graph.get_state(thread("finished")).values["memory"]
    assert [REFUNDS in Passage(**passage).text for passage in memory["passages"]] == [True]


def assert_covers(file, build):
    policy = Policy.load(file)
    assert_whole(policy.model_dump(), stored(file))
    result = build(policy).invoke(QUESTION)
    assert result["status"] == "supported"
    assert [entry["uncertified"] for entry in result["trace"] if "uncertified" in entry] == []


def test_a_certified_policy_still_covers_its_graph():
    assert_covers("policy.json", lambda policy: Shop(policy=policy).graph)


@since_0_2
def test_a_chat_models_certified_policy_opens_and_names_the_prompts_that_have_changed():
    policy = Policy.load("chat_policy.json")
    assert_whole(policy.model_dump(), stored("chat_policy.json"))
    result = TwoCalls(policy=policy).graph.invoke(QUESTION)
    changed = {each.split()[0] for each in result["trace"][0]["uncertified"].split("; ")}
    assert changed == {"writer_model", "support_model", "joint_draft", "joint_check"}
    assert result["status"] == "supported"


@since_0_2
@pytest.mark.models
def test_the_local_models_certified_policy_opens_and_names_the_models_that_have_changed():
    policy = Policy.load("local_policy.json")
    assert_whole(policy.model_dump(), stored("local_policy.json"))
    result = build_graph(program.refunds, policy=policy).invoke(QUESTION)
    changed = {each.split()[0] for each in result["trace"][0]["uncertified"].split("; ")}
    assert changed == {f"{role}_model" for role in [*JUDGES, "writer", "rewriter"]}


@since_0_2
def test_marks_open_whole_and_take_another():
    rows = [json.loads(line) for line in Path("marks.jsonl").read_text("utf-8").splitlines()]
    *marked, last = (labels := LabelsFile("marks.jsonl")).marks()
    assert [mark.right for mark in [*marked, last]] == [True] * 24 + [None]
    assert_whole(last.model_dump(mode="json"), rows[24])
    labels.mark(last.id, right=False)
    assert LabelsFile("marks.jsonl").marks()[-1].right is False


@since_0_2
def test_marks_certify_the_same_policy():
    policy = calibrate((shop := Shop()).graph, "marks.jsonl", max_error=0.2)
    assert_whole(policy.model_dump(), stored("marks_policy.json"))
    assert not shop.calls


def test_a_certified_policy_still_notices_another_model():
    shop = Shop(policy=Policy.load("policy.json"), utility=lambda request: 5)
    assert any("uncertified" in entry for entry in shop.graph.invoke(QUESTION)["trace"])


def test_a_result_opens_and_is_shown():
    answer = Answer.model_validate(stored("result.json"))
    assert_whole(answer.model_dump(mode="json"), stored("result.json"))
    assert answer.marked() == f"{REFUNDS} [1]"
    assert REFUNDS in answer.markdown()
    assert REFUNDS in answer.html()
    assert_whole(answer.label(), stored("labels.jsonl"))


def test_a_report_opens_and_is_shown():
    report = Report.model_validate(stored("report.json"))
    assert_whole(report.model_dump(mode="json"), stored("report.json"))
    assert report.table()[0] == ["", "Self-RAG"]
    assert all(row["question"] in report.html() for row in LABELLED[1:])


def test_an_evaluation_takes_every_answer_from_its_results_file():
    shop = Shop()
    report = evaluate(shop.graph, LABELLED, results="results.jsonl")
    assert not shop.calls
    assert_whole(report.model_dump(mode="json"), stored("report.json"))


def test_a_labels_row_is_a_question_to_evaluate():
    assert evaluate(Shop().graph, "labels.jsonl").graphs["selfrag"].right.count == 1


@written_by("0.1.0")  # the later row is the same
@pytest.mark.models
def test_a_labels_row_is_an_example_to_train_on(selfrag):
    status, summary, _ = selfrag(
        "train", "critic", "labels.jsonl", "examples.jsonl", "--light", "--out", "again"
    )
    assert status == 0
    assert json.loads(summary)["held_out"]["utility"]["examples"] == 10 + 1


def verdicts_in(result, role):
    entries = [entry for entry in result["trace"] if entry.get("role") == role]
    judged = [each for e in entries for each in e.get("passages") or e.get("checks") or [e]]
    return [each["verdict"] for each in judged]


def assert_cached(result, role):
    assert {verdict.get("cached") for verdict in verdicts_in(result, role)} == {True}, role
    assert calls_in(result)[role] == 0


@pytest.mark.parametrize("role", ["gate", "relevance", "utility"])
def test_a_chat_judge_whose_prompt_is_the_same_finds_its_verdicts_in_the_cache(role):
    """Support is left out: a verdict rightly goes when the prompt that gave it changes."""
    result = program.ask_chat_judges(SqliteCache(path="chat_cache.sqlite"))
    assert result["status"] == "supported"
    assert_cached(result, role)


@since_0_2
def test_the_cache_of_two_calls_opens_and_gives_no_verdict_of_an_older_prompt():
    chat = TwoCalls(cache=SqliteCache(path="two_calls_cache.sqlite"))
    assert [chat.graph.invoke(QUESTION)["status"] for _ in range(2)] == ["supported"] * 2
    assert chat.calls == ["draft", "check", "draft"]


@pytest.mark.models
def test_the_local_judges_open_their_cache_and_reuse_no_verdict_of_older_weights():
    result = program.ask_local_critics(SqliteCache(path="critics_cache.sqlite"))
    assert result["status"] == "supported"
    for role in JUDGES:
        with pytest.raises(AssertionError):
            assert_cached(result, role)


@pytest.mark.models
def test_light_critics_still_give_their_examples_their_labels(caplog):
    critics = backend_from("critics:light")
    for line in Path("examples.jsonl").read_text("utf-8").splitlines():
        example = Example.model_validate_json(line)
        verdict = critics.judge(example.role).invoke(example.request)
        assert max(verdict.probabilities, key=verdict.p) == example.label
    assert caplog.text.count("training it again") == 1


@pytest.mark.models
def test_light_critics_keep_all_their_weights():
    assert Trained("light").judges == stored("light/critics.json")["judges"]
