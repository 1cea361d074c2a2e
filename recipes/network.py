"""The critic in torch: DeBERTa with a low-rank adapter and four heads, to train and to export."""

import math

import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.functional import gelu, layer_norm

from selfrag_graph.backends.local import critic
from selfrag_graph.models.hub import hub_file

WIDTH, HEADS, LAYERS, POSITIONS = 768, 12, 12, 512
RANK, FIRST_ADAPTED = 32, 4


class Frozen(torch.autograd.Function):
    """A product with fixed weights. On AMD's processors, NumPy's is faster than torch's."""

    @staticmethod
    def forward(context, states, weight):
        context.weight = weight.numpy()
        return Frozen.product(states, context.weight.T)

    @staticmethod
    def backward(context, slopes):
        return Frozen.product(slopes, context.weight), None

    @staticmethod
    def product(left, right):
        rows = left.detach().reshape(-1, left.shape[-1]).numpy() @ right
        return torch.from_numpy(rows).view(*left.shape[:-1], -1)


class Network(nn.Module):
    """Its weights have the hub's names, and the adapter's end in `up` and `down`."""

    def __init__(self):
        super().__init__()
        stored = load_file(hub_file(critic.BASE, "model.safetensors"))
        self.base = {name: weight.float() for name, weight in stored.items()}
        self.adapter = {}
        for name, weight in self.base.items():
            layer = name.startswith("deberta.encoder.layer") and int(name.split(".")[3])
            if weight.dim() == 2 and (layer >= FIRST_ADAPTED or name.startswith("pooler")):
                outputs, inputs = weight.shape
                self.adapter[name.replace("weight", "up")] = torch.zeros(outputs, RANK)
                self.adapter[name.replace("weight", "down")] = nn.Linear(inputs, RANK).weight.data
        for name, size in [("labels", 4), ("answers", 1), ("lines", len(critic.POINTERS))]:
            self.adapter[f"{name}.weight"] = torch.zeros(size, WIDTH)
            self.adapter[f"{name}.bias"] = torch.zeros(size)
        # The hub's labels are entailment, neutral and contradiction.
        self.adapter["labels.weight"][:3] = self.base["classifier.weight"]
        for weight in self.adapter.values():
            weight.requires_grad_()

    @torch.no_grad()
    def start_answering(self):
        """A text answers much as it backs a claim, so the heads for that start from those."""
        for part in ("weight", "bias"):
            labels, lines = self.adapter[f"labels.{part}"], self.adapter[f"lines.{part}"]
            self.adapter[f"answers.{part}"][0] = (labels[0] - labels[1:3].mean(0)) / 2
            lines[1] = lines[0]

    def words(self, ids):
        return self.base["deberta.embeddings.word_embeddings.weight"][ids]

    def forward(self, words, padding=None):
        """The support labels' log-probabilities, the log-odds of an answer, and each token's."""
        states = self.normed("deberta.embeddings.LayerNorm", words)
        distances = buckets(words.shape[1])
        first, last = distances[0, -1], distances[-1, 0]
        distances = (distances - first).expand(words.shape[0], HEADS, -1, -1)
        for at in range(LAYERS):
            name = f"deberta.encoder.layer.{at}"
            positions = self.positions(f"{name}.attention.self", first, last + 1)
            seen = self.attention(f"{name}.attention.self", states, positions, distances, padding)
            states = self.added(f"{name}.attention.output", seen, states)
            wide = gelu(self.linear(f"{name}.intermediate.dense", states))
            states = self.added(f"{name}.output", wide, states)
        pooled = gelu(self.linear("pooler.dense", states[:, 0]))
        labels, answers = self.head("labels", pooled), self.head("answers", pooled)
        return labels.log_softmax(1), answers[:, 0], self.head("lines", states)

    def attention(self, name, states, positions, distances, padding):
        """Content attends to content, content to position, and position to content."""
        kinds = ("query", "key", "value")
        query, key, value = (by_head(self.linear(f"{name}.{kind}_proj", states)) for kind in kinds)
        as_query, as_key = (by_head(each[None]).transpose(2, 3) for each in positions)
        scores = query @ key.transpose(2, 3) + (query @ as_key).gather(3, distances)
        scores = scores + (key @ as_query).gather(3, distances.transpose(2, 3)).transpose(2, 3)
        if padding is not None:
            scores = scores.masked_fill(padding[:, None, None], -1e5)
        shares = (scores / math.sqrt(3 * WIDTH / HEADS)).softmax(3)
        return (shares @ value).transpose(1, 2).flatten(2)

    def positions(self, name, start, stop):
        """The relative positions as queries and as keys. A short input needs only the middle."""
        table = self.base["deberta.encoder.rel_embeddings.weight"][start:stop]
        table = self.normed("deberta.encoder.LayerNorm", table)
        return [self.linear(f"{name}.{kind}_proj", table) for kind in ("query", "key")]

    def linear(self, name, states):
        result = Frozen.apply(states, self.base[f"{name}.weight"]) + self.base[f"{name}.bias"]
        if f"{name}.up" in self.adapter:
            result = result + states @ self.adapter[f"{name}.down"].T @ self.adapter[f"{name}.up"].T
        return result

    def head(self, name, states):
        return states @ self.adapter[f"{name}.weight"].T + self.adapter[f"{name}.bias"]

    def added(self, name, change, states):
        return self.normed(f"{name}.LayerNorm", states + self.linear(f"{name}.dense", change))

    def normed(self, name, states):
        weight, bias = self.base[f"{name}.weight"], self.base[f"{name}.bias"]
        return layer_norm(states, [WIDTH], weight, bias, 1e-7)


def by_head(states):
    return states.reshape(states.shape[0], -1, HEADS, WIDTH // HEADS).transpose(1, 2)


def buckets(length):
    """Each pair of tokens' row in the table of positions. Far ones share rows, on a log scale."""
    places, near = torch.arange(length), POSITIONS // 4
    apart = (places[:, None] - places).float()
    far = torch.log(apart.abs().clamp(min=1) / near) / math.log((POSITIONS - 1) / near)
    far = (torch.ceil(far * (near - 1)) + near) * apart.sign()
    return torch.where(apart.abs() <= near, apart, far).long() + POSITIONS // 2
