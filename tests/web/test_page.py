"""The page in Chromium, with scripted models."""

import json
import shlex
import threading
import time

import httpx
import pytest
from langchain_core.documents import Document
from playwright.sync_api import expect

from selfrag_graph import Answer, Corpus, ModelError, Policy, Verdict, build_graph, calibrate
from selfrag_graph.backends import backend_from
from selfrag_graph.testing import FakeBackend
from tests.fakes import WordEmbeddings
from tests.services import free_port

pytestmark = pytest.mark.server

REFUNDS = "How long do refunds take?"
FIVE_DAYS = "Refunds take 5 business days to reach the card that you paid with."


def send(page, question):
    page.keyboard.type(question)
    page.keyboard.press("Enter")
    return page.locator(".turn").last


def ask(page, question):
    turn = send(page, question)
    turn.locator(".why, .error").wait_for()
    return turn


def press(page, key):
    """Press a key that leads to another page, and wait until that one takes keys."""
    page.locator(f'[data-key="{key}"]').wait_for()
    page.wait_for_load_state()
    with page.expect_navigation():
        page.keyboard.press(key)


def test_by_keyboard_a_citation_opens_its_quote_and_why_a_plain_account(page, serve):
    page.goto(serve())
    turn = ask(page, REFUNDS)
    expect(turn.locator(".prose")).to_have_text(f"{FIVE_DAYS} 1")
    expect(turn.locator("mark")).to_be_hidden()
    for key in ["Shift+Tab"] * 3 + ["Enter"]:
        page.keyboard.press(key)
    expect(turn.locator("mark")).to_be_focused()
    expect(turn.locator("mark")).to_have_text(FIVE_DAYS)
    expect(turn.get_by_text("accepts returns of unused bikes")).to_be_visible()

    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    told = turn.locator(".why").inner_text()
    assert ("searched" in told, "refunds.md" in told, "quotes back" in told) == (True, True, True)
    assert (len(told.split()) < 80, "1.00" in told) == (True, False)
    turn.get_by_text("The figures").click()
    expect(turn.locator(".figures tr", has_text=FIVE_DAYS).first).to_contain_text("1.00 0.50")
    turn.get_by_text("Every step").click()
    expect(turn.get_by_text("refunds.md is relevant")).to_be_visible()

    turn = ask(page, "Is there a student discount?")
    expect(turn.locator(".status")).to_have_text("no answer")
    expect(turn.locator(".account").last).to_contain_text("because nothing that was found is about")
    expect(turn.locator(".source")).to_have_count(3)


def test_a_conversation_outlives_a_visit_to_another_tab_until_a_new_one(page, serve, labels):
    page.goto(serve())
    ask(page, REFUNDS)
    page.keyboard.press("Escape")
    press(page, "3")
    press(page, "1")
    expect(page.locator(".prose")).to_contain_text(FIVE_DAYS)
    ask(page, "Are gift cards refundable?")
    page.get_by_text("New conversation").click()
    ask(page, "Are gift cards refundable?")
    expect(page.locator(".turn")).to_have_count(1)
    histories = [[message.content for message in mark.history] for mark in labels.marks()]
    assert histories == [[], [REFUNDS, FIVE_DAYS], []]


@pytest.mark.parametrize("stream_drafts", [True, False])
def test_progress_shows_and_a_draft_only_as_unchecked(page, serve, stream_drafts):
    checked = threading.Event()
    script = {"writer": "Refunds take a year.", "support": lambda r: not checked.wait(60)}
    page.goto(serve(policy={"stream_drafts": stream_drafts}, **script))
    turn = send(page, REFUNDS)
    expect(turn.get_by_role("status")).to_have_text("Rated the drafts")
    shown = turn.inner_text()
    checked.set()
    assert ("not checked yet" in shown, "a year" in shown) == (stream_drafts, stream_drafts)
    expect(turn.locator(".status")).to_have_text("no answer")
    assert "a year" not in turn.inner_text()


