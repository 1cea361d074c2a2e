"""`ollama:` against a real Ollama server."""

import os
import shutil
import subprocess

import pytest
from langchain_ollama import ChatOllama

from selfrag_graph import ModelError, Request, build_plain_graph
from selfrag_graph.backends import ChatBackend, backend_from
from selfrag_graph.backends.chat.client import Client
from selfrag_graph.base.sync_async import Stepwise
from tests.fakes import QUESTION, REFUNDS
from tests.providers.calls import REQUEST, run
from tests.services import answers, chat_model, free_port, installed, running

pytestmark = [pytest.mark.server, pytest.mark.usefixtures("same_day")]

MODELFILE = '''FROM {model}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER num_thread 1
'''


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    program, model = installed("ollama", "OLLAMA_SERVER", "Ollama"), chat_model()
    home, host = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{free_port()}"
    own = {"HOME": str(home), "OLLAMA_MODELS": str(home), "OLLAMA_HOST": host}
    environment = os.environ | own | {"OLLAMA_NO_CLOUD": "1"}
    (home / "Modelfile").write_text(MODELFILE.format(model=model))
    with running([program, "serve"], lambda: answers(f"http://{host}"), env=environment):
        create = [program, "create", "smol:360m", "--file", home / "Modelfile"]
        subprocess.run(create, env=environment, check=True, capture_output=True)
        yield f"http://{host}"
    shutil.rmtree(home)


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_a_verdict_has_probabilities(url, how):
    verdict = run(backend_from("ollama:smol:360m", base_url=url).judge("support"), REQUEST, how)
    assert (verdict.source, verdict.cost.input_tokens > 50) == ("tokens", True)
    assert 0 < verdict.p("none") < 1


def test_a_question_is_answered(url):
    backend = backend_from("ollama:smol:360m", base_url=url)
    result = build_plain_graph(lambda query, filter: [REFUNDS], backend).invoke(QUESTION)
    assert "5 days" in result["answer"]


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_a_reply_streams_until_its_limit(url, how):
    client, seen = Client(ChatOllama(model="smol:360m", base_url=url, num_predict=40), 0, 1), []
    asked = [("user", "List twenty facts about cats, in short sentences.")]
    reply = run(Stepwise(lambda _: client.write(lambda _: asked, seen.append), "write"), None, how)
    assert (len(seen) > 10, seen[-1]) == (True, reply.text)
    assert (reply.cut_off, reply.cost.output_tokens >= 40) == (True, True)


def test_a_model_that_is_not_there_is_named(url):
    with pytest.raises(ModelError, match=r"absent at .* was not found"):
        backend_from("ollama:absent", base_url=url).judge("support").invoke(REQUEST)


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_a_prompt_beyond_the_context_is_shortened_by_us_and_not_by_ollama(url, how):
    model = ChatOllama(model="smol:360m", base_url=url, num_ctx=512)
    long = Request(question="How long?", passages=[f"{REFUNDS} " * 40], draft=REFUNDS)
    verdict = run(ChatBackend(model).judge("support"), long, how)
    assert "passages cut to" in verdict.note
