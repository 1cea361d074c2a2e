"""The engine that runs a model here, on transformers."""

import inspect
from collections.abc import Iterable
from typing import Any

import torch
from transformers import DynamicCache

from selfrag_graph.backends.reflection.cache import Prefix, PrefixCache
from selfrag_graph.backends.reflection.codec import Ids
from selfrag_graph.backends.reflection.engine import Completion, Reading
from selfrag_graph.errors import ModelError
from selfrag_graph.models.pretrained import TURN

__all__ = ["TransformersEngine"]

_DEFAULT_CONTEXT = 2048


class TransformersEngine:
    """Reads each prompt alone, which needs no padding, and decodes a batch together.

    It notes the reflection tokens' log-probabilities at every step. So the support and utility of
    a draft that it wrote are known already, and cost nothing.
    """

    def __init__(self, model: Any, watched: Iterable[int], cache_tokens: int) -> None:
        self._model = model.eval()
        self._watched = list(watched)
        self._cache = PrefixCache(cache_tokens)
        renamed = "cache" in inspect.signature(model.forward).parameters  # in transformers 5
        self._cache_argument = "cache" if renamed else "past_key_values"
        self.context: int = getattr(model.config, "max_position_embeddings", _DEFAULT_CONTEXT)

    def check(self, name: str) -> None:
        """Refuse a model whose state isn't keys and values of one shape in every layer."""
        try:
            self.complete([(0, 0)], (), 1)
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise ModelError(
                f"{name} can't run in process ({error}): if it is a recurrent, hybrid or "
                "latent-attention model, put it on a server"
            ) from error

    def read(self, prompts: list[Ids]) -> list[Reading]:
        readings = []
        with TURN, torch.inference_mode():
            for ids in prompts:
                known = self._cache.longest(ids)
                if len(ids) not in known.readings:
                    known = known.cut(min(len(known.ids), len(ids) - 1))
                logprobs = self._extend(known, ids).readings[len(ids)]
                readings.append(Reading(logprobs, len(ids) - len(known.ids)))
        return readings

    def complete(self, prompts: list[Ids], stop: Ids, limit: int) -> list[Completion]:
        with TURN, torch.inference_mode():
            starts, processed = [], []
            for ids in prompts:
                known = self._cache.longest(ids[:-1])
                starts.append(self._extend(known, ids[:-1]))
                processed.append(len(ids) - len(known.ids))
            decoded = self._decode(starts, [ids[-1] for ids in prompts], stop, limit)
        return [
            Completion.of(ids, logprobs, stop, count)
            for (ids, logprobs), count in zip(decoded, processed, strict=True)
        ]

    def _extend(self, known: Prefix, ids: Ids) -> Prefix:
        """Run the model over the rest of `ids`."""
        if known.ids == ids:
            return known
        cache = _as_cache(known.states)
        rest = self._tensor([ids[len(known.ids) :]])
        [reading] = self._reflections(self._step(rest, cache))
        longer = Prefix(ids, _states_of(cache), {**known.readings, len(ids): reading})
        self._cache.put(longer)
        return longer

    def _decode(
        self, starts: list[Prefix], tokens: list[int], stop: Ids, limit: int
    ) -> list[tuple[list[int], list[float]]]:
        """Each start's next token is given. Rows are padded on the left, and leave as they end."""
        width = max(len(start.ids) for start in starts)
        pads = [width - len(start.ids) for start in starts]
        padded = [
            torch.nn.functional.pad(start.states, (0, 0, pad, 0))
            for start, pad in zip(starts, pads, strict=True)
        ]
        cache = _as_cache(torch.cat(padded, dim=2))
        fed = [[*start.ids, token] for start, token in zip(starts, tokens, strict=True)]
        readings = [dict(start.readings) for start in starts]
        written: list[tuple[list[int], list[float]]] = [([], []) for _ in starts]

        live = list(range(len(starts)))
        while live:
            logprobs = self._step(
                self._tensor([fed[row][-1:] for row in live]),
                cache,
                position_ids=self._tensor([[len(fed[row]) - 1] for row in live]),
                attention_mask=self._tensor([[0] * pads[r] + [1] * len(fed[r]) for r in live]),
            )
            best, going = logprobs.max(-1), []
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
                    going.append(place)
            if going and len(going) < len(live):
                cache.batch_select_indices(self._tensor(going))
            live = [live[place] for place in going]
        return written

    def _step(self, ids: torch.Tensor, cache: DynamicCache, **inputs: Any) -> torch.Tensor:
        """Each row's log-probabilities for its next token. The cache grows in place."""
        inputs[self._cache_argument] = cache
        output = self._model(ids, use_cache=True, logits_to_keep=1, **inputs)
        return torch.log_softmax(output.logits[:, -1].float(), -1)

    def _reflections(self, logprobs: torch.Tensor) -> list[dict[int, float]]:
        rows = logprobs[:, self._watched].tolist()
        return [dict(zip(self._watched, row, strict=True)) for row in rows]

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.tensor(values, device=self._model.device)


def _states_of(cache: Any, row: int = 0, start: int = 0) -> torch.Tensor:
    """A copy of one row, shaped (layer, keys or values, 1, head, token, channel)."""
    parts = [t[row : row + 1, :, start:] for each in cache.layers for t in (each.keys, each.values)]
    return torch.unflatten(torch.stack(parts), 0, (-1, 2))


def _as_cache(states: torch.Tensor | None) -> DynamicCache:
    cache = DynamicCache()
    for layer, (keys, values) in enumerate([] if states is None else states):
        cache.update(keys, values, layer)
    return cache
