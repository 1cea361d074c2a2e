"""What users stored with the release keeps opening whole."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
from langgraph.cache.sqlite import SqliteCache
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from selfrag_graph import Answer, Corpus, Policy, evaluate
from selfrag_graph.evaluation import Report
from tests.read_only import files_in, public_folder, reader_of
from tests.release import program
from tests.release.program import JUDGES, LABELLED, QUESTION, REFUNDS, REVIEWS, Shop, thread


@pytest.fixture(autouse=True)
def among_copies_of_the_fixtures(tmp_path, monkeypatch):
    shutil.copytree(program.FIXTURES, tmp_path, dirs_exist_ok=True)
    shutil.unpack_archive(tmp_path / "files.zip", tmp_path)
    monkeypatch.chdir(tmp_path)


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


def test_syncing_a_store_again_embeds_only_what_now_reads_differently():
    """The folder isn't where it was when it was indexed, so the store must also follow a move."""
    corpus = Corpus("store", embedder=(embedder := program.HashedWords()))
    assert corpus.add(program.NOTE).unchanged == 1
    corpus.add("handbook", metadata=program.SHOP)
    [without_its_link] = embedder.embedded
    assert "Open your order on the orders page." in without_its_link
    assert_whole(corpus.documents(), stored("store.json")["documents"])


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


@pytest.mark.parametrize("name", REVIEWS)
def test_approving_a_paused_review_gives_the_answer_that_was_shown(name, saver):
    shop, shown, calls = paused(name, saver)
    result = shop.graph.invoke(Command(resume="approve"), thread(name))
    assert_whole(result, shown)
    assert Answer.model_validate(result).review.proposed == shown["answer"]
    assert not shop.calls
    assert (result["usage"]["calls"], calls_in(result)) == (calls.total(), calls)


@pytest.mark.parametrize("name", REVIEWS)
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


def test_a_finished_thread_takes_a_next_question(saver):
    shop = Shop(checkpointer=saver)
    result = shop.graph.invoke({"question": "Is that by card?"}, thread("finished"))
    history = [message.content for message in shop.requests["gate"].history]
    assert history == [QUESTION["question"], REFUNDS]
    assert (result["status"], result["review"]) == ("supported", None)
    assert calls_in(result) == shop.calls


def test_a_finished_thread_keeps_the_passages_that_it_cited(saver):
    shop = Shop([], gate=lambda request: "continue", checkpointer=saver)
    result = shop.graph.invoke({"question": "Can you explain that?"}, thread("finished"))
    assert (result["answer"], result["usage"]["retrievals"]) == (REFUNDS, 0)


def test_a_certified_policy_still_covers_its_graph():
    policy = Policy.load("policy.json")
    assert_whole(policy.model_dump(), stored("policy.json"))
    result = Shop(policy=policy).graph.invoke(QUESTION)
    assert result["status"] == "supported"
    assert not any("uncertified" in entry for entry in result["trace"])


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


@pytest.mark.models
def test_the_local_judges_open_their_cache_and_reuse_no_verdict_of_older_weights():
    result = program.ask_local_critics(SqliteCache(path="critics_cache.sqlite"))
    assert result["status"] == "supported"
    for role in JUDGES:
        with pytest.raises(AssertionError):
            assert_cached(result, role)


@pytest.mark.models
def test_light_critics_give_the_same_probabilities():
    now = program.light_probabilities("light")
    for role, released in stored("light.json").items():
        assert now[role] == [pytest.approx(each, abs=0.005) for each in released], role
