"""Twenty questions about the example handbook, with a capable model's replies to the real prompts.

The replies are model-written, each from its prompt alone. They are stored under the prompt's
digest, so a change to a prompt or to the search needs new ones.
"""

import json
from datetime import date
from pathlib import Path

import pytest
from langchain_core.language_models import SimpleChatModel

from selfrag_graph import build_graph
from selfrag_graph.base.passage import digest

pytestmark = pytest.mark.models

LINES = Path(__file__).with_name("recorded.jsonl").read_text(encoding="utf-8").splitlines()
ROWS = [json.loads(line) for line in LINES]


class Recorded(SimpleChatModel):
    replies: dict[str, str]
    _llm_type = "recorded"

    def _call(self, messages, *arguments, **options):
        return self.replies[digest("\n".join(message.text for message in messages))]


@pytest.mark.parametrize("row", ROWS, ids=[row["input"]["question"] for row in ROWS])
def test_a_capable_models_replies_give_the_right_outcome(handbook, row):
    graph = build_graph(handbook.as_retriever(), Recorded(replies=row["replies"]))
    result = graph.invoke(row["input"], context={"today": date(2027, 1, 2)})
    assert result["status"] == row["status"]
    assert all(words in result["answer"] for words in row["says"])
    assert not any("unreadable" in entry for entry in result["trace"])
    assert result["usage"]["calls"] == len(row["replies"])
