"""Fill in a pydantic model from documents: one call drafts every field, and one checks them all."""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, zip_longest
from typing import Any, Generic, TypeVar, get_args, get_origin

from langchain_core.documents import Document
from langchain_core.embeddings import FakeEmbeddings
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel, RootModel, create_model, field_validator, model_validator

from selfrag_graph.backends.chat import ChatBackend
from selfrag_graph.backends.chat.client import is_chat_model
from selfrag_graph.backends.chat.prompts import EXTRACT
from selfrag_graph.backends.chat.rendering import for_writer, unescape
from selfrag_graph.backends.resolve import BackendLike
from selfrag_graph.backends.specs import backend_from
from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps, Stepwise, call, side_by_side
from selfrag_graph.core.fields import CheckedField, Place, sifted
from selfrag_graph.core.policy import Policy
from selfrag_graph.corpus.corpus import Corpus, chunks_in
from selfrag_graph.errors import InputError, ModelError, TooLongError
from selfrag_graph.graphs.checking import Checker, meanings
from selfrag_graph.retrievers.query import Query
from selfrag_graph.retrievers.search import RetrieverLike, as_search
from selfrag_graph.roles import Request

Schema = TypeVar("Schema", bound=BaseModel)

_HITS_A_FIELD = 5
_MOST_CHARS = 500_000  # past this, providers refuse a request in ways that don't name the context


class Extraction(BaseModel, Generic[Schema]):
    """What `extract` found."""

    value: Schema
    """Your model. A field that isn't backed is None, even if it is required or has a default."""
    fields: dict[str, CheckedField]
    """By path, such as `items.0.price`: each value's citations, or the reason that it is empty."""
    searched: bool
    """Whether the model saw only what searches found, so that a value or an item may be missed."""


def extract(
    schema: type[Schema], documents: Any, backend: BackendLike, *, policy: Policy | None = None
) -> Extraction[Schema]:
    """Fill in a pydantic model, and keep only the values that the documents back.

    Args:
        schema: The model. Its docstring and its fields' descriptions say what is wanted.
        documents: A text, a `Path`, a `Document`, a list of those, or a retriever.
        backend: A chat model, or a spec such as `openai:gpt-4.1-mini`.
        policy: For `min_support`.
    """
    return Extractor(schema, backend, policy).invoke(documents)


async def aextract(
    schema: type[Schema], documents: Any, backend: BackendLike, *, policy: Policy | None = None
) -> Extraction[Schema]:
    """Fill in a pydantic model, in async code. It has `extract`'s arguments."""
    return await Extractor(schema, backend, policy).ainvoke(documents)


