"""The server as a program sees it: `POST /ask`, the guards, and marks under load."""

import json
import re
import shlex
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx
import pytest
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda

from selfrag_graph import (
    Answer,
    Corpus,
    Draft,
    InputError,
    ModelError,
    build_graph,
    build_long_graph,
    build_plain_graph,
    calibrate,
)
from selfrag_graph.base.files import MB
from selfrag_graph.cli.parser import build_parser
from selfrag_graph.cli.serve import _calibrate_command
from selfrag_graph.evaluation.marks import LabelsFile
from selfrag_graph.testing import FakeBackend
from tests.fakes import WordEmbeddings

REFUNDS = {"question": "How long do refunds take?"}


@pytest.fixture
def http():
    with httpx.Client(timeout=120) as client:
        yield client


def test_ask_takes_the_graphs_input_and_keeps_answers_from_the_documents(serve, http, labels):
    url = f"{serve()}/ask"
    result = Answer.model_validate(http.post(url, json=REFUNDS).json())
    assert (result.status, result.citations[0].id) == ("supported", "refunds.md")
    said = [("user", "Hi"), ("assistant", "Hello!"), ("user", REFUNDS["question"])]
    chat = http.post(url, json={"messages": [{"role": r, "content": c} for r, c in said]})
    assert chat.json()["answer"] == result.answer
    own = http.post(url, json=REFUNDS | {"passages": ["How long refunds take is a secret."]})
    assert "secret" in own.json()["answer"]
    assert [len(mark.history) for mark in labels.marks()] == [0, 2]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"{", "not valid JSON"),
        (b"\xff", "not UTF-8"),
        (b"[]", "must be a JSON object"),
        (b"{}", 'neither "question"'),
        (b'{"question": " "}', "it is empty"),
        (b'{"question": "Why?", "history": 3}', "history"),
        (b'{"question": "Why?", "filter": null}', "can't set filter"),
        (b'{"question": "Why?", "policy": {"min_confidence": 0}}', "can't set policy"),
        (b'{"question": "Why?", "context": {"filter": {}}}', "can't set context"),
    ],
)
def test_bad_input_is_refused_with_its_cause(serve, http, body, message):
    url = serve()
    refused = http.post(f"{url}/ask", content=body)
    assert (refused.status_code, message in refused.json()["error"]) == (400, True)
    assert http.post(f"{url}/turn", content=body).json()["message"] == refused.json()["error"]


@pytest.mark.parametrize(("error", "status"), [(ModelError, 502), (RuntimeError, 500)])
def test_a_failure_is_an_error_and_is_not_kept(serve, http, labels, error, status):
    def fail(request):
        raise error("it is down")

    reply = http.post(f"{serve(writer=fail)}/ask", json=REFUNDS)
    assert (reply.status_code, "it is down" in reply.json()["error"]) == (status, True)
    assert labels.marks() == []


@pytest.mark.parametrize("kind", ["long", "plain", "own"])
def test_other_graphs_are_served_too(serve, http, shop, kind):
    cited = {"id": "a.md", "quote": "5 business days", "start": 0, "end": 15}
    sentence = {"text": "Soon.", "support": "full", "citations": [cited]}
    own = REFUNDS | {"status": "supported", "answer": "Soon.", "sentences": [sentence]}
    graphs = {
        "long": build_long_graph(shop, FakeBackend()),
        "plain": build_plain_graph(shop, FakeBackend()),
        "own": RunnableLambda(lambda input, **options: own),
    }
    url = serve(graph=graphs[kind])
    last = json.loads(http.post(f"{url}/turn", json=REFUNDS).text.splitlines()[-1])
    assert (last["type"], "5 business days" in last.get("html", "")) == ("reply", True)
    assert [http.get(url + tab).status_code for tab in ("/", "/mark", "/gaps")] == [200] * 3


def test_other_hosts_and_origins_and_large_requests_are_refused(serve, http, labels):
    url = serve()
    port = url.rpartition(":")[2]

    def status(path="/ask", **headers):
        return http.post(url + path, json=REFUNDS, headers=headers).status_code

    assert status(host=f"localhost:{port}", origin=f"http://localhost:{port}") == 200
    [kept] = labels.marks()
    assert http.get(f"{url}/mark", headers={"host": f"other.example:{port}"}).status_code == 400
    for path in ("/ask", "/turn", f"/mark/{kept.id}/right"):
        for origin in ("http://other.example", "http://127.0.0.1:1", "null"):
            assert status(path, origin=origin) == 403
    large = json.dumps(REFUNDS | {"padding": "x" * MB}).encode()
    for path in ("/ask", "/turn"):
        for content in (large, iter([large])):  # with a length, and without
            assert http.post(url + path, content=content).status_code == 413
    assert labels.marks() == [kept]
    assert "frame-ancestors 'none'" in http.get(url).headers["content-security-policy"]


