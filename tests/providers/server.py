"""A loopback server that speaks every provider's dialect, and their real clients."""

import json
import threading
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from langchain.chat_models import init_chat_model

from tests.fakes import WordEmbeddings
from tests.providers.dialects import Reply, dialect_of

KEY = "dummy-key-0123"
THINKING_TOKENS = 1500
CLAUDE_ON_BEDROCK = "anthropic.claude-3-5-sonnet-20241022-v2:0"

# A model that the client knows as one that doesn't reason or doesn't know, and one that reasons.
MODELS = {
    "openai": ("gpt-4.1", "gpt-5.5"),
    "responses": ("gpt-4.1", "gpt-5.5-pro"),
    "azure_openai": ("gpt-4.1", "gpt-5.5"),
    "anthropic": ("claude-3-5-haiku-latest", "claude-opus-5"),
    "google_genai": ("gemini-2.0-flash", "gemini-3-flash-preview"),
    "bedrock_converse": ("amazon.nova-pro-v1:0", "anthropic.claude-opus-5"),
    "bedrock": (CLAUDE_ON_BEDROCK, "anthropic.claude-opus-5"),
    "ollama": ("llama3.2:1b", "qwen3:4b"),
}


class Server(ThreadingHTTPServer):
    """`script` holds the replies in order, the last over and over. Each may be a function."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests, self.thinks = ["yes"], [], False
        self.before_the_end = lambda: None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def model(self, provider, name=None, **options):
        """Build a provider's client as a user would, but with no retries of its own."""
        name, where = name or MODELS[provider][0], {"base_url": self.url, "api_key": KEY}
        if provider.startswith("bedrock"):
            where = {"endpoint_url": self.url, "region_name": "us-east-1"}
            where |= {"aws_access_key_id": KEY, "aws_secret_access_key": KEY}
            if provider == "bedrock":  # its client sends this limit unless it is given one
                where["max_tokens"] = 1024
        elif provider == "azure_openai":
            where = {"azure_endpoint": self.url, "api_key": KEY, "api_version": "2024-10-21"}
        elif provider == "responses":
            provider, options = "openai", options | {"use_responses_api": True}
        return init_chat_model(
            name, model_provider=provider, **where | {"max_retries": 0} | options
        )

    def reply(self, request):
        self.requests.append(request)
        reply = self.script[min(len(self.requests), len(self.script)) - 1]
        reply = reply(request) if callable(reply) else reply
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        if not self.thinks or reply.status != 200:
            return reply
        if request.limit and request.limit < THINKING_TOKENS:
            return Reply("", "length", "No, hmm", request.limit)
        return replace(reply, thinking="No, hmm.", tokens=THINKING_TOKENS)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.close_connection = True
        if vectors := embedded(self.path, body):
            return self.send(200, vectors, {})
        request = dialect_of(self.path, body)
        request.headers = self.headers
        reply = self.server.reply(request)
        with suppress(ConnectionError):  # the client may have given up
            if reply.status != 200:
                body, headers = request.error(reply)
                self.send(reply.status, reply.body or body, headers)
            elif request.streams:
                self.stream(request, reply)
            else:
                headers = request.counts(reply) if hasattr(request, "counts") else {}
                self.send(200, request.whole(reply), headers, torn=bool(reply.drop))
        return None

    def send(self, status, payload, headers, torn=False):
        data = json.dumps(payload).encode()
        self.begin(
            status, {"Content-Type": "application/json", "Content-Length": len(data)} | headers
        )
        self.wfile.write(data[: len(data) // 2] if torn else data)

    def stream(self, request, reply):
        self.begin(200, {"Content-Type": request.stream_type, "Transfer-Encoding": "chunked"})
        frames = [request.frame(event) for event in request.events(reply)]
        for at, frame in enumerate(frames):
            if at == len(frames) // 2 and reply.drop:
                break
            if at == len(frames) - 1:
                self.server.before_the_end()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(frame), frame))
        if reply.drop != "torn":
            self.wfile.write(b"0\r\n\r\n")

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in (headers | {"Connection": "close"}).items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *args):
        pass


def embedded(path, body):
    """Answer a request for embeddings, or give None for any other."""
    embed = WordEmbeddings().embed_documents
    if "/embeddings" in path:
        return {"data": [{"embedding": vector} for vector in embed(body["input"])]}
    if path == "/api/embed":
        return {"embeddings": embed(body["input"])}
    if "batchEmbedContents" in path:
        texts = [each["content"]["parts"][0]["text"] for each in body["requests"]]
        return {"embeddings": [{"values": vector} for vector in embed(texts)]}
    return {"embedding": embed([body["inputText"]])[0]} if "inputText" in body else None
