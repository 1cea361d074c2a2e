"""The reflection backend."""

import os
from collections.abc import Mapping
from threading import Lock
from typing import Any

from langchain_core.runnables import RunnableLambda

from selfrag_graph.backends.local.rewriter import keyword_rewriter
from selfrag_graph.backends.reflection.codec import Codec
from selfrag_graph.backends.reflection.engine import Engine
from selfrag_graph.backends.reflection.roles import ReflectionRoles
from selfrag_graph.backends.reflection.source import Source
from selfrag_graph.errors import InputError, require_extra
from selfrag_graph.models import MAX_CONCURRENCY, TIMEOUT
from selfrag_graph.models.hub import loading
from selfrag_graph.models.pretrained import device, for_inference
from selfrag_graph.models.providers import check_url
from selfrag_graph.roles import Judge, JudgeName, Role, Writer, WriterName

_SMALL = 1e9
_CAUTION = 2.7
"""The shipped model rates wrong drafts highly too. This was fitted on tuning questions."""


class ReflectionBackend:
    """Play every role with one model that was fine-tuned to write reflection tokens.

    The model loads on first use. Roles from the same backend share its prefix cache.

    Args:
        model: A hub name or a folder, with a whole model or an adapter. None is the shipped one.
        base_url: llama.cpp's server or vLLM's, serving that model. Only its tokenizer loads here.
        cache_tokens: The most tokens whose keys and values are kept, when the model runs here.
        timeout: The seconds that one request to a server may take.
        max_concurrency: The most requests to it in flight.
        model_kwargs: For transformers' `from_pretrained`, such as `device_map` and `dtype`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        base_url: str | None = None,
        cache_tokens: int = 8192,
        timeout: float = TIMEOUT,
        max_concurrency: int = MAX_CONCURRENCY,
        model_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        require_extra("local", "transformers", *([] if base_url else ["torch", "peft"]))
        if cache_tokens < 0:
            raise InputError(f"cache_tokens must be at least 0, not {cache_tokens}")
        if base_url and model_kwargs:
            raise InputError("model_kwargs are for a model that loads here, not one on a server")
        self._source = Source(None if model is None else os.fspath(model), model_kwargs)
        self._base_url = base_url and check_url(base_url)
        self._cache_tokens, self._limits = cache_tokens, (timeout, max_concurrency)
        self._caution = _CAUTION if model is None else 0.0
        self._loaded: ReflectionRoles | None = None
        self._loading = Lock()

    def judge(self, name: JudgeName) -> Judge:
        return self._role(name, name)

    def writer(self, name: WriterName) -> Writer:
        if name == "rewriter":  # the paper's model isn't trained to write queries
            return keyword_rewriter()
        return self._role(name, "write")

    def _role(self, name: str, method: str) -> Role[Any]:
        whole = RunnableLambda(lambda batch: getattr(self._roles(), method)(batch), name=name)
        cautious = self._caution and name == "utility"
        return Role(
            whole,
            identity=self._source.identity + (f", caution {self._caution}" if cautious else ""),
            remote=bool(self._base_url),
            chunks=True,
        )

    def _roles(self) -> ReflectionRoles:
        with self._loading:
            if self._loaded is None:
                codec = self._source.codec()
                engine = self._engine(codec)
                self._loaded = ReflectionRoles(self._source.name, codec, engine, self._caution)
            return self._loaded

    def _engine(self, codec: Codec) -> Engine:
        if self._base_url:
            from selfrag_graph.backends.reflection.servers import connect

            return connect(self._base_url, self._source.name, codec, *self._limits)
        from selfrag_graph.backends.reflection.in_process import TransformersEngine

        # Half precision is far slower than single on most processors, and it rounds away much of
        # what a small model's adapter changes.
        single = device() == "cpu" or self._source.manifest.get("parameters", _SMALL) < _SMALL
        model = self._source.model("float32" if single else "auto")
        with loading(self._source.name):
            model = for_inference(model, self._source.model_kwargs)
        engine = TransformersEngine(model, codec.ids.values(), self._cache_tokens)
        engine.check(self._source.name)
        return engine
