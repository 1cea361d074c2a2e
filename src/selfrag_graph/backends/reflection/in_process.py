"""The engine that runs a model in this process, with transformers."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import torch
from transformers import DynamicCache

from selfrag_graph.backends.reflection.cache import Prefix, PrefixCache
from selfrag_graph.backends.reflection.codec import Ids
from selfrag_graph.backends.reflection.engine import Completion, Reading
from selfrag_graph.errors import ModelError
from selfrag_graph.models.hub import TOO_LARGE, is_out_of_memory
from selfrag_graph.models.pretrained import TURN, input_device

T = TypeVar("T")


def context_length(model: Any) -> int:
    return getattr(model.config, "max_position_embeddings", 2048)


class TransformersEngine:
    """Prefill each prompt alone, which needs no padding, and decode a batch together.

    The reflection tokens' log-probabilities are cached at every step. So judging the support and
    utility of a draft that this engine wrote needs no further pass.
    """

    def __init__(self, model: Any, token_ids: Iterable[int], cache_tokens: int) -> None:
        self._model = model.eval()
        self._token_ids = list(token_ids)
        self._cache = PrefixCache(cache_tokens)
        renamed = "cache" in inspect.signature(model.forward).parameters  # in transformers 5
        self._cache_argument = "cache" if renamed else "past_key_values"
        self.context = context_length(model)
        self._devices: list[torch.device] = []
        """Where each layer keeps its keys and values. A device map may spread them."""

    def check(self, name: str) -> None:
        """Refuse a model whose state isn't keys and values of one shape in every layer."""
        try:
            self.complete([(0, 0)], (), 1)
        except ModelError:
            raise
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise ModelError(
                f"{name} can't run in process ({error}): if it is a recurrent, hybrid or "
                "latent-attention model, put it on a server"
            ) from error

    def read(self, prompts: list[Ids]) -> list[Reading]:
        return self._within_memory(lambda: self._read(prompts))

    def complete(self, prompts: list[Ids], stop: Ids, limit: int) -> list[Completion]:
        return self._within_memory(lambda: self._complete(prompts, stop, limit))

    def _within_memory(self, work: Callable[[], T]) -> T:
        """The cache gives way when it and the work don't both fit."""
        with TURN, torch.inference_mode():
            while True:
                try:
                    return work()
                except (MemoryError, RuntimeError) as error:
                    if not is_out_of_memory(error):
                        raise
                    if not self._cache.shrink():
                        raise ModelError(f"the model ran out of memory: {TOO_LARGE}") from error

    def _read(self, prompts: list[Ids]) -> list[Reading]:
        readings = []
        for ids in prompts:
            cached = self._cache.longest(ids)
            if len(ids) not in cached.readings:
                cached = cached.cut(min(len(cached.ids), len(ids) - 1))
            logprobs = self._prefill(cached, ids).readings[len(ids)]
            readings.append(Reading(logprobs, len(ids) - len(cached.ids)))
        return readings

    def _complete(self, prompts: list[Ids], stop: Ids, limit: int) -> list[Completion]:
        prefixes, processed = [], []
        for ids in prompts:
            cached = self._cache.longest(ids[:-1])
            prefixes.append(self._prefill(cached, ids[:-1]))
            processed.append(len(ids) - len(cached.ids))
        decoded = self._decode(prefixes, [ids[-1] for ids in prompts], stop, limit)
        return [
            Completion.of(ids, logprobs, stop, count)
            for (ids, logprobs), count in zip(decoded, processed, strict=True)
        ]

    def _prefill(self, cached: Prefix, ids: Ids) -> Prefix:
        """Run the model on the part of `ids` after the cached prefix, and cache the result."""
        if cached.ids == ids:
            return cached
        cache = _as_cache(cached.states, self._devices)
        rest = self._tensor([ids[len(cached.ids) :]])
        [reading] = self._reflections(self._step(rest, cache))
        self._devices = [layer.keys.device for layer in cast(Any, cache).layers]
        longer = Prefix(ids, _states_of(cache), {**cached.readings, len(ids): reading})
        self._cache.put(longer)
        return longer

    def _decode(
        self, prefixes: list[Prefix], tokens: list[int], stop: Ids, limit: int
    ) -> list[tuple[list[int], list[float]]]:
        """Decode greedily from each prefix and its next token. Finished rows leave the batch."""
        width = max(len(prefix.ids) for prefix in prefixes)
        pads = [width - len(prefix.ids) for prefix in prefixes]
        padded = [
            torch.nn.functional.pad(prefix.states, (0, 0, pad, 0))
            for prefix, pad in zip(prefixes, pads, strict=True)
        ]
        cache = _as_cache(torch.cat(padded, dim=2), self._devices)
        fed = [[*prefix.ids, token] for prefix, token in zip(prefixes, tokens, strict=True)]
        readings = [dict(prefix.readings) for prefix in prefixes]
        written: list[tuple[list[int], list[float]]] = [([], []) for _ in prefixes]

        live = list(range(len(prefixes)))
        while live:
            logprobs = self._step(
                self._tensor([fed[row][-1:] for row in live]),
                cache,
                position_ids=self._tensor([[len(fed[row]) - 1] for row in live]),
                attention_mask=self._tensor([[0] * pads[r] + [1] * len(fed[r]) for r in live]),
            )
            best, unfinished = logprobs.max(-1), []
            steps = zip(live, self._reflections(logprobs), *(t.tolist() for t in best), strict=True)
            for place, (row, reading, logprob, token) in enumerate(steps):
                readings[row][len(fed[row])] = reading
                written[row][0].append(token)
                written[row][1].append(logprob)
                if token in stop or len(written[row][0]) >= limit:
                    states = _states_of(cache, place, pads[row])
                    self._cache.put(Prefix(tuple(fed[row]), states, readings[row]))
                else:
                    fed[row].append(token)
                    unfinished.append(place)
            if unfinished and len(unfinished) < len(live):
                cache.batch_select_indices(torch.tensor(unfinished))  # fits any device
            live = [live[place] for place in unfinished]
        return written

    def _step(self, ids: torch.Tensor, cache: DynamicCache, **inputs: Any) -> torch.Tensor:
        """Return each row's log-probabilities for its next token. `cache` grows in place."""
        inputs[self._cache_argument] = cache
        output = self._model(ids, use_cache=True, logits_to_keep=1, **inputs)
        return torch.log_softmax(output.logits[:, -1].float(), -1)

    def _reflections(self, logprobs: torch.Tensor) -> list[dict[int, float]]:
        rows = logprobs[:, self._token_ids].tolist()
        return [dict(zip(self._token_ids, row, strict=True)) for row in rows]

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(values, device=input_device(self._model))


def _states_of(cache: Any, row: int = 0, start: int = 0) -> torch.Tensor:
    """Copy one row of the cache, shaped (layer, keys or values, 1, head, token, channel)."""
    parts = [t[row : row + 1, :, start:] for each in cache.layers for t in (each.keys, each.values)]
    return torch.unflatten(torch.stack([part.to(parts[0].device) for part in parts]), 0, (-1, 2))


def _as_cache(states: torch.Tensor | None, devices: list[torch.device]) -> DynamicCache:
    cache = DynamicCache()
    for layer, (keys, values) in enumerate([] if states is None else states):
        cache.update(keys.to(devices[layer]), values.to(devices[layer]), layer)
    return cache
