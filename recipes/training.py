"""Train the critic's adapter on rows of tokens and labels."""

import random
from concurrent.futures import ThreadPoolExecutor

import torch
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.utils.rnn import pad_sequence

from selfrag_graph.backends.local import critic

TOKENS_A_BATCH, BATCHES_A_STEP, ROWS_A_STEP = 400, 4, 16
WEIGHT_OF_LINES = {"backs": 0.5, "answers": 0.7, "belongs": 2.5}
SMOOTHING, HEADS_FASTER = 0.02, 4


def steps_of(rows):
    """Rows of like length go together, so that little is padding."""
    batches = [[]]
    for row in sorted(rows, key=lambda row: len(row["ids"]) + random.uniform(0, 3)):
        if len(batches[-1]) * len(row["ids"]) > TOKENS_A_BATCH - len(row["ids"]) / 2:
            batches.append([])
        batches[-1].append(row)
    random.shuffle(batches)
    return [batches[at : at + BATCHES_A_STEP] for at in range(0, len(batches), BATCHES_A_STEP)]


def losses(network, rows):
    """Yield each row's losses, by name."""
    ids = pad_sequence([torch.tensor(row["ids"]) for row in rows], batch_first=True)
    for row, support, answers, tokens in zip(
        rows, *network(network.words(ids), ids == 0), strict=True
    ):
        if "labels" in row:
            right = support[[critic.SUPPORT.index(label) for label in row["labels"]]]
            yield row["kind"], -right.logsumexp(0) - SMOOTHING * support[:3].mean()
        if "answers" in row:
            yield "answer", cross_entropy(answers, torch.tensor(float(row["answers"])))
        if row["lines"]:
            pointer = row["pointer"]
            scores = tokens[:, critic.POINTERS.index(pointer)]
            means = torch.stack([scores[start:stop].mean() for start, stop, _ in row["lines"]])
            wanted = torch.tensor([float(label) for *_, label in row["lines"]])
            # Where nothing answers, the lines only repeat that label.
            weight = WEIGHT_OF_LINES[pointer] * (0.3 if row.get("answers") is False else 1)
            yield pointer, weight * cross_entropy(means, wanted)


class Trainer:
    """Gives each core its own batches: cores that share one product wait for each other."""

    def __init__(self, network, cores):
        self.network, self.pool = network, ThreadPoolExecutor(cores)
        low_rank = [w for name, w in network.adapter.items() if name.endswith(("up", "down"))]
        heads = [w for name, w in network.adapter.items() if name.endswith(("weight", "bias"))]
        self.weights = [*low_rank, *heads]
        self.optimizer = torch.optim.AdamW([{"params": low_rank}, {"params": heads}], fused=True)

    def step(self, batches, rate):
        """Learn from some batches, and return the losses."""
        found, slopes = zip(*self.pool.map(self.slopes, batches), strict=True)
        for weight, parts in zip(self.weights, zip(*slopes, strict=True), strict=True):
            weight.grad = sum(parts)
        torch.nn.utils.clip_grad_norm_(self.weights, 1)
        low_rank, heads = self.optimizer.param_groups
        low_rank["lr"], heads["lr"] = rate, rate * HEADS_FASTER
        self.optimizer.step()
        return [(name, loss.item()) for each in found for name, loss in each]

    def slopes(self, rows):
        found = list(losses(self.network, rows))
        total = sum(loss for _, loss in found) / ROWS_A_STEP
        return found, torch.autograd.grad(total, self.weights, materialize_grads=True)
