"""Direct replies: a stock phrase for small talk, and a language model for creative requests."""

from functools import cache
from importlib.util import find_spec

import numpy as np

from selfrag_graph.backends.chat import ChatBackend
from selfrag_graph.backends.local.gate import is_creative
from selfrag_graph.backends.prompted import PromptedModel
from selfrag_graph.base.sync_async import Steps, call
from selfrag_graph.models.onnx import DEFAULT_EMBEDDER, OnnxEmbeddings
from selfrag_graph.roles import Cost, Draft, Request

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

_ABOUT_ITSELF = "I'm an AI assistant that answers questions from your documents. Ask me about them."
_NEEDS_THE_EXTRA = (
    "I answer from your documents. Creative writing needs the `local` extra: "
    "pip install 'selfrag-graph[local]'"
)
# Each reply, with messages that it fits.
_REPLIES = {
    "Hello! What would you like to know?": [
        "hello",
        "hi",
        "good morning",
        "nice to meet you",
    ],
    "I'm fine, thank you. What would you like to know?": ["how are you", "how is it going"],
    "You're welcome!": ["thank you", "thanks, that helps", "I appreciate it", "good job"],
    "Goodbye!": ["goodbye", "bye, see you later", "good night", "I have to go"],
    "All right. Is there anything else that you'd like to know?": ["ok", "got it", "never mind"],
    _ABOUT_ITSELF: ["who are you", "what can you do", "where are you from", "how old are you"],
}
_CLOSE_ENOUGH = 0.45


def reply(request: Request) -> Steps[Draft]:
    if is_creative(request.question):
        if not (find_spec("torch") and find_spec("transformers")):
            return Draft(text=_NEEDS_THE_EXTRA, cost=Cost())
        writer = ChatBackend(PromptedModel(model_name=MODEL)).writer("writer")
        return (yield from call(writer, request))
    said = OnnxEmbeddings().embed_query(request.question)
    fits = {reply: float(max(examples @ said)) for reply, examples in _embedded().items()}
    best = max(fits, key=fits.__getitem__)
    return Draft(text=best if fits[best] > _CLOSE_ENOUGH else _ABOUT_ITSELF, model=DEFAULT_EMBEDDER)


@cache
def _embedded() -> dict[str, np.ndarray]:
    embed = OnnxEmbeddings().embed_documents
    return {reply: np.array(embed(messages)) for reply, messages in _REPLIES.items()}
