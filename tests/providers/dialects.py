"""Each provider's wire format, as its client library parses it.

A dialect turns a `Reply` into a whole body or a stream's events, and reads a request's options.
"""

import base64
import json
import re
import struct
import zlib
from dataclasses import dataclass

PROMPT_TOKENS = 10


@dataclass(frozen=True)
class Reply:
    text: str = ""
    ending: str = "stop"
    """`stop`, `length`, `refusal`, `filter` or `context`, which each dialect has its word for."""
    thinking: str = ""
    tokens: int = 2
    status: int = 200
    wait: int = 0
    """The seconds that a rate limit asks for."""
    cached: int = 0
    code: str | None = None
    """An error's code, which OpenAI gives apart from its message."""
    body: dict | None = None
    """An error's whole body, in place of the dialect's usual one."""
    drop: str | None = None
    """A stream stops half-way: `quietly`, with a proper end to its body, or `torn`, without."""

    @property
    def pieces(self):
        return re.findall(r"\s*\S+", self.text)


def sse(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def logprobs(pieces):
    rivals = [{"token": "no", "logprob": -2.0}]
    tokens = [{"token": piece, "logprob": -0.2} for piece in pieces]
    return [token | {"top_logprobs": [token, *rivals]} for token in tokens]


class Dialect:
    stream_type = "text/event-stream"
    frame = staticmethod(sse)

    def __init__(self, path, body):
        self.path, self.body = path, body

    @property
    def streams(self):
        return bool(self.body.get("stream"))

    @property
    def temperature(self):
        return self.body.get("temperature")

    @property
    def wants_logprobs(self):
        return bool(self.body.get("logprobs"))

    def error(self, reply):
        kind = "server_error" if reply.status >= 500 else reply.code or "invalid_request_error"
        error = {"message": reply.text, "type": kind, "param": None, "code": reply.code}
        return {"error": error}, {"Retry-After": reply.wait} if reply.wait else {}


class Completions(Dialect):
    """OpenAI's Chat Completions, and Azure's."""

    @property
    def limit(self):
        return self.body.get("max_completion_tokens") or self.body.get("max_tokens")

    def _finish(self, reply):
        words = {"length": "length", "context": "length", "filter": "content_filter"}
        return words.get(reply.ending, "stop")

    def _usage(self, reply):
        return {
            "prompt_tokens": PROMPT_TOKENS,
            "completion_tokens": reply.tokens,
            "total_tokens": PROMPT_TOKENS + reply.tokens,
            "prompt_tokens_details": {"cached_tokens": reply.cached},
            "completion_tokens_details": {"reasoning_tokens": reply.tokens * bool(reply.thinking)},
        }

    def whole(self, reply):
        said = {"content": reply.text or None}
        if reply.ending == "refusal":
            said = {"content": None, "refusal": "I can't help with that."}
        choice = {
            "index": 0,
            "message": {"role": "assistant", **said},
            "finish_reason": self._finish(reply),
            "logprobs": {"content": logprobs(reply.pieces)} if self.wants_logprobs else None,
        }
        return {"id": "1", "model": "m", "choices": [choice], "usage": self._usage(reply)}

    def events(self, reply):
        def chunk(delta, finish=None):
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            return {"id": "1", "model": "m", "choices": [choice]}

        yield chunk({"role": "assistant", "content": ""})
        if reply.ending == "refusal":
            yield chunk({"refusal": "I can't help with that."})
        yield from (chunk({"content": piece}) for piece in reply.pieces)
        yield chunk({}, self._finish(reply))
        if self.body.get("stream_options", {}).get("include_usage"):
            yield {"id": "1", "model": "m", "choices": [], "usage": self._usage(reply)}


class Responses(Dialect):
    """OpenAI's Responses API."""

    @property
    def limit(self):
        return self.body.get("max_output_tokens")

    @property
    def wants_logprobs(self):
        return "message.output_text.logprobs" in self.body.get("include", [])

    def whole(self, reply):
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        part["logprobs"] = logprobs(reply.pieces) if self.wants_logprobs else []
        if reply.ending == "refusal":
            part = {"type": "refusal", "refusal": "I can't help with that."}
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        summary = [{"type": "summary_text", "text": reply.thinking}]
        output = [{"type": "reasoning", "id": "rs_1", "summary": summary}] * bool(reply.thinking)
        output += [message | {"content": [part]}] * bool(reply.text or reply.ending == "refusal")
        why = {"length": "max_output_tokens", "filter": "content_filter"}.get(reply.ending)
        usage = {
            "input_tokens": PROMPT_TOKENS,
            "output_tokens": reply.tokens,
            "total_tokens": PROMPT_TOKENS + reply.tokens,
            "input_tokens_details": {"cached_tokens": reply.cached},
            "output_tokens_details": {"reasoning_tokens": reply.tokens * bool(reply.thinking)},
        }
        return {
            **{"id": "resp_1", "object": "response", "created_at": 1, "model": "m"},
            **{"parallel_tool_calls": True, "tool_choice": "auto", "tools": []},
            "status": "incomplete" if why else "completed",
            "incomplete_details": why and {"reason": why},
            "output": output,
            "usage": usage,
        }

    def events(self, reply):
        whole = self.whole(reply)
        yield {"type": "response.created", "response": whole | {"status": "in_progress"}}
        for index, item in enumerate(whole["output"]):
            at = {"output_index": index, "item_id": item["id"]}
            empty = item | {"summary" if item["type"] == "reasoning" else "content": []}
            yield {"type": "response.output_item.added", "item": empty, **at}
            if item["type"] == "reasoning":
                delta = {"delta": reply.thinking, "summary_index": 0, **at}
                yield {"type": "response.reasoning_summary_text.delta", **delta}
                continue
            for piece in reply.pieces:
                yield {
                    "type": "response.output_text.delta",
                    "delta": piece,
                    "content_index": 0,
                    **at,
                }
        yield {"type": f"response.{whole['status']}", "response": whole}


class Messages(Dialect):
    """Anthropic's."""

    @property
    def limit(self):
        return self.body["max_tokens"]

    def whole(self, reply):
        thought = {"type": "thinking", "thinking": reply.thinking, "signature": "s"}
        content = [thought] * bool(reply.thinking)
        content += [{"type": "text", "text": reply.text}] * bool(reply.text)
        words = {"stop": "end_turn", "length": "max_tokens"}
        words["context"] = "model_context_window_exceeded"
        return {
            **{"id": "msg_1", "type": "message", "role": "assistant", "model": "m"},
            "content": content,
            "stop_reason": words.get(reply.ending, "refusal"),
            "usage": {
                "input_tokens": PROMPT_TOKENS - reply.cached,
                "cache_read_input_tokens": reply.cached,
                "output_tokens": reply.tokens,
            },
        }

    def error(self, reply):
        kinds = {400: "invalid_request", 401: "authentication", 404: "not_found"}
        kind = (kinds | {429: "rate_limit", 529: "overloaded"}).get(reply.status, "api")
        error = {"type": f"{kind}_error", "message": reply.text}
        return {"type": "error", "error": error}, super().error(reply)[1]

    def events(self, reply):
        whole = self.whole(reply)
        yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
        for index, block in enumerate(whole["content"]):
            kind = block["type"]
            yield {
                "type": "content_block_start",
                "index": index,
                "content_block": block | {kind: ""},
            }
            for piece in reply.pieces if kind == "text" else [reply.thinking]:
                delta = {"type": f"{kind}_delta", kind: piece}
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        delta = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": delta, "usage": whole["usage"]}
        yield {"type": "message_stop"}


class Gemini(Dialect):
    @property
    def streams(self):
        return "streamGenerateContent" in self.path

    @property
    def limit(self):
        return self.body.get("generationConfig", {}).get("maxOutputTokens")

    @property
    def temperature(self):
        return self.body.get("generationConfig", {}).get("temperature")

    def _parts(self, reply, texts):
        thought = [{"text": reply.thinking, "thought": True}] * bool(reply.thinking)
        return thought + [{"text": text} for text in texts if text]

    def whole(self, reply, parts=None):
        usage = {
            "promptTokenCount": PROMPT_TOKENS,
            "cachedContentTokenCount": reply.cached,
            "thoughtsTokenCount" if reply.thinking else "candidatesTokenCount": reply.tokens,
            "totalTokenCount": PROMPT_TOKENS + reply.tokens,
        }
        if reply.ending == "refusal":  # the prompt itself is blocked
            return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": usage}
        parts = self._parts(reply, [reply.text]) if parts is None else parts
        candidate = {
            "content": {"role": "model", "parts": parts},
            "finishReason": {"stop": "STOP", "filter": "SAFETY"}.get(reply.ending, "MAX_TOKENS"),
        }
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "m"}

    def events(self, reply):
        for part in self._parts(reply, reply.pieces):
            yield {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
        yield self.whole(reply, [])

    def error(self, reply):
        retry = {"@type": "google.rpc.RetryInfo", "retryDelay": f"{reply.wait}s"}
        names = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 404: "NOT_FOUND"}
        names |= {429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
        status = names.get(reply.status, "INTERNAL")
        error = {"code": reply.status, "message": reply.text, "status": status}
        return {"error": error | {"details": [retry] * bool(reply.wait)}}, {}


class Bedrock(Dialect):
    stream_type = "application/vnd.amazon.eventstream"

    @property
    def streams(self):
        return self.path.endswith("-stream")

    @staticmethod
    def frame(event):
        [(kind, payload)] = event.items()
        named = {":event-type": kind, ":message-type": "event", ":content-type": "application/json"}
        headers = b"".join(
            bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
            for name, value in named.items()
        )
        data = json.dumps(payload).encode()
        prelude = struct.pack(">II", len(headers) + len(data) + 16, len(headers))
        message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + data
        return message + struct.pack(">I", zlib.crc32(message))

    def error(self, reply):
        kinds = {
            503: "ServiceUnavailable",
            429: "Throttling",
            400: "Validation",
            404: "ResourceNotFound",
        }
        kind = f"{kinds.get(reply.status, 'InternalServer')}Exception"
        return {"message": reply.text}, {"x-amzn-ErrorType": kind}


class Converse(Bedrock):
    @property
    def limit(self):
        return self.body.get("inferenceConfig", {}).get("maxTokens")

    @property
    def temperature(self):
        return self.body.get("inferenceConfig", {}).get("temperature")

    def whole(self, reply):
        thought = {
            "reasoningContent": {"reasoningText": {"text": reply.thinking, "signature": "s"}}
        }
        content = [thought] * bool(reply.thinking) + [{"text": reply.text}] * bool(reply.text)
        words = {
            "stop": "end_turn",
            "length": "max_tokens",
            "refusal": "guardrail_intervened",
            "filter": "content_filtered",
            "context": "model_context_window_exceeded",
        }
        usage = {"inputTokens": PROMPT_TOKENS, "outputTokens": reply.tokens}
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": words[reply.ending],
            "usage": usage | {"totalTokens": PROMPT_TOKENS + reply.tokens},
            "metrics": {"latencyMs": 1},
        }

    def events(self, reply):
        whole = self.whole(reply)
        yield {"messageStart": {"role": "assistant"}}
        if reply.thinking:
            delta = {"reasoningContent": {"text": reply.thinking}}
            yield {"contentBlockDelta": {"contentBlockIndex": 0, "delta": delta}}
        for piece in reply.pieces:
            yield {"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"text": piece}}}
        yield {"messageStop": {"stopReason": whole["stopReason"]}}
        yield {"metadata": {"usage": whole["usage"], "metrics": whole["metrics"]}}


class Invoke(Bedrock, Messages):
    """Bedrock's InvokeModel, which carries Anthropic's format."""

    def events(self, reply):
        for event in super().events(reply):
            if event["type"] == "message_stop":
                counts = {"inputTokenCount": PROMPT_TOKENS, "outputTokenCount": reply.tokens}
                event["amazon-bedrock-invocationMetrics"] = counts
            yield {"chunk": {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}}

    def counts(self, reply):
        counts = {"input": PROMPT_TOKENS, "output": reply.tokens}
        return {f"x-amzn-bedrock-{kind}-token-count": count for kind, count in counts.items()}


class Ollama(Dialect):
    stream_type = "application/x-ndjson"

    @staticmethod
    def frame(event):
        return f"{json.dumps(event)}\n".encode()

    @property
    def limit(self):
        return self.body["options"].get("num_predict")

    @property
    def temperature(self):
        return self.body["options"].get("temperature")

    def events(self, reply):
        def chunk(**said):
            message = {"role": "assistant", "content": "", **said}
            return {"model": "m", "message": message, "done": False}

        if reply.thinking:
            yield chunk(thinking=reply.thinking)
        for piece in reply.pieces:
            yield chunk(content=piece) | (
                {"logprobs": logprobs([piece])} if self.wants_logprobs else {}
            )
        counts = {"prompt_eval_count": PROMPT_TOKENS, "eval_count": reply.tokens}
        reason = "stop" if reply.ending == "stop" else "length"
        yield chunk() | {"done": True, "done_reason": reason, **counts}

    def error(self, reply):
        return {"error": reply.text}, {}


def dialect_of(path, body):
    routes = {
        "/chat/completions": Completions,
        "/responses": Responses,
        "/v1/messages": Messages,
        "enerateContent": Gemini,
        "/converse": Converse,
        "/invoke": Invoke,
        "/api/chat": Ollama,
    }
    return next(dialect for route, dialect in routes.items() if route in path)(path, body)
