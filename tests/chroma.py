"""A real Chroma server, on a free loopback port."""

import sysconfig
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from tests.services import answers, free_port, running


@contextmanager
def chroma_server(folder):
    program, port = Path(sysconfig.get_path("scripts"), "chroma"), free_port()
    command = [
        program,
        "run",
        "--path",
        folder / "data",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    url = f"http://127.0.0.1:{port}"
    with running(command, lambda: answers(f"{url}/api/v2/heartbeat"), cwd=folder):
        yield url


def memory_chroma(embeddings=None):
    """LangChain's Chroma store, on an empty collection in memory."""
    import chromadb  # slow to import, and every run of the tests imports this file
    from langchain_chroma import Chroma

    from tests.fakes import WordEmbeddings  # `chroma_server` also runs on the releases' code

    client = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))
    return Chroma(uuid4().hex, embeddings or WordEmbeddings(), client=client)
