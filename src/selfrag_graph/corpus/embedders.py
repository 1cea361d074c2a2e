"""Build embedders from specs, and name them for a store's settings."""

import logging
import os
from collections.abc import Callable, Mapping

import numpy as np
from langchain_core.embeddings import Embeddings

from selfrag_graph.corpus.bert import BertEmbeddings
from selfrag_graph.corpus.store.tables import Vector
from selfrag_graph.errors import InputError, ModelError
from selfrag_graph.models.onnx import DEFAULT_EMBEDDER, OnnxEmbeddings
from selfrag_graph.models.providers import building, connection, server_of, without_keys
from selfrag_graph.text.language import is_english

logger = logging.getLogger(__name__)

_TIMEOUT = 60
# These override the base URL that a store remembers.
_URL_VARIABLES = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "azure_openai": ("AZURE_OPENAI_ENDPOINT",),
    "ollama": ("OLLAMA_HOST",),
}


class Embedder:
    """Wraps LangChain embeddings, so that a failure or a bad vector raises `ModelError`."""

    def __init__(self, embeddings: Embeddings | str, base_url: str | None = None) -> None:
        self._spec = None
        if isinstance(embeddings, str):
            self._spec, embeddings = embeddings, embedder_from(embeddings, base_url)
        self._embeddings = embeddings
        self.name = _name_of(embeddings)
        self._expects_english = self.name == f"local:{DEFAULT_EMBEDDER}"

    def settings(self, vector: Vector) -> dict[str, str]:
        """Return what a store saves about its embedder: name, base URL and dimensions."""
        server = server_of(self._embeddings)
        settings = {"embedder": self.name, "base_url": server, "dimensions": str(len(vector))}
        if self._spec and not _is_spec(self.name):  # its class's name can't build it again
            settings["spec"] = self._spec
        return settings

    def documents(self, texts: list[str]) -> Vector:
        # A stray foreign title among English texts is no cause for a warning, nor is a query.
        if self._expects_english and sum(map(is_english, texts)) < 0.9 * len(texts):
            self._expects_english = False
            logger.warning(
                "the embedder knows only English, and was given other text: index into a new "
                'store with --multilingual, or Corpus(embedder="multilingual")'
            )
        return self._embed(texts, self._embeddings.embed_documents)

    def query(self, text: str) -> Vector:
        [vector] = self._embed([text], lambda _: [self._embeddings.embed_query(text)])
        return np.asarray(vector)

    def _embed(self, texts: list[str], embed: Callable[[list[str]], list[list[float]]]) -> Vector:
        try:
            vectors = np.array(embed(texts), np.float32)
        except ModelError:
            raise
        except Exception as error:
            said = without_keys(str(error), self._embeddings)
            raise ModelError(f"the embedder {self.name} failed: {said}") from error
        if vectors.shape[:-1] != (len(texts),) or not (vectors.size and np.isfinite(vectors).all()):
            raise ModelError(f"the embedder {self.name} did not give a finite vector for each text")
        return vectors


def embedder_from(spec: str, base_url: str | None = None) -> Embeddings:
    kind, _, name = spec.partition(":")
    if kind == "local":
        return OnnxEmbeddings(name or DEFAULT_EMBEDDER)
    if spec == "multilingual":
        return BertEmbeddings()
    unknown = (
        f"unknown embedder {spec!r}: use local, multilingual, local:NAME or PROVIDER:NAME, "
        "such as openai:NAME or ollama:NAME"
    )
    if not (kind and name):
        raise InputError(unknown)
    from langchain.embeddings import init_embeddings

    with building(kind, unknown):
        options = connection(kind, base_url)
        if kind in ("openai", "azure_openai"):
            # The length check would download a tokenizer, and chunks are short.
            options |= {"check_embedding_ctx_length": False, "timeout": _TIMEOUT}
        elif kind == "ollama":
            options["client_kwargs"] = {"timeout": _TIMEOUT}
        return init_embeddings(name, provider=kind, **options)


def embedder_of_store(settings: Mapping[str, str], base_url: str | None, store: str) -> Embedder:
    """Build the embedder that a store's settings name."""
    spec = settings.get("spec", settings["embedder"])
    if not ("spec" in settings or _is_spec(spec)):
        raise InputError(
            f"the store {store} was built with the embedder {spec}: "
            "pass that as Corpus(..., embedder=)"
        )
    variables = _URL_VARIABLES.get(spec.partition(":")[0], ())
    if not (base_url or any(map(os.environ.get, variables))):
        base_url = settings.get("base_url")
    return Embedder(spec, base_url)


def _is_spec(name: str) -> bool:
    return name.partition(":")[0] in ("local", "multilingual", "openai")


def _name_of(embeddings: Embeddings) -> str:
    """Name an embedder by its spec, such as `openai:NAME`, or else by its class and model."""
    if isinstance(embeddings, BertEmbeddings):
        return "multilingual"
    kind = type(embeddings).__name__
    kind = {"OnnxEmbeddings": "local", "OpenAIEmbeddings": "openai"}.get(kind, kind)
    for attribute in ("model", "model_name", "model_id"):
        if isinstance(model := getattr(embeddings, attribute, None), str):
            return f"{kind}:{model}"
    return kind
