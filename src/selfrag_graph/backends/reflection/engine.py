"""The interface of whatever runs a reflection model: transformers, or a server."""

from dataclasses import dataclass
from typing import Protocol, Self

from selfrag_graph.backends.reflection.codec import Ids


@dataclass(frozen=True)
class Reading:
    logprobs: dict[int, float]
    """The next token's, by id: for every reflection token, or for a server's top few tokens."""
    processed: int
    """How many of the prompt's tokens weren't in a cache."""


@dataclass(frozen=True)
class Completion:
    ids: Ids
    """The generated tokens, without the stop token."""
    logprobs: list[float]
    stop: int | None
    """The token that stopped it. None if it ran to the limit."""
    processed: int

    @classmethod
    def of(cls, ids: list[int], logprobs: list[float], stop: Ids, processed: int) -> Self:
        """Cut the generated `ids` and their `logprobs` at the first of the `stop` tokens."""
        end = next((place for place, id in enumerate(ids) if id in stop), len(ids))
        return cls(tuple(ids[:end]), logprobs[:end], next(iter(ids[end:]), None), processed)


class Engine(Protocol):
    """Run a model on a batch of prompts. Implementations are thread-safe."""

    context: int
    """The most tokens in a prompt and its completion."""

    def read(self, prompts: list[Ids]) -> list[Reading]: ...

    def complete(self, prompts: list[Ids], stop: Ids, limit: int) -> list[Completion]:
        """Decode greedily, up to one of the `stop` tokens or for `limit` tokens."""
        ...