def test_a_server_shows_nothing_that_was_found_under_another_filter(serve, http, labels):
    shop, hr = serve(filter={"team": "shop"}), serve(filter={"team": "hr"})
    for question in (REFUNDS, {"question": "Is there a student discount?"}):
        http.post(f"{shop}/ask", json=question)
    answer = f"/mark/{labels.marks()[0].id}"
    for path, words in [("/mark", "5 business"), (answer, "5 business"), ("/gaps", "student")]:
        assert [words in http.get(url + path).text for url in (shop, hr)] == [True, False]
    assert http.post(f"{hr}{answer}/right").status_code == 404
    assert http.post(f"{hr}/ask", json=REFUNDS).json()["reason"] == "no_passages"
    with pytest.raises(InputError, match="give --filter"):
        serve(policy={"require_filter": True})


def test_a_gap_closes_once_its_question_is_answered(serve, http):
    before, after = serve(lambda query, filter: []), serve()
    http.post(f"{before}/ask", json=REFUNDS | {"history": [{"role": "user", "content": "Hi"}]})
    assert "refunds" in http.get(f"{after}/gaps").text
    http.post(f"{after}/ask", json=REFUNDS)
    assert "No gaps" in http.get(f"{after}/gaps").text


def test_gaps_takes_in_new_files_and_asks_only_what_they_bear_on(serve, http, labels, tmp_path):
    (folder := tmp_path / "docs").mkdir()
    (folder / "refunds.md").write_text("Refunds take 5 days.")
    (corpus := Corpus(embedder=WordEmbeddings())).add(folder)
    url = serve(corpus.as_retriever(), policy={"top_k": 1}, sync=lambda: corpus.add(folder))
    for question in ("Where is the gym?", "Are refunds taxed, capped or pooled?"):
        http.post(f"{url}/ask", json={"question": question})

    def gaps():
        pages = (http.get(f"{url}/gaps").text for _ in range(100))
        return next(page for page in pages if "data-pending" not in page)

    (folder / "gym.md").write_text("The gym is upstairs.")
    assert "closed" not in http.get(f"{url}/gaps", headers={"Sec-Fetch-Site": "cross-site"}).text
    assert "1 closed" in gaps()
    assert [m.question for m in labels.marks() if m.origin == "gap"] == ["Where is the gym?"]
    folder.rename(tmp_path / "moved")
    assert all(words in gaps() for words in ("could not be tried again", "refunds taxed"))


def test_the_command_on_the_page_has_the_servers_options_but_no_password():
    places = ["--store", "http://me:secret@localhost:1", "--base-url", "http://me:secret@host/v1"]
    options = ["--instructions=-Be 'brief'; $HOME", '--filter={"a": 1}', "--multilingual"]
    command = _calibrate_command(build_parser().parse_args(["serve", *places, *options]))
    pasted = build_parser().parse_args(shlex.split(command)[4:])
    assert (pasted.instructions, pasted.filter) == ("-Be 'brief'; $HOME", '{"a": 1}')
    assert (pasted.multilingual, pasted.base_url) == (True, "http://host/v1")
    assert "secret" not in command


def test_the_page_says_when_a_skipped_answer_holds_back_later_marks(serve, http, labels):
    url = serve()
    for question in (REFUNDS, {"question": "Are gift cards refundable?"}):
        http.post(f"{url}/ask", json=question)
    first, second = labels.marks()
    page = http.post(f"{url}/mark/{second.id}/right", follow_redirects=True).text
    assert ("picked sample" in page, f"/mark/{first.id}/right" in page) == (True, True)


def test_a_certificate_for_other_settings_is_not_advertised(serve, http):
    counts = {"questions": 50, "answers": 40, "wrong": 0, "stated_labels": True}
    certificate = {"max_error": 0.1, "certainty": 0.95, "setup": {"top_k": 5}, **counts}
    certificate["covers"] = "model-written questions"
    for top_k, covered in [(5, True), (3, False)]:
        url = serve(lambda query, filter: [], policy={"certificate": certificate, "top_k": top_k})
        said = re.search("(?s)certified for at most 10%.*model-written", http.get(url).text)
        assert bool(said) == covered
        assert ("top_k was 5" in http.post(f"{url}/turn", json=REFUNDS).text) != covered


