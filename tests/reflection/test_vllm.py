"""The vLLM engine, against a server that gives the replies that vLLM documents."""

import json
import math
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from selfrag_graph import InputError, ModelError, Passage, Request, build_graph
from selfrag_graph.backends import ReflectionBackend
from tests.fakes import QUESTION, REFUNDS, documents

RETRIEVAL, IRRELEVANT, RELEVANT, CLOSE, UTILITY_5, FULL = 32001, 32003, 32004, 32006, 32011, 32012
REQUEST = Request(**QUESTION, passages=[Passage(text=REFUNDS)])


class Vllm(ThreadingHTTPServer):
    def __init__(self, tokenizer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.tokenizer, self.bodies, self.faults, self.top = tokenizer, [], [], None
        self.heard = []
        self.models = [
            {"id": "served", "object": "model", "owned_by": "vllm", "max_model_len": 400}
        ]
        self.said = tokenizer("[Relevant]Five days.", add_special_tokens=False).input_ids[1:]

    def reply(self, path, body):
        if path == "/v1/models":
            return {"object": "list", "data": self.models}
        if path == "/tokenize":
            return {"tokens": self.tokenizer(body["prompt"], add_special_tokens=False).input_ids}
        self.bodies.append(body)
        likeliest = {CLOSE: RELEVANT, FULL: UTILITY_5, self.said[-1]: FULL}
        first = likeliest.get(body["prompt"][-1], RETRIEVAL)
        ids = [first] if body["max_tokens"] == 1 else [*self.said, FULL, UTILITY_5]
        top = self.top or {**dict.fromkeys(body.get("logprob_token_ids", []), 0.001), first: 0.9}
        logprobs = {
            "tokens": [f"token_id:{id}" for id in ids],
            "token_logprobs": [-0.1] * len(ids),
            "top_logprobs": [{f"token_id:{id}": math.log(p) for id, p in top.items()}] * len(ids),
        }
        reason = "length" if len(ids) == body["max_tokens"] else "stop"
        usage = {
            "prompt_tokens": len(body["prompt"]),
            "prompt_tokens_details": {"cached_tokens": 2},
        }
        return {"choices": [{"logprobs": logprobs, "finish_reason": reason}], "usage": usage}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.heard.append(str(self.headers))
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        status = self.server.faults.pop() if self.server.faults else 200
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.reply(self.path, body)).encode())

    do_GET = do_POST

    def log_message(self, *args):
        pass


@pytest.fixture
def vllm(paper_tokenizer):
    with Vllm(paper_tokenizer) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def backend(vllm, shared):
    """Only the tokenizer is on this side."""
    return ReflectionBackend(shared / "data/paper/tokenizer", base_url=vllm.url)


def test_the_graph_answers_from_token_ids(vllm, backend):
    result = build_graph(lambda query, filter: documents(REFUNDS), backend).invoke(QUESTION)
    assert (result["status"], result["answer"]) == ("supported", "Five days.")
    for body in vllm.bodies:
        assert (body["model"], body["prompt"][0], body["temperature"]) == ("served", 1, 0)
        assert body["return_tokens_as_token_ids"] and body["logprobs"] <= 20
    [written] = [body for body in vllm.bodies if body["max_tokens"] > 1]
    assert UTILITY_5 in written["stop_token_ids"] and FULL not in written["stop_token_ids"]
    assert result["usage"]["input_tokens"] == sum(len(b["prompt"]) - 2 for b in vllm.bodies)


def test_a_token_outside_the_top_gets_a_bounded_estimate(vllm, backend):
    vllm.top = {RELEVANT: 0.6, 100: 0.2, 101: 0.1}
    verdict = backend.judge("relevance").invoke(REQUEST)
    assert verdict.probabilities == pytest.approx({"relevant": 6 / 7, "irrelevant": 1 / 7})
    assert verdict.mass == pytest.approx(0.6)


def test_with_none_of_its_tokens_in_the_top_a_verdict_is_unreadable(vllm, backend):
    vllm.top = {100: 0.9}
    assert backend.judge("relevance").invoke(REQUEST).source == "unreadable"


def test_a_passage_is_cut_to_the_servers_context(vllm, backend):
    long = REQUEST.model_copy(update={"passages": [Passage(text="Bikes are blue. " * 400)]})
    assert "cut to" in backend.writer("writer").invoke(long).note
    assert len(vllm.bodies[0]["prompt"]) + vllm.bodies[0]["max_tokens"] <= 400


def test_a_served_model_without_the_tokens_is_refused(vllm, backend):
    vllm.tokenizer = lambda text, **_: type("Encoded", (), {"input_ids": [RETRIEVAL, 5, 6]})
    with pytest.raises(InputError, match=r"lacks the reflection tokens \[No Retrieval\], \[Cont"):
        backend.judge("gate").invoke(REQUEST)


def test_another_kind_of_server_is_refused(vllm, backend):
    vllm.models[0]["owned_by"] = "library"
    with pytest.raises(InputError, match=r"neither llama\.cpp's server nor vLLM's"):
        backend.judge("gate").invoke(REQUEST)


def test_a_passing_fault_is_retried_and_a_refused_key_is_not(vllm, backend):
    vllm.faults = [503]
    assert backend.judge("gate").invoke(REQUEST).p("retrieve") > 0.9
    vllm.faults = [401]
    with pytest.raises(ModelError, match="refused the API key"):
        backend.judge("gate").invoke(REQUEST)


def test_a_server_that_is_down_is_an_error(shared, dead_url, monkeypatch):
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    backend = ReflectionBackend(shared / "data/paper/tokenizer", base_url=dead_url)
    with pytest.raises(ModelError, match="can't reach"):
        backend.judge("gate").invoke(REQUEST)


def test_nothing_meant_for_openai_reaches_the_server(vllm, backend, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private")
    monkeypatch.setenv("SELFRAG_API_KEY", "ours")
    backend.judge("gate").invoke(REQUEST)
    assert all("Bearer ours" in sent and "private" not in sent for sent in vllm.heard)
