"""A scripted OpenAI-compatible server on the loopback interface."""

import json
import math
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from langchain_openai import ChatOpenAI

from tests.fakes import WordEmbeddings

OPENINGS = {
    "You answer a question from numbered": "joint_draft",
    "You check a response": "joint_check",
    "You route": "gate",
    "You judge": "relevance",
    "You check": "support",
    "You rate": "utility",
    "You answer": "writer",
    "You are a friendly": "direct",
    "An answer is being written": "gate",
    "You write queries": "rewriter",
    "You write test questions": "tester",
}
DEFAULTS = {
    "joint_draft": "Refunds take 5 days [passage 1].\nRELEVANT: 1",
    "joint_check": '1: yes 98 "take 5 days"\nUSEFUL: 90',
    "gate": "search",
    "relevance": "yes",
    "support": "yes",
    "utility": "5",
    "writer": "Refunds take 5 days [1].",
    "direct": "Hello!",
    "rewriter": "refund time",
}


@dataclass
class Says:
    text: str = ""
    top: dict | None = None
    """The probabilities at the first token."""
    finish: str = "stop"
    status: int = 200
    headers: dict | None = None
    delay: float = 0
    code: str | None = None
    fault: str | None = None
    """`drop` closes the connection, `torn` does so half-way, and `garbled` sends half the JSON."""


class Provider(ThreadingHTTPServer):
    """`script` maps a role to a reply, a list of replies, or a function of the request's body."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.requests, self.gives_logprobs = dict(DEFAULTS), [], True
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def model(self, **options):
        return ChatOpenAI(model="m", base_url=self.url, api_key="sk-hush", max_retries=0, **options)

    def asked(self, role):
        return [body for name, body in self.requests if name == role]

    def reply(self, body):
        system = body["messages"][0]["content"]
        role = next((r for start, r in OPENINGS.items() if system.startswith(start)), "custom")
        with self.lock:
            self.requests.append((role, body))
            said = self.script[role]
            if isinstance(said, list):
                said = said[min(len(self.asked(role)), len(said)) - 1]
        said = said(body) if callable(said) else said
        return said if isinstance(said, Says) else Says(said)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/embeddings"):
            vectors = WordEmbeddings().embed_documents(body["input"])
            return self.send(200, {"data": [{"embedding": vector} for vector in vectors]})
        said = self.server.reply(body)
        time.sleep(said.delay)
        if said.status != 200:
            error = {"message": said.text, "type": "error", "param": None, "code": said.code}
            return self.send(said.status, {"error": error}, said)
        if body.get("stream"):
            return self.stream(said)
        wanted = body.get("logprobs") and self.server.gives_logprobs
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": said.text},
            "finish_reason": said.finish,
            "logprobs": {"content": tokens(said)} if wanted else None,
        }
        usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}
        return self.send(200, {"id": "1", "model": "m", "choices": [choice], "usage": usage}, said)

    def stream(self, said):
        """Three characters at a time, so that every marker and signal is cut somewhere."""
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        pieces = [{"delta": {"content": piece}} for piece in re.findall("(?s)..?.?", said.text)]
        for choice in [*pieces, {"delta": {}, "finish_reason": said.finish}]:
            chunk = {"id": "1", "model": "m", "choices": [{"index": 0, **choice}]}
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")

    def send(self, status, payload, said=None):
        said, data = said or Says(), json.dumps(payload).encode()
        if said.fault == "drop":
            return
        sent = data[: len(data) // 2] if said.fault else data
        length = len(data if said.fault == "torn" else sent)
        headers = {"Content-Type": "application/json", "Content-Length": length}
        with suppress(ConnectionError):  # the client may have given up
            self.send_response(status)
            for name, value in (headers | (said.headers or {})).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(sent)

    def log_message(self, *args):
        pass


def tokens(said):
    listed = []
    for piece in re.findall(r" ?\w+|\W", said.text or ""):
        top = said.top if said.top and not listed else {piece: 0.9}
        rivals = [{"token": token, "logprob": math.log(p)} for token, p in top.items()]
        listed.append({"token": piece, "logprob": math.log(top[piece]), "top_logprobs": rivals})
    return listed
