"""Direct replies from a small language model."""

import re

from selfrag_graph.backends.chat import ChatBackend
from selfrag_graph.backends.local.gate import is_creative
from selfrag_graph.backends.local.prompted import PromptedModel
from selfrag_graph.base.sync_async import Steps, call
from selfrag_graph.roles import Draft, Request
from selfrag_graph.text.words import terms

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"

_ABOUT_ITSELF = "I'm an AI assistant that answers questions from your documents. Ask me about them."
_NAME_OR_FIGURE = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+|\d+")


def reply(request: Request) -> Steps[Draft]:
    """Asked about itself, the model invents a name, an age or a city. Such replies are replaced."""
    writer = ChatBackend(PromptedModel(model_name=MODEL)).writer("writer")
    draft = yield from call(writer, request)
    invented = terms(" ".join(_NAME_OR_FIGURE.findall(draft.text))) - terms(request.question)
    if invented and re.search(r"\b(?:I|[Mm]y)\b", draft.text) and not is_creative(request.question):
        return draft.model_copy(update={"text": _ABOUT_ITSELF, "note": "replaced made-up facts"})
    return draft