def test_a_failed_model_is_an_error_and_no_abstention(page, serve, labels):
    def fail(request):
        raise ModelError("the judge is down")

    page.goto(serve(policy={"stream_drafts": True}, support=[fail, "full"]))
    turn = ask(page, REFUNDS)
    expect(turn.get_by_role("alert")).to_contain_text("the judge is down")
    assert not any(words in turn.inner_text() for words in ("o answer", "Refunds take"))
    assert labels.marks() == []
    page.get_by_text("Try again").click()
    expect(page.locator(".prose")).to_contain_text(FIVE_DAYS)


def test_text_stays_text_on_every_tab_and_fits_a_phone(page, serve):
    markup = "<img src=x> ![p](/p.png) <b>2*3*4</b>"
    said = f"Refunds take {markup} days, says {'x' * 200}."

    def about_refunds(request):
        return 5 if "refunds" in request.question else 1

    url = serve(
        lambda query, filter: [{"id": markup, "title": markup, "text": said}], utility=about_refunds
    )
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(url)
    expect(ask(page, f"Do refunds take {markup}?").locator(".prose")).to_have_text(f"{said} 1")
    ask(page, f"Who sells {markup}?")
    for tab in ("/", "/mark", "/gaps"):
        page.goto(url + tab)
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        assert markup in page.locator("main").inner_text()
        assert page.locator("main img, main em, .prose b, .passage b, h2 b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
    paths = {each.removeprefix(url).partition("?")[0] for each in requested}
    assert {path for path in paths if not path.startswith("/static/")} == {
        *("/", "/turn", "/mark", "/gaps")
    }


def test_gaps_are_grouped_and_tell_nothing_close_from_turned_down(page, serve):
    url = serve(utility=1)
    for question in ("Is there a student discount?", "Which discount do students get?", REFUNDS):
        httpx.post(f"{url}/ask", json={"question": question}, timeout=60)
    page.goto(f"{url}/gaps")
    expect(page.locator(".gap summary")).to_have_text(
        ["2 student discount 2 nothing close", "1 refunds 1 turned down"]
    )
    expect(page.locator(".gap").last).to_contain_text("Turned down: refunds.md")


def test_a_files_question_that_fails_is_shown_and_not_skipped(page, serve, labels):
    def fail(request):
        raise ModelError("the writer is down")

    questions = [{"question": REFUNDS, "answers": ["5 days"], "model_written": True}]
    page.goto(serve(questions=questions, writer=[fail, FIVE_DAYS]) + "/mark")
    expect(page.get_by_role("alert")).to_contain_text("the writer is down")
    page.get_by_text("Try again").click()
    expect(page.locator(".expected")).to_contain_text("5 days")
    expect(page.locator("mark")).to_be_visible()
    assert [(mark.origin, mark.model_written) for mark in labels.marks()] == [("file", True)]


def test_marks_survive_a_restart_can_be_changed_and_certify_a_policy(
    page, command, selfrag, serve, provider, labels, tmp_path, monkeypatch
):
    questions, policy = tmp_path / "questions.jsonl", tmp_path / "policy.json"
    rows = [{"question": f"How long do refunds take for order {n}?"} for n in range(30)]
    questions.write_text("\n".join(map(json.dumps, rows)))
    marking = ["--questions", questions, "--max-error", 0.5, "--set", "top_k=4"]
    monkeypatch.chdir(tmp_path)

    with command(*marking):
        page.goto(f"{command.url}/mark")
        press(page, "r")
        press(page, "w")
        expect(page.locator("#error-rate")).to_have_text("50%")
    with command(*marking):
        page.goto(f"{command.url}/mark")
        expect(page.locator("#marked")).to_have_text("2")
        press(page, "b")
        expect(page.get_by_role("button", pressed=True)).to_contain_text("Wrong")
        press(page, "r")
        expect(page.locator("#error-rate")).to_have_text("0%")
        for _ in range(int(page.inner_text("#needed").removeprefix("about "))):
            press(page, "r")
        expect(page.locator("#needed")).to_have_text("none")
        cd, folder, _, _, *pasted = shlex.split(page.inner_text(".score pre"))
        press(page, "1")
    expect(ask(page, REFUNDS).get_by_role("alert")).to_contain_text("can’t be reached")
    asked = [mark.question for mark in labels.marks()]
    assert len(set(asked)) == len(asked) < len(rows)

    calls = len(provider.requests)
    assert (cd, folder, selfrag(*pasted)[0]) == ("cd", str(tmp_path.resolve()), 0)
    assert len(provider.requests) == calls
    store = Corpus(tmp_path / "store").as_retriever()
    graph = build_graph(store, backend_from("openai:m", base_url=provider.url))
    page.goto(serve(graph=graph, policy=Policy.load(policy)))
    expect(page.locator("#composer")).to_contain_text("certified for at most 50% wrong")
    turn = ask(page, REFUNDS)
    expect(turn.locator(".status")).to_have_text("supported")
    expect(turn.locator(".notice")).to_have_count(0)


@pytest.fixture
def waiting(serve):
    """The address of a server on which three answers wait for a mark."""
    url = serve()
    for n in range(3):
        httpx.post(f"{url}/ask", json={"question": f"{REFUNDS} Order {n}."}, timeout=60)
    return url


def rights(labels):
    return [mark.right for mark in labels.marks()]


def ready(page):
    """Wait until the page takes marks. Whatever was going to be pressed has been by then."""
    page.locator('[data-key="r"]').wait_for()


@pytest.mark.parametrize(
    ("focus", "question"), [(".prose a", "2 wheels or 3, where?"), (".prose p", "3 refunds?")]
)
def test_a_question_that_starts_with_a_tabs_key_goes_into_the_box(
    page, waiting, labels, focus, question
):
    page.goto(waiting)
    ask(page, REFUNDS).locator(focus).click(position={"x": 2, "y": 2})
    page.keyboard.type(question[:3], delay=300)
    page.keyboard.type(question[3:])
    expect(page.get_by_label("Question")).to_have_value(question)
    assert rights(labels) == [None] * 4


@pytest.mark.parametrize("words", ["where are returns", "how", "rr"])
def test_words_typed_on_the_mark_tab_mark_nothing(page, waiting, labels, words):
    page.goto(f"{waiting}/mark")
    ready(page)
    page.clock.install()  # or a busy machine would pause between two keys
    page.clock.pause_at(time.time() + 3600)
    page.evaluate("addEventListener('click', event => window.pressed = event.target.outerHTML)")
    page.keyboard.type(words)
    page.clock.run_for(2000)
    assert (page.evaluate("window.pressed"), rights(labels)) == (None, [None] * 3)


@pytest.mark.parametrize("second", ["at once", "on the next answer", "once that takes marks"])
def test_a_double_click_marks_one_answer(page, waiting, labels, second):
    page.goto(f"{waiting}/mark")
    ready(page)
    box = page.get_by_role("button", name="Right").bounding_box()
    page.mouse.move(box["x"] + 20, box["y"] + 10)

    def click(count):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)

    page.clock.install()
    page.clock.pause_at(time.time() + 3600)
    with page.expect_navigation():
        click(1)
        if second == "at once":
            click(2)
    if second == "on the next answer":
        click(1)
    page.clock.resume()
    ready(page)
    if second == "once that takes marks":
        click(2)
    page.goto(f"{waiting}/mark")
    assert rights(labels) == [True, None, None]