def test_a_mark_that_cannot_be_written_is_an_error(serve, http, labels):
    url = serve()
    http.post(f"{url}/ask", json=REFUNDS)
    [kept] = labels.marks()
    labels.path.unlink()
    reply = http.post(f"{url}/mark/{kept.id}/right")
    assert (reply.status_code, "nothing was saved" in reply.text) == (500, True)


def ask_and_mark(http, url, labels, number):
    """Return the question and its mark, once the server has confirmed both."""
    question, right = f"How long do refunds take, {number}?", number % 2 == 0
    http.post(f"{url}/ask", json={"question": question}).raise_for_status()
    [id] = [mark.id for mark in labels.marks() if mark.question == question]
    assert http.post(f"{url}/mark/{id}/{'right' if right else 'wrong'}").status_code == 303
    return question, right


def test_twenty_people_at_once_lose_no_mark(serve, http, labels):
    url = serve()
    with ThreadPoolExecutor(20) as people:
        given = dict(people.map(lambda n: ask_and_mark(http, url, labels, n), range(40)))
    assert {mark.question: mark.right for mark in LabelsFile(labels.path).marks()} == given
    assert re.search(r'id="marked">40<.*id="error-rate">50%<', http.get(f"{url}/mark").text, re.S)
    assert "more marks may not help" in http.get(f"{url}/mark").text


@pytest.mark.server
def test_a_server_killed_while_it_writes_keeps_every_confirmed_mark(command, http, labels):
    confirmed, numbers, enough = {}, count(), threading.Event()

    def keep_going():
        with suppress(httpx.TransportError):
            for number in numbers:
                confirmed.update([ask_and_mark(http, command.url, labels, number)])
                if len(confirmed) >= 10:
                    enough.set()

    with ThreadPoolExecutor(8) as people, command():
        work = [people.submit(keep_going) for _ in range(8)]
        assert enough.wait(120)
    for each in work:
        each.result()
    with labels.path.open("r+b") as file:  # a kill seldom lands inside a row, so make sure of it
        file.write(file.read()[:100])

    with command() as server:
        confirmed.update([ask_and_mark(http, command.url, labels, next(numbers))])
        server.send_signal(signal.SIGINT)
        assert server.wait() == 130
    kept = {mark.question: mark.right for mark in LabelsFile(labels.path).marks()}
    assert confirmed.items() <= kept.items()


def test_marks_on_other_documents_are_refused(selfrag, command, serve, http, labels, tmp_path):
    http.post(f"{serve()}/ask", json=REFUNDS)
    labels.path.write_text(json.dumps(json.loads(labels.path.read_text()) | {"documents": ["hr"]}))
    status, _, err = selfrag("serve", *command.options, "--port", 0, "--labels", labels.path)
    assert (status, f"from hr, not {tmp_path.resolve() / 'store'}" in err) == (2, True)


def test_a_files_questions_cannot_bring_their_own_passages(serve):
    with pytest.raises(InputError, match="its own passages or choices"):
        serve(questions=[REFUNDS | {"passages": ["Refunds take a year."]}])


