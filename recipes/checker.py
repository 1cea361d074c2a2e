"""Train the support checker's adapter, and write it into the package."""

import hashlib
import json
import random
from collections import defaultdict
from pathlib import Path

import torch
from peft import LoraConfig, inject_adapter_in_model
from rich.progress import track
from safetensors.torch import save_file
from sklearn.metrics import roc_auc_score
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForSequenceClassification, get_linear_schedule_with_warmup

from recipes import checker_examples as examples
from recipes import checker_records as records
from recipes.arguments import folders
from recipes.checker_asides import from_asides
from selfrag_graph.backends.local import checker, evidence
from selfrag_graph.backends.local.models import shipped
from selfrag_graph.models.hub import revision_of
from selfrag_graph.models.pretrained import device, fastest_dtype

RANK, BATCH = 32, 16
FIRST_RATE, SECOND_RATE, THIRD_RATE, RATE_OF_HEADS = 5e-4, 3e-4, 1.5e-4, 2e-3
TOP_LAYERS = r".*layer\.([4-9]|1[01])\..*(_proj|dense)|pooler\.dense"
WEIGHT_OF_LINES, SMOOTHING = 0.5, 0.02


class Trainable(torch.nn.Module):
    """The entailment model with an adapter, a fourth label, and a new score for each token."""

    def __init__(self, base):
        super().__init__()
        self.base = inject_adapter_in_model(
            LoraConfig(r=RANK, lora_alpha=RANK, target_modules=TOP_LAYERS), base
        )
        self.labels = torch.nn.Linear(base.config.hidden_size, len(checker.LABELS))
        self.labels.weight.data[:3] = base.classifier.weight  # entailment, neutral, contradiction
        self.lines = torch.nn.Linear(base.config.hidden_size, 1)
        self.register_buffer("positions", base.deberta.encoder.get_rel_embedding().detach())

    def forward(self, rows):
        ids = pad_sequence([torch.tensor(row["ids"]) for row in rows], True).to(device())
        self.keep_positions(min(ids.shape[1], 256))
        with torch.autocast(device(), torch.bfloat16, enabled=fastest_dtype() == torch.bfloat16):
            states = self.base.deberta(ids, attention_mask=ids > 0).last_hidden_state
            pooled = self.base.pooler(states)
        return self.labels(pooled.float()).log_softmax(1), self.lines(states.float())[..., 0]

    def keep_positions(self, span):
        """Of DeBERTa's 512 relative positions, a short input uses only those in the middle."""
        encoder = self.base.deberta.encoder
        encoder.get_rel_embedding = lambda: self.positions[256 - span : 256 + span]
        for layer in encoder.layer:
            layer.attention.self.pos_ebd_size = span

    def trained(self):
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def weights(self):
        """What `checker.py` merges into the hub's model."""
        names = {".lora_A.default.weight": ".down", ".lora_B.default.weight": ".up", "base.": ""}
        weights = {}
        for name, weight in self.trained().items():
            for old, new in names.items():
                name = name.replace(old, new)
            weights[name] = weight.detach().half().cpu()
        return weights


def rows_of(all_examples, words=evidence.MAX_WORDS, spare=0):
    """Tokenize. A true claim whose quote wasn't among the chosen lines would teach guessing."""
    for kind, request, labels, quotes in all_examples:
        ids, places = checker.encoded(request, words, spare)
        lines = [[at.start, at.stop, line.quote in quotes] for line, at in places if quotes]
        read = {line.quote for line, _ in places}
        unread = {line.quote for line in evidence.lines_in(request.passages)} - read
        if unread.isdisjoint(quotes):
            yield {"kind": kind, "ids": ids, "labels": labels, "lines": lines}


def first_round(args):
    """Mostly near misses, and with short evidence, so that more fit in the time."""
    real, invented = list(examples.from_documents(args.sets)), list(examples.from_invented())
    return [
        *rows_of(some_pairs(real, 2300), words=50),
        *rows_of([*some_pairs(real, 250), *some_pairs(invented, 550)]),
        *rows_of(random.sample(list(examples.from_public(args.data, "train")), 1500), words=110),
        *rows_of([*records.from_records(200), *records.from_empty_results(70)]),
        *rows_of(records.from_sums(40)),
        *rows_of(examples.from_remarks(args.sets, "train"), words=30),
    ]


def second_round(args):
    """Mostly what one round leaves weak: long claims, figures changed round, and remarks."""
    public = list(examples.from_public(args.data, "train"))
    long = [each for each in public if each.kind in ("ragtruth-qa", "ragtruth-summary", "wice")]
    return [
        *rows_of(random.sample(long, 1600)),
        *rows_of(some_pairs(list(examples.from_documents(args.sets)), 220), words=50),
        *rows_of(some_pairs(list(examples.from_invented()), 450)),
        *rows_of([*examples.from_exchanges(args.sets), *records.from_exceptions(90)]),
        *rows_of([*records.from_records(40), *records.from_empty_results(90)]),
        *rows_of([*records.from_sums(15), *records.from_conversions(60)]),
        *rows_of(examples.from_remarks(args.sets, "train"), words=20),
    ]


