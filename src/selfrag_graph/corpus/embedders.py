"""Build embedders from specs, and name them for a store's settings."""

import logging
import os
from collections.abc import Callable, Mapping

import numpy as np
from langchain_core.embeddings import Embeddings

from selfrag_graph.corpus.bert import BertEmbeddings
from selfrag_graph.corpus.store.catalog import Vector
from selfrag_graph.errors import InputError, ModelError
from selfrag_graph.models.onnx import DEFAULT_EMBEDDER, OnnxEmbeddings
from selfrag_graph.models.providers import endpoint, without_secrets
from selfrag_graph.text.language import is_english

logger = logging.getLogger(__name__)


class Embedder:
    """Wraps LangChain embeddings, so that a failure or a bad vector raises `ModelError`."""

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        self.name = _name_of(embeddings)
        self._expects_english = self.name == f"local:{DEFAULT_EMBEDDER}"

    def settings(self, vector: Vector) -> dict[str, str]:
        """Return what a store saves about its embedder: name, base URL and dimensions."""
        server = getattr(self._embeddings, "openai_api_base", None)
        server = without_secrets(server) if server else ""
        return {"embedder": self.name, "base_url": server, "dimensions": str(len(vector))}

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
            raise ModelError(f"the embedder {self.name} failed: {error}") from error
        if vectors.shape[:-1] != (len(texts),) or not (vectors.size and np.isfinite(vectors).all()):
            raise ModelError(f"the embedder {self.name} did not give a finite vector for each text")
        return vectors


def embedder_from(spec: str, base_url: str | None = None) -> Embeddings:
    kind, _, name = spec.partition(":")
    if kind == "local":
        return OnnxEmbeddings(name or DEFAULT_EMBEDDER)
    if spec == "multilingual":
        return BertEmbeddings()
    if kind == "openai" and name:
        from langchain_openai import OpenAIEmbeddings

        url, key = endpoint("openai", base_url)
        # The length check would download a tokenizer, and chunks are short.
        return OpenAIEmbeddings(
            model=name, base_url=url, api_key=key, check_embedding_ctx_length=False, timeout=60
        )
    raise InputError(
        f"unknown embedder {spec!r}: use local, multilingual, local:NAME or openai:NAME"
    )


def embedder_of_store(settings: Mapping[str, str], base_url: str | None, store: str) -> Embeddings:
    """Build the embedder that a store's settings name."""
    name = settings["embedder"]
    if name.partition(":")[0] not in ("local", "multilingual", "openai"):
        raise InputError(
            f"the store {store} was built with the embedder {name}: "
            "pass that as Corpus(..., embedder=)"
        )
    given = base_url or os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
    return embedder_from(name, given or settings.get("base_url"))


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
