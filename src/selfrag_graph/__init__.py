"""Self-RAG as a LangGraph library: every sentence checked and cited, or an honest abstention."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from selfrag_graph.base.passage import Passage
    from selfrag_graph.core.policy import Policy
    from selfrag_graph.core.result import Answer
    from selfrag_graph.corpus import Corpus
    from selfrag_graph.errors import InputError, ModelError, StoreError
    from selfrag_graph.evaluation import calibrate, evaluate
    from selfrag_graph.graphs import acheck, build_graph, build_long_graph, build_plain_graph, check
    from selfrag_graph.graphs.extraction import aextract, extract
    from selfrag_graph.integrations.middleware import GroundingMiddleware
    from selfrag_graph.integrations.stepper import Stepper
    from selfrag_graph.integrations.tool import as_tool
    from selfrag_graph.roles import Draft, Request, Verdict

__all__ = [
    "Answer",
    "Corpus",
    "Draft",
    "GroundingMiddleware",
    "InputError",
    "ModelError",
    "Passage",
    "Policy",
    "Request",
    "Stepper",
    "StoreError",
    "Verdict",
    "acheck",
    "aextract",
    "as_tool",
    "build_graph",
    "build_long_graph",
    "build_plain_graph",
    "calibrate",
    "check",
    "evaluate",
    "extract",
]

# Names load on first use, so that `selfrag --help` doesn't wait for Chroma or LangGraph.
_MODULES = {
    "base.passage": ["Passage"],
    "core.policy": ["Policy"],
    "core.result": ["Answer"],
    "corpus": ["Corpus"],
    "errors": ["InputError", "ModelError", "StoreError"],
    "evaluation": ["calibrate", "evaluate"],
    "graphs": ["acheck", "build_graph", "build_long_graph", "build_plain_graph", "check"],
    "graphs.extraction": ["aextract", "extract"],
    "integrations.middleware": ["GroundingMiddleware"],
    "integrations.stepper": ["Stepper"],
    "integrations.tool": ["as_tool"],
    "roles": ["Draft", "Request", "Verdict"],
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
