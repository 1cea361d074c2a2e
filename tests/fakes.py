"""Scripted stand-ins, for tests of control flow."""

import math
import zlib
from collections import defaultdict

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings

from selfrag_graph import Policy, build_graph
from selfrag_graph.testing import FakeBackend
from selfrag_graph.text.words import terms

REFUNDS = "Returns are open for 30 days. Refunds take 5 days. Gift cards are final."
SHIPPING = "Shipping costs $8. Orders leave within 2 days."
QUESTION = {"question": "How long do refunds take?"}
SEPARATE = Policy(calls="separate")


def documents(*texts):
    return [Document(text, id=f"doc{n}") for n, text in enumerate(texts, 1)]


def verbatim(request):
    return "full" if request.draft in request.passages[0].text else "none"


class Script:
    """A graph whose roles are functions that record their requests.

    A role is given as a function, a constant, or a list of answers whose last one repeats.
    A `FakeBackend` is passed on as it is, for the rules that its roles have.
    """

    def __init__(self, found=None, *, policy=None, options=None, build=build_graph, **roles):
        self.asked = defaultdict(list)
        found = documents(REFUNDS, SHIPPING) if found is None else found
        roles = {
            "gate": "retrieve",
            "relevance": lambda r: "relevant" if "Refunds" in r.passages[0].text else "irrelevant",
            "writer": "Refunds take 5 days.",
            "support": verbatim,
            "utility": 5,
            "rewriter": "refund time",
            **roles,
        }

        def retriever(query, filter):
            self.asked["retriever"].append((query, filter))
            return found(query) if callable(found) else found

        self.graph = build(
            retriever,
            policy=Policy(**policy or {}),
            **{name: self._role(name, answer) for name, answer in roles.items()},
            **options or {},
        )

    def run(self, input=QUESTION, *args, **kwargs):
        return self.graph.invoke(input, *args, **kwargs)

    def _role(self, name, answer):
        if isinstance(answer, FakeBackend):
            return answer

        def role(request):
            self.asked[name].append(request)
            if isinstance(answer, list):
                return answer[min(len(self.asked[name]), len(answer)) - 1]
            return answer(request) if callable(answer) else answer

        return role


def path_of(result):
    return [entry["node"] for entry in result["trace"]]


def entry_of(result, node):
    return next(entry for entry in result["trace"] if entry["node"] == node)


class WordEmbeddings(Embeddings):
    """Hashed bags of words. It records what it embeds."""

    def __init__(self, size=256, model="words"):
        self.size, self.model, self.embedded = size, model, []

    def embed_documents(self, texts):
        self.embedded += texts
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        vector = [0.01] * self.size
        for term in terms(text):
            vector[zlib.crc32(term.encode()) % self.size] += 1
        return [value / math.hypot(*vector) for value in vector]