def third_round(args):
    """Some of each kind, mostly with as much evidence as is read in use."""
    public = list(examples.from_public(args.data, "train"))
    long = [each for each in public if each.kind in ("ragtruth-qa", "ragtruth-summary", "factcg")]
    remarks = list(examples.from_remarks(args.sets, "train"))
    return [
        *rows_of([*random.sample(long, 450), *random.sample(public, 150)]),
        *rows_of(some_pairs(list(examples.from_documents(args.sets)), 480)),
        *rows_of(some_pairs(list(examples.from_invented()), 250)),
        *rows_of(examples.from_short_replies(args.sets), words=40),
        *rows_of([*records.from_records(50), *records.from_empty_results(60)]),
        *rows_of([*records.from_sums(10), *records.from_conversions(20)]),
        *rows_of([*records.from_exceptions(20), *random.sample(remarks, 250)]),
        *rows_of(remarks, words=20),
    ]


def balanced_round(args):
    """As many true claims as false from each source, so that one threshold suits them all."""
    public, drawn = list(examples.from_public(args.data, "train")), []
    for source, count in [("ragtruth-qa", 200), ("ragtruth-summary", 50), ("wice", 130)]:
        for true in (True, False):
            pool = [e for e in public if e.kind == source and (e.labels == examples.FULL) == true]
            drawn += random.sample(pool, count)
    drawn += some_pairs(list(examples.without_their_source(public)), 110)
    drawn += some_pairs(list(examples.from_documents(args.sets)), 200)
    drawn += some_pairs(list(examples.from_invented()), 150)
    drawn += [*records.from_records(30), *records.from_empty_results(50)]
    drawn += [*records.from_sums(8), *records.from_conversions(15), *records.from_exceptions(15)]
    remarks = list(examples.from_remarks(args.sets, "train"))
    return [
        *rows_of([*drawn, *random.sample(remarks, 60)], spare=evidence.SPARE_WORDS),
        *rows_of(some_pairs(list(examples.from_short_replies(args.sets)), 40), words=40),
        *rows_of(random.sample(remarks, 350), words=20),
    ]


def last_round(args):
    """More of the same, with what an agent's answers add: headings, apologies, money and ranges."""
    return [
        *balanced_round(args),
        *rows_of(some_pairs(list(examples.from_documents(args.sets)), 200)),
        *rows_of([*examples.from_remarks(args.sets, "train"), *from_asides(args.sets, 300)]),
        *rows_of([*records.from_amounts(90), *records.from_ranges(110)]),
    ]


def some_pairs(drawn, count):
    """Draw neighbours together, since many are twins."""
    pairs = random.sample(list(zip(drawn[::2], drawn[1::2], strict=False)), count)
    return [each for pair in pairs for each in pair]


def tuning_rows(args):
    pairs = [each._replace(kind="pairs") for each in examples.held_out(args.sets, "tune")]
    remarks = examples.from_remarks(args.sets, "tune")
    public = examples.from_public(args.data, "tune")
    return list(rows_of([*pairs, *remarks, *public], spare=evidence.SPARE_WORDS))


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


def train(model, rows, rate):
    steps, adapter = batches(rows), [w for w in model.base.parameters() if w.requires_grad]
    heads = [*model.labels.parameters(), *model.lines.parameters()]
    groups = [{"params": adapter, "lr": rate}, {"params": heads, "lr": RATE_OF_HEADS}]
    optimizer = torch.optim.AdamW(groups, fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, 20, len(steps))
    for batch in track(steps, "training"):
        loss_of(model, batch).backward()
        torch.nn.utils.clip_grad_norm_([*adapter, *heads], 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()


def main():
    args = folders(__doc__)
    random.seed(0)
    torch.manual_seed(0)
    base = AutoModelForSequenceClassification.from_pretrained(
        checker.BASE, revision=revision_of(checker.BASE), dtype=torch.float32
    )
    model = Trainable(base).to(device()).eval()  # no dropout: few examples are seen twice
    train(model, first_round(args), FIRST_RATE)
    train(model, second_round(args), SECOND_RATE)
    second = {name: weight.detach().clone() for name, weight in model.trained().items()}
    train(model, third_round(args), THIRD_RATE)
    for name, weight in model.trained().items():  # the mean keeps what each round is best at
        weight.data.lerp_(second[name], 0.5)
    train(model, balanced_round(args), THIRD_RATE)
    train(model, last_round(args), THIRD_RATE)
    path = Path(shipped(checker.FILE))
    save_file(model.weights(), path)
    identity = {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    path.with_suffix(".json").write_text(json.dumps(identity) + "\n")
    report(model, tuning_rows(args))


if __name__ == "__main__":
    main()