def test_a_stale_tab_cannot_overwrite_anothers_mark_unseen(page, waiting, labels):
    page.goto(f"{waiting}/mark")
    labels.mark(labels.marks()[0].id, False)
    press(page, "r")
    expect(page.get_by_role("alert")).to_contain_text("not saved")
    assert rights(labels) == [False, None, None]
    page.get_by_text("See how it stands now").click()
    expect(page.get_by_role("button", pressed=True)).to_contain_text("Wrong")
    press(page, "r")
    assert rights(labels) == [True, None, None]


def corpus_of(*documents, embedder=None):
    corpus = Corpus(embedder=embedder or WordEmbeddings())
    corpus.add(documents)
    return corpus


def test_a_passage_is_rendered_with_its_quote_marked_under_the_tables_header(page, serve):
    rows = "".join(f"| part{n} | **{n}** euros |\n" for n in range(40))
    prices = Document(f"# Prices\n\n| Part | Price |\n|---|---|\n{rows}", id="prices.md")
    page.goto(serve(corpus_of(prices).as_retriever()))
    turn = ask(page, "How much is part30?")
    turn.locator(".prose a").click()
    assert "".join(turn.locator("td mark").all_inner_texts()) == "part3030 euros"
    expect(turn.locator("mark").first).to_be_in_viewport()
    expect(turn.locator("th").first).to_be_in_viewport()
    expect(turn.get_by_role("cell", name="part0")).not_to_be_in_viewport()

    with page.expect_popup() as opened:
        turn.get_by_text("Open prices.md").click()
    expect(opened.value.locator(".document tbody tr")).to_have_count(40)

    turn = ask(page, "Is there a student discount?")
    turn.locator(".source summary").click()
    expect(turn.get_by_role("cell", name="part0")).to_be_visible()


