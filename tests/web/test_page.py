"""The page in Chromium, with scripted models."""

import json
import threading
import time

import httpx
import pytest
from playwright.sync_api import expect

from selfrag_graph import Corpus, ModelError, Policy, build_graph
from selfrag_graph.backends import backend_from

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


def test_by_keyboard_a_citation_opens_its_quote_and_a_link_the_decisions(page, serve):
    page.goto(serve())
    turn = ask(page, REFUNDS)
    expect(turn.locator(".prose")).to_have_text(f"{FIVE_DAYS} 1")
    expect(turn.locator("mark")).to_be_hidden()
    for key in ["Shift+Tab"] * 3 + ["Enter"]:
        page.keyboard.press(key)
    expect(turn.locator("mark")).to_be_focused()
    expect(turn.locator("mark")).to_have_text(FIVE_DAYS)
    expect(turn.get_by_text("accepts returns of unused bikes")).to_be_visible()

    expect(turn.get_by_text("refunds.md is relevant")).to_be_hidden()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(turn.get_by_text("refunds.md is relevant")).to_be_visible()

    turn = ask(page, "Is there a student discount?")
    expect(turn.locator(".why summary")).to_contain_text("No answer")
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
    expect(turn.locator(".why summary")).to_contain_text("No answer")
    assert "a year" not in turn.inner_text()


def test_a_failed_model_is_an_error_and_no_abstention(page, serve, labels):
    def fail(request):
        raise ModelError("the judge is down")

    page.goto(serve(policy={"stream_drafts": True}, support=[fail, "full"]))
    turn = ask(page, REFUNDS)
    expect(turn.get_by_role("alert")).to_contain_text("the judge is down")
    assert not any(words in turn.inner_text() for words in ("No answer", "Refunds take"))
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
    paths = {each.removeprefix(url) for each in requested}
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
    page, command, selfrag, serve, provider, labels, tmp_path
):
    questions, policy = tmp_path / "questions.jsonl", tmp_path / "policy.json"
    rows = [{"question": f"How long do refunds take for order {n}?"} for n in range(30)]
    questions.write_text("\n".join(map(json.dumps, rows)))
    marking = ["--questions", questions, "--max-error", 0.5]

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
        press(page, "1")
    expect(ask(page, REFUNDS).get_by_role("alert")).to_contain_text("can’t be reached")
    asked = [mark.question for mark in labels.marks()]
    assert len(set(asked)) == len(asked) < len(rows)

    target = ["--max-error", 0.5, "--out", policy]
    calls = len(provider.requests)
    assert selfrag("calibrate", labels.path, *command.options, *target)[0] == 0
    assert len(provider.requests) == calls
    store = Corpus(tmp_path / "store").as_retriever()
    graph = build_graph(store, backend_from("openai:m", base_url=provider.url))
    page.goto(serve(graph=graph, policy=Policy.load(policy)))
    expect(page.locator("#composer")).to_contain_text("certified for at most 50% wrong")
    turn = ask(page, REFUNDS)
    expect(turn.locator(".why summary")).to_contain_text("Supported")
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
    page.keyboard.type(words)
    ready(page)
    assert rights(labels) == [None] * 3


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
