"""A chat model that gives recorded replies, and collects the prompts that have none yet."""

import json
from contextlib import suppress
from datetime import date
from pathlib import Path

from langchain_core.language_models import SimpleChatModel

from benchmarks.documents import corpus_of, input_of
from benchmarks.grading import read_rows
from selfrag_graph import Corpus
from selfrag_graph.base.passage import digest

TODAY = date(2027, 1, 2)  # it is in the prompts, so another day would need other replies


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
        return self.reply(key, messages)

    def reply(self, key, messages):
        if key not in self.replies:
            self.wanted[key] = [message.text for message in messages]
            raise Unrecorded
        return self.replies[key]

    def save_wanted(self, path: Path):
        rows = ({"key": key, "messages": texts} for key, texts in self.wanted.items())
        path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def retriever_of(folder, work):
    """A store that is in the work folder is searched as it is, whichever release made it."""
    store = work / f"{folder.name}-store"
    return (Corpus(store) if store.exists() else corpus_of(folder, work)).as_retriever()


def run(graph, model, row):
    """The `result`, or None while a reply is lacking, the `calls`, and their prompts' `text`."""
    model.sent.clear()
    result = None
    with suppress(Unrecorded):
        result = graph.invoke(input_of(row), context={"today": TODAY})
    text = sum(length for _, length in model.sent)
    return {"result": result, "calls": len(model.sent), "text": text}


def conclude(cases, model, work, report):
    """Save the results and the prompts that lack a reply, and report on each run that is whole."""
    model.save_wanted(work / "wanted.jsonl")
    (work / "results.json").write_text(json.dumps(cases, default=str), encoding="utf-8")
    for name, done in cases.items():
        if waiting := sum(case["result"] is None for case in done):
            print(f"{name}: {waiting} questions wait for replies to the prompts in wanted.jsonl")
        else:
            report(name, done)
