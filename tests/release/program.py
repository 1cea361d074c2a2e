"""A user's program. Each release ran it to write the fixtures, and the tests run it to open them.

It imports only public names, and nothing from the other tests, so that it stays as it was.
"""

import json
import re
import zlib
from collections import Counter
from pathlib import Path

import httpx
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import FakeListChatModel
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

from selfrag_graph import Request, build_graph, build_long_graph
from selfrag_graph.backends import backend_from
from selfrag_graph.testing import FakeBackend

FIXTURES = Path(__file__).parent / "fixtures"
RELEASES = ["0.1.0", "0.2.0"]

REFUNDS = "Refunds take 5 days."
QUESTION = {"question": "How long do refunds take?"}
NOTE = Document("The café opens at 8.", id="cafe", metadata={"team": ["staff"], "year": 2024})
SHOP = {"team": "shop", "year": 2025}
JUDGES = ["gate", "relevance", "support", "utility"]

# For each thread: the question, the passages found, and a draft other than the first passage.
REVIEWS = {
    "plain": (QUESTION["question"], [REFUNDS], None),
    "two_parts": ("How long do refunds take, and what does shipping cost?", [REFUNDS], None),
    "conflict": (QUESTION["question"], [REFUNDS, "Refunds take 14 days."], None),
    "signpost_and_sum": (
        "What do the seats cost?",
        ["The team has 3 seats at $20."],
        "Here is how it works. That is $60 in all.",
    ),
}

# The second answer is wrong, and the third question is one that the graph abstains on.
LABELLED = [
    QUESTION | {"answers": ["5 days"]},
    {"question": "How long do refunds by cheque take?", "answers": ["10 days"]},
    {"question": "What does shipping cost?", "answers": ["$8"]},
]
ALL_RIGHT = [{"question": f"How long does refund {n} take?", "answers": ["5"]} for n in range(40)]


class Shop:
    """A graph whose roles are functions. It counts their calls."""

    def __init__(self, texts=(REFUNDS,), draft=None, **options):
        self.texts, self.draft, self.calls, self.requests = texts, draft, Counter(), {}
        roles = {name: getattr(self, name) for name in [*JUDGES, "writer", "rewriter"]}
        self.graph = build_graph(self.retriever, **roles | options)

    def retriever(self, query, filter):
        return [Document(text, id=f"doc{n}") for n, text in enumerate(self.texts, 1)]

    def gate(self, request):
        return self._reply("gate", request, "retrieve")

    def relevance(self, request):
        return self._reply("relevance", request, {"relevant": 0.9, "irrelevant": 0.1})

    def writer(self, request):
        return self._reply("writer", request, self.draft or request.passages[0].text)

    def support(self, request):
        evidence = " ".join(passage.text for passage in request.passages)
        backed = all(figure in evidence for figure in re.findall(r"\d+", request.draft))
        return self._reply("support", request, {"full": 0.9, "none": 0.1} if backed else "none")

    def utility(self, request):
        useful = "shipping" not in request.question
        return self._reply("utility", request, {"5": 0.8, "3": 0.2} if useful else 1)

    def rewriter(self, request):
        return self._reply("rewriter", request, request.question)

    def _reply(self, role, request, reply):
        self.calls[role] += 1
        self.requests[role] = request
        return reply


class HashedWords(Embeddings):
    model = "hashed-words"

    def __init__(self):
        self.embedded = []

    def embed_documents(self, texts):
        self.embedded += texts
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        slots = Counter(zlib.crc32(word.encode()) % 32 for word in re.findall(r"\w+", text.lower()))
        return [slots[slot] + 0.01 for slot in range(32)]


class Chat(FakeListChatModel):
    """It has all that a cache's key takes from a provider's client, and calls no server."""

    model_name: str = "fake"
    openai_api_base: str = "https://chat.example/v1"
    temperature: float = 0.5


class TwoCalls:
    """A graph on one chat model, whose client reaches a function in place of a server."""

    def __init__(self, **options):
        self.calls = []
        model = ChatOpenAI(
            model="gpt-4.1-mini",
            base_url="https://chat.example/v1",
            api_key="none",
            http_client=httpx.Client(transport=httpx.MockTransport(self._reply)),
        )
        self.graph = build_graph(refunds, model, **options)

    def _reply(self, request):
        prompt = json.loads(request.content)["messages"][0]["content"]
        if "USEFUL" in prompt:
            call, text = "check", '1: yes 98 "Refunds take 5 days"\nUSEFUL: 90'
        else:
            call, text = "draft", "Refunds take 5 days [passage 1].\nRELEVANT: 1"
        self.calls.append(call)
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}
        return httpx.Response(200, json={"model": "m", "choices": [choice], "usage": usage})


def refunds(query, filter):
    return [Document(REFUNDS, id="doc1")]


def fake_graph(name, **options):
    build = {"half_answer": build_graph, "long": build_long_graph}[name]
    return build(refunds, FakeBackend(), **options)


def parent_of(graph, checkpointer):
    desk = StateGraph(MessagesState).add_node("documents", graph).add_edge(START, "documents")
    return desk.compile(checkpointer=checkpointer)


def reviews_of(release):
    """Only 0.1.0 splits questions and passes sums for roles that are functions."""
    return list(REVIEWS) if release == "0.1.0" else ["plain", "conflict"]


def thread(name):
    return {"configurable": {"thread_id": name}}


def ask_chat_judges(cache):
    replies = {"gate": "search", "relevance": "yes", "support": "yes", "utility": "5"}
    judges = {name: Chat(responses=[reply]) for name, reply in replies.items()}
    return Shop(cache=cache, **judges).graph.invoke(QUESTION)


def ask_local_critics(cache):
    judges = dict.fromkeys(JUDGES, backend_from("critics"))
    return Shop(draft="A refund takes 5 days.", cache=cache, **judges).graph.invoke(QUESTION)


def light_probabilities(folder):
    critics = backend_from(f"critics:{folder}")
    passages = [{"id": "doc1", "text": REFUNDS}]
    requests = [
        Request(**QUESTION, passages=passages, draft="A refund takes 5 days."),
        Request(question="Who pays for postage?", passages=passages, draft="Refunds are quick."),
    ]
    return {
        role: [critics.judge(role).invoke(request).probabilities for request in requests]
        for role in JUDGES
    }