class Extractor(Stepwise[Any, Extraction[Any]]):
    def __init__(self, schema: type[BaseModel], backend: Any, policy: Policy | None = None) -> None:
        super().__init__(self._extract, "extract")
        if not isinstance(schema, type) or _models_in(schema) != [schema]:
            raise InputError(f"the schema is a pydantic model's class, not {schema!r:.60}")
        chat: Any = backend_from(backend) if isinstance(backend, str) else backend
        chat = ChatBackend(chat) if is_chat_model(chat) else chat
        if not isinstance(chat, ChatBackend):
            raise InputError("extract needs a chat model, such as openai:gpt-4.1-mini")
        self._schema, self._writer = schema, chat.writer("writer")
        self._checker = Checker(chat, policy)

    def _extract(self, documents: Any) -> Steps[Extraction[Any]]:
        if not (callable(documents) or hasattr(documents, "invoke")):
            passages = yield from call(RunnableLambda(passages_in), documents)
            with suppress(TooLongError):
                return (yield from self._filled(passages, searched=False))
            documents = yield from call(RunnableLambda(_retriever_over), passages)
        queries = [Query(text, None, _HITS_A_FIELD) for text in meanings(self._schema)]
        hits = yield from side_by_side(*map(as_search(documents), queries))
        # Each field's best hit comes first, so that it is the last to go.
        found = Passage.distinct(filter(None, chain(*zip_longest(*hits))))
        while len(found) > 1:
            with suppress(TooLongError):
                return (yield from self._filled(found, searched=True))
            found = found[: len(found) * 2 // 3]
        return (yield from self._filled(found, searched=True))

    def _filled(self, passages: list[Passage], *, searched: bool) -> Steps[Extraction[Any]]:
        checked: dict[Place, CheckedField] = {}
        draft = (yield from self._draft(passages)) if passages else {}
        value = _typed(self._schema, draft, (), checked)
        for place, field in (yield from self._checker.fields(value, passages, "")).items():
            checked[place] = field if field.citations else CheckedField()
        value, placed = sifted(value, checked)
        fields = {field.path: field for field in placed.values()}
        return Extraction(value=value, fields=fields, searched=searched)

    def _draft(self, passages: list[Passage]) -> Steps[dict[str, Any]]:
        if sum(len(passage.text) for passage in passages) > _MOST_CHARS:
            raise TooLongError(f"a passage has over {_MOST_CHARS:,} characters: split it")
        schema = json.dumps(self._schema.model_json_schema(by_alias=False), ensure_ascii=False)
        data = for_writer(Request(question=schema, passages=passages))
        prompt = f"{EXTRACT.system}\n\n{data}\n\n{EXTRACT.ask}"
        reply = (yield from call(self._writer, Request(question=prompt, verbatim=True))).text
        with suppress(ValueError):
            draft, _ = json.JSONDecoder().raw_decode(unescape(reply[reply.index("{") :]))
            if not draft or draft.keys() & self._schema.model_fields.keys():
                return dict(draft)
        raise ModelError(f"the reply is cut off, or is not the JSON asked for: {reply!r:.200}")


def passages_in(documents: Any) -> list[Passage]:
    """Read and cut documents with a corpus. It isn't searched, so any vectors will do."""
    if isinstance(documents, list | tuple):
        return [passage for each in documents for passage in passages_in(each)]
    if isinstance(documents, Passage):
        return [documents]
    if isinstance(documents, str) and os.path.lexists(documents):
        raise InputError(f"a string is a document's text: to read a file, give Path({documents!r})")
    corpus = Corpus(embedder=FakeEmbeddings(size=2))
    corpus.add([Document(documents) if isinstance(documents, str) else documents])
    return [*map(Passage.model_validate, chunks_in(corpus))]


def _retriever_over(passages: list[Passage]) -> RetrieverLike:
    corpus = Corpus()
    corpus.add(Document(f"{p.heading}\n{p.text}", id=str(n)) for n, p in enumerate(passages))
    return lambda query, _: [passages[int(str(hit.id))] for hit in corpus.search(query)]


def _typed(annotation: Any, value: Any, place: Place, invalid: dict[Place, CheckedField]) -> Any:
    """Validate a draft one field at a time. A field that fails is None, and goes into `invalid`."""
    if isinstance(value, list) or (value is None and get_origin(annotation) is list):
        items = [each for each in value or [] if each is not None]
        return [_typed(annotation, each, (*place, n), invalid) for n, each in enumerate(items)]
    if not (isinstance(value, dict) and (models := _models_in(annotation))):
        return None if value == "" else value
    model = max(models, key=lambda each: len(each.model_fields.keys() & value.keys()))
    given = {
        name: _typed(field.annotation, value.get(name), (*place, name), invalid)
        for name, field in model.model_fields.items()
    }
    valid = dict(_lenient(model).model_validate(given, strict=False, by_alias=False, by_name=True))
    for name in given:
        if valid[name] is None and given[name] not in (None, []):
            invalid[*place, name] = CheckedField(reason="invalid")
    return model.model_construct(**valid)


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type(BaseModel)):
        return [] if issubclass(annotation, RootModel) else [annotation]
    inner: Sequence[Any] = () if get_origin(annotation) in (dict, Mapping) else get_args(annotation)
    return [model for each in inner for model in _models_in(each)]


@cache
def _lenient(model: type[BaseModel]) -> Any:
    """A subclass in which any field may be empty. Rules across fields can't allow for that."""

    def or_none(value: Any, validate: Any) -> Any:
        with suppress(ValueError):
            return None if value is None else validate(value)

    rules = model.__pydantic_decorators__.model_validators
    off: dict[str, Any] = {name: model_validator(mode="after")(lambda self: self) for name in rules}
    lenient = {"or_none": field_validator("*", mode="wrap")(or_none)}
    return create_model(model.__name__, __base__=model, __validators__=off | lenient)