def test_nothing_typed_is_lost_when_the_server_stops_or_restarts(page, serve):
    serve.port = free_port()
    page.goto(serve())
    ask(page, REFUNDS)
    serve.stop()
    expect(ask(page, "Are gift cards refundable?")).to_contain_text("can’t be reached")
    page.keyboard.type("And helm")
    page.get_by_role("link", name="Mark").click()
    expect(page.locator("#down")).to_contain_text("Start selfrag serve again")

    serve()
    page.reload()
    expect(page.locator(".prose")).to_contain_text(FIVE_DAYS)
    expect(page.get_by_label("Question")).to_have_value("And helm")
    page.get_by_text("Try again", exact=True).click()
    expect(page.locator(".prose")).to_have_count(2)

    serve.stop()
    serve(filter={"team": "hr"})
    expect(ask(page, "ets?")).to_contain_text("other documents. Reload")
    page.reload()
    expect(page.locator(".question")).to_have_count(3)
    assert "5 business days" not in page.content()


def test_a_hung_model_can_be_stopped_and_no_question_is_refused_in_silence(page, serve, labels):
    mended, box, hint = threading.Event(), page.get_by_label("Question"), page.locator("#hint")
    page.goto(serve(policy={"max_question_chars": 40}, utility=lambda r: mended.wait(60) and 5))
    send(page, " ")
    expect(hint).to_have_text("Type a question first.")
    send(page, "x" * 41)
    expect(hint).to_contain_text("41 characters, and the limit is 40")
    expect(box).to_have_value(" " + "x" * 41)

    box.clear()
    turn = send(page, REFUNDS)
    send(page, "And helmets?")
    expect(hint).to_contain_text("still being answered")
    expect(turn.get_by_role("status")).to_contain_text("Checked the sentences")
    page.reload()
    expect(turn).to_contain_text("reloaded before the answer came")
    expect(box).to_have_value("And helmets?")
    page.get_by_text("Try again", exact=True).click()
    expect(turn.get_by_role("status")).to_contain_text("Checked the sentences")
    page.get_by_role("button", name="Stop").click()
    expect(turn).to_contain_text("You stopped it.")
    assert all(serve.ended.acquire(timeout=20) for _ in ("reloaded", "stopped"))

    mended.set()
    page.get_by_text("Try again", exact=True).click()
    expect(turn.locator(".prose")).to_contain_text(FIVE_DAYS)
    assert len(labels.marks()) == 1


def test_an_answer_that_comes_leaves_the_page_where_it_is_being_read(page, serve):
    may_answer = threading.Semaphore(1)
    page.goto(serve(utility=lambda request: may_answer.acquire(timeout=60) and 5))
    ask(page, REFUNDS).locator(".prose a").click()
    turn = send(page, "Are gift cards refundable?")
    page.set_viewport_size({"width": 600, "height": 400})
    page.evaluate("scrollTo(0, 0)")
    may_answer.release(10)
    turn.locator(".why").wait_for()
    assert page.evaluate("scrollY") == 0
    page.get_by_text("The reply is ready").click()
    expect(turn.locator(".prose")).to_be_in_viewport()


