import os
import socket
from datetime import date
from importlib import import_module
from pathlib import Path
from unittest.mock import Mock
from uuid import uuid4

import pytest
from hypothesis import settings

from selfrag_graph import Corpus
from selfrag_graph.cli import main
from selfrag_graph.corpus.store import open_store
from tests.chroma import chroma_server
from tests.llama import serving
from tests.provider import Provider
from tests.services import chat_model, postgres

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

HANDBOOK = Path(__file__).parents[1] / "examples" / "handbook"
NO_OUTSIDE_DATA = "needs the outside data in ../shared"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Fail a test that skips in CI, which has all that tests need except the outside data."""
    report = yield
    if report.skipped and os.environ.get("CI") and NO_OUTSIDE_DATA not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def no_real_providers(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "LANGSMITH_", "SELFRAG_")):
            monkeypatch.delenv(name)


@pytest.fixture
def same_day(monkeypatch):
    """A tiny model's reply can change with the date in its prompt."""
    begin = import_module("selfrag_graph.nodes.begin")
    monkeypatch.setattr(begin, "date", Mock(today=lambda: date(2027, 1, 2)))


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def dead_url():
    """A port that is ours, and that nothing listens on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


@pytest.fixture
def selfrag(capsys):
    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def chat_server():
    with serving(chat_model()) as url:
        yield url


@pytest.fixture(scope="session")
def chroma_url(tmp_path_factory):
    """Add `#name` for a store of the test's own."""
    with chroma_server(tmp_path_factory.mktemp("chroma")) as url:
        yield url


@pytest.fixture(scope="session")
def postgres_url():
    """Add `#name` for a store of the test's own."""
    with postgres() as url:
        yield url


@pytest.fixture(params=["memory", "folder", "chroma", "postgres"])
def place(request, tmp_path, monkeypatch):
    """Where to open a new store of each kind. It can be opened again, in memory too."""
    if request.param == "memory":
        store = open_store(None)
        monkeypatch.setattr(
            "selfrag_graph.corpus.corpus.open_store",
            lambda at: store if at == ":memory:" else open_store(at),
        )
        return ":memory:"
    if request.param == "folder":
        return tmp_path / "store"
    return f"{request.getfixturevalue(f'{request.param}_url')}#{uuid4().hex}"


@pytest.fixture(scope="session")
def shared(pytestconfig):
    folder = pytestconfig.rootpath.parent / "shared"
    return folder if folder.is_dir() else pytest.skip(NO_OUTSIDE_DATA)


@pytest.fixture(scope="session")
def paper_tokenizer(shared):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(shared / "data/paper/tokenizer")


@pytest.fixture(scope="session")
def paper_model(paper_tokenizer, tmp_path_factory):
    """A tiny Llama with the published models' tokenizer."""
    from tests.tiny import save_tiny

    return save_tiny(tmp_path_factory.mktemp("paper"), paper_tokenizer)


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory):
    """A tiny Llama that has no reflection tokens."""
    from transformers import AutoTokenizer

    from tests.tiny import SMOL, save_tiny

    folder, tokenizer = tmp_path_factory.mktemp("base"), AutoTokenizer.from_pretrained(SMOL)
    return save_tiny(folder, tokenizer, tie_word_embeddings=True, initializer_range=0.1)


@pytest.fixture(scope="session")
def handbook_path():
    return HANDBOOK


@pytest.fixture(scope="session")
def handbook():
    corpus = Corpus()
    corpus.add(HANDBOOK)
    return corpus