def test_a_busy_port_and_a_file_that_has_no_marks_are_refused(selfrag, command, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        status, _, err = selfrag("serve", *command.options, "--port", busy.getsockname()[1])
    assert (status, "give another --port" in err) == (2, True)
    (questions := tmp_path / "questions.jsonl").write_text(json.dumps(REFUNDS))
    status, _, err = selfrag("serve", *command.options, "--port", 0, "--labels", questions)
    assert (status, "is not a mark" in err) == (2, True)


def test_an_incomplete_answer_is_shown_as_one_and_mark_says_how_to_mark_it(serve, http):
    stored = {"id": "0b1f6c1e5d0a4c579a43", "source": "docs/refunds.pdf", "text": "In 5 days."}
    url = serve(
        lambda query, filter: [stored],
        relevance="yes",
        utility=lambda request: 5 if "refunds" in request.question else 1,
    )
    asked = {"question": "How long do refunds take, and where is the car park?"}
    reply = json.loads(http.post(f"{url}/turn", json=asked).text.splitlines()[-1])["html"]
    assert ("partly answered" in reply, ">supported<" in reply) == (True, False)
    assert '<span class="quiet">refunds.pdf</span>' in reply
    assert "Mark it right if that part is right" in http.get(f"{url}/mark").text


def crates(numbers, fruit="figs"):
    return [Document(f"Crate {n} holds {fruit}.", id=str(n)) for n in numbers]


@pytest.fixture
def marked_crates(serve, http, labels):
    """A corpus, and the address of a server on which two of its answers are marked right."""
    corpus = Corpus(embedder=WordEmbeddings())
    corpus.add(crates(range(100, 140)))
    url = serve(corpus.as_retriever(), policy={"top_k": 1}, utility=5)
    for n in (100, 101):
        http.post(f"{url}/ask", json={"question": f"What is in crate {n}?"})
        http.post(f"{url}/mark/{labels.marks()[-1].id}/right")
    return corpus, url


def settled(http, url):
    """The Mark tab, once nothing is left to answer."""
    pages = (http.get(f"{url}/mark").text for _ in range(2000))
    return next(page for page in pages if "to come" not in page)


def test_a_marked_question_whose_evidence_changed_is_answered_and_marked_again(
    marked_crates, http, labels
):
    (corpus, url), before = marked_crates, labels.marks()
    corpus.add(crates([100], "nuts"))
    assert http.post(f"{url}/mark/{before[0].id}/wrong?was=right").status_code == 409
    page = settled(http, url)
    assert ("nuts" in page, "figs" in page, "answered again" in page) == (True, False, True)
    again, kept = labels.marks()
    assert (again.order, again.right, kept) == (1, None, before[1])
    assert http.post(f"{url}/mark/{before[0].id}/right").status_code == 409
    http.post(f"{url}/mark/{again.id}/right")
    assert len(labels.sample().counted) == 2


def test_under_a_certified_threshold_an_answer_is_replaced_as_it_was_first_asked(
    marked_crates, serve, http, labels
):
    corpus, url = marked_crates
    for n in range(102, 115):
        http.post(f"{url}/ask", json={"question": f"What is in crate {n}?"})
        labels.mark(labels.marks()[-1].id, True)
    corpus.add(crates([100], "nuts"))
    stricter = serve(corpus.as_retriever(), policy={"top_k": 1, "min_confidence": 1}, utility=5)
    assert "nuts" in settled(http, stricter)
    assert labels.marks()[0].setup == labels.marks()[1].setup


def test_an_answer_whose_document_was_deleted_is_no_longer_offered(marked_crates, http, labels):
    corpus, url = marked_crates
    http.post(f"{url}/ask", json={"question": "What is in crate 102?"})
    corpus.remove("102")
    assert "102 holds" not in http.get(f"{url}/mark").text + settled(http, url)
    assert "102 holds" not in labels.marks()[2].answer


def test_after_a_large_change_all_is_asked_again_and_the_same_answers_keep_their_marks(
    marked_crates, http, labels
):
    (corpus, url), before = marked_crates, labels.marks()
    corpus.add(Document("The warehouse is closed on Sundays. " * 5))
    assert "Every answer is marked" in settled(http, url)
    assert [(m.replaces, m.right) for m in labels.marks()] == [(m.id, True) for m in before]


def test_the_page_says_how_much_has_changed_since_the_certificate(marked_crates, serve, http):
    corpus, _ = marked_crates
    graph = build_graph(corpus.as_retriever(), FakeBackend(utility=5))
    rows = [{"question": f"What is in crate {n}?", "answers": ["figs"]} for n in range(100, 108)]
    policy = calibrate(graph, rows, max_error=0.5, policy={"top_k": 1})
    url = serve(graph=graph, policy=policy)
    for changed, amount, covered in [(2, "5% of", True), (8, "20% of", False)]:
        corpus.add(crates(range(140 - changed, 140), "nuts"))
        page, reply = http.get(url).text, http.post(f"{url}/turn", json=rows[0]).text
        assert (amount in page, amount in reply, "Policy certified" in page) == (
            True,
            True,
            covered,
        )
    older = policy.certificate.model_copy(update={"documents": None})
    other = serve(graph=graph, policy=policy.replace(certificate=older))
    assert "t be known" in http.get(other).text


def test_a_mark_is_changed_only_by_someone_who_saw_it(marked_crates, http, labels):
    address = f"{marked_crates[1]}/mark/{labels.marks()[0].id}"
    for tail, status, right in [
        ("wrong", 409, True),
        ("right", 303, True),
        ("wrong?was=right", 303, False),
        ("right?was=right", 409, False),
    ]:
        saved = http.post(f"{address}/{tail}").status_code
        assert (saved, labels.marks()[0].right) == (status, right)


def test_a_list_that_may_go_on_is_shown_as_incomplete(serve, http):
    listed = Draft(text="Refunds take 5 days.", incomplete=True)
    url = serve(lambda query, filter: [listed.text], writer=lambda request: listed)
    reply = json.loads(http.post(f"{url}/turn", json=REFUNDS).text.splitlines()[-1])["html"]
    assert (">incomplete<" in reply, ">supported<" in reply) == (True, False)
    assert "may give only a part" in http.get(f"{url}/mark").text
