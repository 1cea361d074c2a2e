"""A real llama-server, on a free port of the loopback interface."""

from contextlib import contextmanager

from tests.services import answers, free_port, installed, running


def program():
    return installed("llama-server", "LLAMA_SERVER", "llama.cpp")


@contextmanager
def serving(model):
    url = f"http://127.0.0.1:{(port := free_port())}"
    options = ["--host", "127.0.0.1", "--port", str(port), "-c", "4096", "-np", "4"]
    with running([program(), "-m", model, *options], lambda: answers(f"{url}/health")):
        yield url
