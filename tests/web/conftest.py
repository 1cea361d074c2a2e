import signal
import socket
import sys
import threading
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from selfrag_graph import Corpus, build_graph
from selfrag_graph.evaluation.marks import LabelsFile
from selfrag_graph.evaluation.questions import Question
from selfrag_graph.testing import FakeBackend
from selfrag_graph.web.app import build_app
from selfrag_graph.web.site import Site
from tests.fakes import WordEmbeddings
from tests.services import answers, free_port, installed, running

PATIENCE_MS = 30_000


@pytest.fixture
def labels(tmp_path):
    return LabelsFile(tmp_path / "labels.jsonl")


@pytest.fixture(scope="session")
def shop(handbook_path):
    corpus = Corpus(embedder=WordEmbeddings())
    corpus.add(handbook_path, metadata={"team": "shop"})
    return corpus.as_retriever()


@contextmanager
def in_a_thread(app, port=0):
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
    with socket.create_server(("127.0.0.1", port)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve(shop, labels):
    """Serve the handbook with `FakeBackend(**script)`, and return the address.

    `serve.ended` is released each time that the server has done with one of the page's questions.
    """

    def serve(
        retriever=shop, graph=None, filter=None, policy=None, questions=(), sync=list, **script
    ):
        graph = graph or build_graph(retriever, FakeBackend(**script))
        site = Site(graph, {"filter": filter, "policy": policy}, LabelsFile(labels.path))
        app = build_app(site, [Question(**row) for row in questions], serve.max_error, sync=sync)

        async def watched(scope, receive, send):
            await app(scope, receive, send)
            if scope["path"] == "/turn":
                serve.ended.release()

        return servers.enter_context(in_a_thread(watched, serve.port))

    with ExitStack() as servers:
        serve.ended = threading.Semaphore(0)
        serve.stop, serve.port, serve.max_error = servers.close, 0, 0.1
        yield serve


@pytest.fixture
def command(selfrag, provider, handbook_path, labels, tmp_path):
    """Run `selfrag serve` itself, on a scripted provider. It is killed when the block ends."""
    store, served = ["--store", tmp_path / "store"], ["--base-url", provider.url]
    selfrag("index", handbook_path, *store, "--embedder", "openai:e", *served)
    port = free_port()

    @contextmanager
    def command(*more):
        options = [*command.options, "--port", port, "--labels", labels.path, *more]
        line = [sys.executable, "-m", "selfrag_graph", "serve", *map(str, options)]
        # A shell's background job ignores Ctrl-C, and the server would inherit that.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        with running(line, lambda: answers(command.url), preexec_fn=heed) as server:
            yield server

    command.url = f"http://127.0.0.1:{port}"
    command.options = [*store, "--model", "openai:m", *served]
    return command


@pytest.fixture(scope="module")
def browser():
    chromium = installed("chromium", "CHROMIUM", "Chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def page(browser, serve):
    """A script's error fails the test. It closes before `serve`, which waits for its clients."""
    errors = []
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert errors == []