def test_a_finger_can_hit_every_control_and_a_doubtful_answer_shows_it(browser, serve):
    url = serve(support=lambda request: Verdict(probabilities={"full": 0.55, "none": 0.45}))
    phone = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
    sizes = """all => all.filter(each => each.checkVisibility()).flatMap(each => {
        const { width, height } = each.getBoundingClientRect();
        const reach = parseFloat(getComputedStyle(each, "::after").height) || 0;
        return Math.max(Math.min(width, height), reach) < 44 ? [each.outerHTML] : [];
    })"""
    with browser.new_context(**phone) as context:
        (page := context.new_page()).goto(url)
        expect(ask(page, REFUNDS).locator(".doubtful .status")).to_have_text("low confidence")
        for tab in ("/", "/mark"):
            page.goto(url + tab)
            page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
            assert page.locator("a, button, summary").evaluate_all(sizes) == []


class Synonyms(WordEmbeddings):
    def embed_query(self, text):
        return super().embed_query(text.replace("garage", "parking"))


def test_gaps_are_grouped_by_meaning_and_close_when_a_document_fills_them(page, serve, labels):
    corpus = corpus_of(Document(FIVE_DAYS), embedder=Synonyms(4096))
    graph = build_graph(corpus.as_retriever(), backend := FakeBackend())
    kinds = "free safe covered heated lit guarded nearby paved underground"
    parking = [f"Is parking {kind}?" for kind in kinds.split()]
    costs = [f"How much does {thing} cost?" for thing in ("parking", "lunch", "insurance")]
    url = serve(graph=graph)
    with httpx.Client(timeout=60) as http:
        for question in [*parking, "Is there a garage?", *costs]:
            http.post(f"{url}/ask", json={"question": question})
    page.goto(f"{url}/gaps")
    expect(page.locator(".gap h2")).to_have_text(["parking", "lunch", "insurance"])
    expect(page.locator(".gap .number")).to_have_text(["11", "1", "1"])

    corpus.add(Document("Lunch is 5 euros."))
    page.reload()
    expect(page.locator(".gap h2")).to_have_text(["parking", "insurance"])
    expect(page.get_by_text("1 closed by changes to the documents")).to_be_visible()
    expect(page.get_by_text("12 unanswered, in 13 asked")).to_be_visible()
    asked = len(backend.requests["gate"])
    page.reload()
    assert (len(backend.requests["gate"]), labels.sample().answers) == (asked, [])


def marked(labels, graph, verdicts):
    """Record an answer for each pair of a confidence and a mark."""
    result = Answer.model_validate(graph.invoke({"question": REFUNDS}))
    for n, (confidence, right) in enumerate(verdicts):
        shown = result.model_copy(update={"question": f"Refund {n}?", "confidence": confidence})
        labels.mark(labels.record(shown).id, right)


def test_after_an_early_wrong_each_right_lowers_the_estimate(page, serve, shop, labels):
    marked(labels, graph := build_graph(shop, FakeBackend()), [(1.0, False), *[(1.0, None)] * 2])
    page.goto(f"{serve(graph=graph)}/mark")
    first = int(page.inner_text("#needed").removeprefix("about "))
    for fewer in (1, 2):
        press(page, "r")
        expect(page.locator("#needed")).to_have_text(f"about {first - fewer}")
    assert (first < 100, "may not help" in page.content()) == (True, False)


def test_the_page_says_what_a_policy_withholds_and_its_marks_count_under_it(
    page, serve, shop, labels
):
    serve.max_error, graph = 0.3, build_graph(shop, FakeBackend())
    marked(labels, graph, [(0.9, True), (0.6, False)] * 25)
    page.goto(f"{serve(graph=graph)}/mark")
    expect(page.locator(".score")).to_contain_text("would withhold 25 of the 50 answers marked")

    page.goto(serve(graph=graph, policy=calibrate(graph, labels.path, max_error=0.3)))
    ask(page, REFUNDS)
    page.get_by_role("link", name="Mark").click()
    press(page, "r")
    expect(page.locator("#marked")).to_have_text("51")
    expect(page.locator(".score .notice")).to_contain_text("This server has that policy")
    assert "min_confidence" not in page.inner_text("main")
