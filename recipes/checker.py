"""Train the support checker's adapter, and write it into the package. It wants a GPU."""

import hashlib
import json
import random
import time
from collections import defaultdict
from pathlib import Path

import torch
from peft import LoraConfig, inject_adapter_in_model
from safetensors.torch import save_file
from sklearn.metrics import roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForSequenceClassification, get_linear_schedule_with_warmup

from recipes import checker_examples as examples
from recipes import checker_records as records
from recipes.arguments import folders
from selfrag_graph.backends.local import checker
from selfrag_graph.backends.local.evidence import lines_in
from selfrag_graph.backends.local.models import shipped
from selfrag_graph.models.hub import revision_of
from selfrag_graph.models.pretrained import device

ROUNDS = 3
RANK, RATE, BATCH = 32, 4e-4, 64
WEIGHT_OF_LINES, SMOOTHING = 0.5, 0.02


class Checker(torch.nn.Module):
    """The entailment model with an adapter, a fourth label, and a new score for each token."""

    def __init__(self, base):
        super().__init__()
        targets = ["query_proj", "key_proj", "value_proj", "dense"]
        self.base = inject_adapter_in_model(
            LoraConfig(r=RANK, lora_alpha=RANK, target_modules=targets), base
        )
        self.labels = torch.nn.Linear(base.config.hidden_size, len(checker.LABELS))
        self.labels.weight.data[:3] = base.classifier.weight  # entailment, neutral, contradiction
        self.lines = torch.nn.Linear(base.config.hidden_size, 1)

    def forward(self, rows):
        ids = pad_sequence([torch.tensor(row["ids"]) for row in rows], True).to(device())
        with torch.autocast(device(), torch.bfloat16, enabled=device() == "cuda"):
            states = self.base.deberta(ids, attention_mask=ids > 0).last_hidden_state
            pooled = self.base.pooler(states)
        return self.labels(pooled.float()).log_softmax(1), self.lines(states.float())[..., 0]

    def weights(self):
        """What `checker.py` merges into the hub's model."""
        names = {".lora_A.default.weight": ".down", ".lora_B.default.weight": ".up", "base.": ""}
        weights = {}
        for name, weight in self.named_parameters():
            for old, new in names.items():
                name = name.replace(old, new)
            if weight.requires_grad:
                weights[name] = weight.detach().half().cpu()
        return weights


def rows_of(all_examples):
    """Tokenize. A true claim whose quote wasn't among the chosen lines would teach guessing."""
    for kind, request, labels, quotes in all_examples:
        ids, places = checker.encoded(request)
        lines = [[at.start, at.stop, line.quote in quotes] for line, at in places if quotes]
        unread = {line.quote for line in lines_in(request.passages)} - {p.quote for p, _ in places}
        lost = not unread.isdisjoint(quotes)
        yield {"kind": kind, "ids": ids, "labels": labels, "lines": lines, "lost": lost}


def prepared(args):
    """The examples to train on, drawn afresh for each round, and those to watch."""
    path = args.work / "checker-examples.json"
    if not path.exists():
        train = []
        for _ in range(ROUNDS):
            drawn = [*examples.from_documents(args.sets), *examples.from_invented()]
            drawn += [*records.from_records(700), *records.from_empty_results(150)]
            drawn += [*records.from_sums(80), *examples.from_remarks(args.sets, "train")]
            drawn += examples.from_public(args.data, "train")
            train.append([row for row in rows_of(drawn) if not row["lost"]])
        tune = [each._replace(kind="pairs") for each in examples.held_out(args.sets, "tune")]
        tune += [
            *examples.from_remarks(args.sets, "tune"),
            *examples.from_public(args.data, "tune"),
        ]
        path.write_text(json.dumps({"train": train, "tune": list(rows_of(tune))}))
    return json.loads(path.read_text())


def batches(rows):
    """Rows of like length go together, so that little is padding."""
    rows = sorted(rows, key=lambda row: len(row["ids"]) + random.uniform(0, 30))
    cut = [rows[start : start + BATCH] for start in range(0, len(rows), BATCH)]
    return random.sample(cut, len(cut))


def loss_of(model, rows):
    logprobs, tokens = model(rows)
    right = torch.tensor([[label in row["labels"] for label in checker.LABELS] for row in rows])
    loss = -logprobs.masked_fill(~right.to(device()), -1e4).logsumexp(1).mean()
    loss -= SMOOTHING * logprobs[:, :3].mean()
    if lines := [[at, *line] for at, row in enumerate(rows) for line in row["lines"]]:
        at, start, stop, backs = torch.tensor(lines, device=device()).T
        sums = tokens.cumsum(1)
        means = (sums[at, stop - 1] - sums[at, start - 1]) / (stop - start)
        loss += WEIGHT_OF_LINES * cross_entropy(means, backs.float())
    return loss


@torch.no_grad()
def report(model, rows):
    model.eval()
    scores = defaultdict(list)
    for batch in batches(rows):
        for row, said in zip(batch, model(batch)[0].exp().tolist(), strict=True):
            passes = row["labels"][0] in ("full", "empty")
            scores[row["kind"]].append((passes, said[0] + said[3] * (row["kind"] == "remark")))
    for kind, pairs in sorted(scores.items()):
        kept, caught = ([(p >= 0.5) == side for ok, p in pairs if ok == side] for side in (1, 0))
        print(
            f"  {kind}: AUROC {roc_auc_score(*zip(*pairs, strict=True)):.3f}, passes "
            f"{sum(kept) / len(kept):.3f} of the true, fails {sum(caught) / len(caught):.3f}"
        )
    model.train()


def train(base, data):
    model, rounds = Checker(base).to(device()).train(), list(map(batches, data["train"]))
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer, steps = torch.optim.AdamW(trained, lr=RATE, fused=True), sum(map(len, rounds))
    schedule, start = get_linear_schedule_with_warmup(optimizer, steps // 20, steps), time.time()
    for number, each in enumerate(rounds, 1):
        for rows in each:
            loss_of(model, rows).backward()
            torch.nn.utils.clip_grad_norm_(trained, 1)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        print(f"round {number}, {time.time() - start:.0f} seconds", flush=True)
        report(model, data["tune"])
    return model


def main():
    args = folders(__doc__)
    random.seed(0)
    torch.manual_seed(0)
    base = AutoModelForSequenceClassification.from_pretrained(
        checker.BASE, revision=revision_of(checker.BASE), dtype=torch.float32
    )
    path = Path(shipped(checker.FILE))
    save_file(train(base, prepared(args)).weights(), path)
    identity = {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    path.with_suffix(".json").write_text(json.dumps(identity) + "\n")


if __name__ == "__main__":
    main()
