"""A chat model that gives recorded replies, and collects the prompts that have none yet."""

import json
from pathlib import Path

from langchain_core.language_models import SimpleChatModel

from benchmarks.grading import read_rows
from selfrag_graph.base.passage import digest


class Unrecorded(BaseException):
    """Stops a question. An `Exception` would be taken for an outage, and the graph would go on."""


class Replay(SimpleChatModel):
    replies: dict[str, str]
    """By the digest of the prompt, so that a changed prompt gets no stale reply."""
    wanted: dict[str, list[str]] = {}  # noqa: RUF012  (pydantic copies a default)
    sent: list[tuple[str, int]] = []  # noqa: RUF012
    """The key and the length of each prompt."""

    @classmethod
    def load(cls, path: Path):
        rows = read_rows(path) if path.exists() else []
        return cls(replies={row["key"]: row["reply"] for row in rows})

    @property
    def _llm_type(self):
        return "replay"

    def _call(self, messages, *arguments, **options):
        texts = [message.text for message in messages]
        key = digest("\n".join(texts))
        self.sent.append((key, sum(map(len, texts))))
        if key not in self.replies:
            self.wanted[key] = texts
            raise Unrecorded
        return self.replies[key]

    def save_wanted(self, path: Path):
        rows = ({"key": key, "messages": texts} for key, texts in self.wanted.items())
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
