"""Real servers for tests, on free ports of the loopback interface."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

GET_POSTGRES = (
    "install postgresql and pgvector, from conda-forge for example, "
    "and put the folder of initdb on PATH or in POSTGRES_BIN"
)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(url):
    try:  # verify=False: it is plain HTTP, and loading the certificates costs more than the call
        return not httpx.get(url, verify=False).is_server_error
    except httpx.HTTPError:
        return False


@contextmanager
def running(command, is_ready, **options):
    """The process and its children are stopped afterwards."""
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(
            command, stdout=log, stderr=log, start_new_session=True, **options
        )
        try:
            deadline = time.monotonic() + 180
            while not is_ready():
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    pytest.fail(f"{command[0]} didn't start:\n{log.read()}")
                time.sleep(0.2)
            yield server
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def installed(name, variable, package):
    """The program that the variable names, or else the one on the path. Without it, skip."""
    return shutil.which(os.environ.get(variable) or name) or pytest.skip(
        f"needs {name}: install {package}, and put it on PATH or in {variable}"
    )


def chat_model():
    model = os.environ.get("LLAMA_MODEL", "")
    if not Path(model).is_file():
        pytest.skip(
            "needs a GGUF chat model in LLAMA_MODEL: make one with "
            "python -m tests.gguf_file HuggingFaceTB/SmolLM2-360M-Instruct chat.gguf"
        )
    return model


@contextmanager
def postgres():
    """A server with a pgvector that stores can use. Without one, skip."""
    import psycopg

    initdb = shutil.which("initdb", path=os.environ.get("POSTGRES_BIN"))
    if not initdb:
        pytest.skip(f"needs Postgres: {GET_POSTGRES}")
    with _postgres_of(initdb) as url:
        with psycopg.connect(url) as database:
            offered = "SELECT default_version FROM pg_available_extensions WHERE name = 'vector'"
            [version] = database.execute(offered).fetchone() or ["0.0"]
        if [int(part) for part in version.split(".")[:2]] >= [0, 8]:
            yield url
            return
    pytest.skip(f"needs pgvector 0.8 or later, which {initdb} lacks: {GET_POSTGRES}")


@contextmanager
def _postgres_of(initdb):
    programs, port = Path(initdb).resolve().parent, free_port()
    as_user = {"user": "nobody"} if os.geteuid() == 0 else {}  # Postgres refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if as_user:
            shutil.chown(folder, "nobody")
        setup = [initdb, "-D", folder, "-U", "selfrag", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(setup, check=True, cwd=folder, **as_user)
        where = ["-h", "127.0.0.1", "-p", str(port)]
        asking = [programs / "pg_isready", "-q", *where]
        command = [programs / "postgres", "-D", folder, "-k", folder, "-F", *where]  # -F: no fsync
        with running(command, lambda: not subprocess.call(asking), cwd=folder, **as_user) as server:
            yield f"postgresql://selfrag@127.0.0.1:{port}/postgres"
            server.send_signal(signal.SIGINT)
            server.wait()
