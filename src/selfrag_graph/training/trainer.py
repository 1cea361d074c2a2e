"""The transformers `Trainer`, for packed rows."""

from typing import Any

import torch
from transformers import EvalPrediction, Trainer

from selfrag_graph.backends.reflection.codec import Codec
from selfrag_graph.backends.reflection.tokens import GROUPS
from selfrag_graph.training.packing import Row


class RowTrainer(Trainer):
    """Train on one row a step on each device, and evaluate accuracy in each token group."""

    def __init__(self, codec: Codec, **arguments: Any) -> None:
        super().__init__(data_collator=_collate, compute_metrics=_agreement, **arguments)
        self.model_accepts_loss_kwargs = False
        self._groups = [list(codec.tokens(*group.values())) for group in GROUPS.values()]

    def compute_loss(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        return _loss(logits_at_targets(model, inputs["row"]), inputs["row"])

    def prediction_step(self, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Count, for each reflection token, how often it is the target and how often predicted."""
        row = inputs["row"]
        with torch.no_grad():
            logits = logits_at_targets(model, row)
        counts = torch.zeros(1, len(self._groups), max(map(len, self._groups)), 2)
        for scores, (_, target) in zip(logits, row.targets, strict=True):
            for number, group in enumerate(self._groups):
                if target in group:
                    agrees = group[int(scores[group].argmax())] == target
                    counts[0, number, group.index(target)] += torch.tensor([1, agrees])
        return _loss(logits, row), counts.to(logits.device), counts.to(logits.device)


def logits_at_targets(model: Any, row: Row) -> torch.Tensor:
    weight = next(model.parameters())
    places = torch.tensor([place for place, _ in row.targets], device=weight.device)
    inputs = {"input_ids": torch.tensor([row.ids], device=weight.device)}
    if row.parents != list(range(-1, len(row.ids) - 1)):
        attends = torch.eye(len(row.ids), dtype=torch.bool)
        for place, parent in enumerate(row.parents):
            attends[place] |= parent >= 0 and attends[parent]
        mask = torch.where(attends, 0.0, torch.finfo(weight.dtype).min)
        inputs["attention_mask"] = mask[None, None].to(weight)
        inputs["position_ids"] = (attends.sum(1) - 1)[None].to(weight.device)
    # A model that ignores `logits_to_keep` returns logits for every token, as their number shows.
    # If we ask for exactly that many, a spare one keeps the two cases apart.
    spare = places[:1] if len(places) == len(row.ids) else places[:0]
    logits = model(**inputs, logits_to_keep=torch.cat([places, spare]), use_cache=False).logits[0]
    kept: torch.Tensor = logits[places] if len(logits) == len(row.ids) else logits[: len(places)]
    return kept.float()


def supports_tree_attention(model: Any) -> bool:
    """Test whether the model obeys a custom mask and positions. Recurrent and ALiBi ones don't."""
    tree = Row([5, 6, 7, 8], [-1, 0, 1, 0], [(3, 0)])
    branch = Row([5, 8], [-1, 0], [(1, 0)])
    try:
        with torch.no_grad():
            a, b = (logits_at_targets(model.eval(), row) for row in (tree, branch))
    except (RuntimeError, TypeError, ValueError):
        return False
    tolerance = 1e-4 if next(model.parameters()).dtype == torch.float32 else 0.05
    return bool((a - b).abs().max() <= tolerance * b.abs().max())


def _collate(rows: list[Row]) -> dict[str, Row]:
    [row] = rows
    return {"row": row}


def _loss(logits: torch.Tensor, row: Row) -> torch.Tensor:
    targets = torch.tensor([token for _, token in row.targets], device=logits.device)
    return torch.nn.functional.cross_entropy(logits, targets)


def _agreement(predictions: EvalPrediction) -> dict[str, Any]:
    counts = torch.tensor(predictions.predictions).sum(0)
    figures = {
        name: {
            "agreement": round(float(group[:, 1].sum() / total), 4),
            "commonest": round(float(group[:, 0].max() / total), 4),
            "examples": int(total),
        }
        for name, group in zip(GROUPS, counts, strict=True)
        if (total := group[:, 0].sum())
    }
    return {"groups": figures}
