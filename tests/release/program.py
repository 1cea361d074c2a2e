"""A user's program. The release ran it to write the fixtures, and the tests run it to open them.

It imports only public names, and nothing from the other tests, so that it stays as it was.
"""

import re
import zlib
from collections import Counter
from pathlib import Path

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import FakeListChatModel

from selfrag_graph import Request, build_graph
from selfrag_graph.backends import backend_from

FIXTURES = Path(__file__).parent / "fixtures"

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
