"""Train the reranker, and write it into the package. A second run resumes."""

import random
import time
from pathlib import Path

import torch
from onnxruntime.quantization import quantize_dynamic
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import softplus
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForSequenceClassification, get_linear_schedule_with_warmup

from recipes import examples
from recipes.arguments import folders
from recipes.searches import searches
from selfrag_graph.backends.local import skimming
from selfrag_graph.models.hub import revision_of
from selfrag_graph.models.pretrained import device
from selfrag_graph.models.reranker import BASE, FILE

FITTED = Path(skimming.__file__).parent / "fitted"
QUESTIONS_A_STEP = 6
RATE, RATE_OF_THE_NEW_HEAD = 1e-4, 2e-3
# The base model's logits run from -11 to 11, which is far too sure of itself on such questions.
SCALE = 0.3
WEIGHT_OF_LINES_WITHOUT_AN_ANSWER = 0.3
# The shipped weights lie this far from the base model's toward the trained ones. On unseen
# documents that ranks passages better than going the whole way.
SHARE_TRAINED = 0.65
SAVE_EVERY = 100


class Reranker(torch.nn.Module):
    """The search model's own score for a text, and a new score for each token."""

    def __init__(self):
        super().__init__()
        self.ranker = AutoModelForSequenceClassification.from_pretrained(
            BASE, revision=revision_of(BASE)
        )
        self.ranker.bert.embeddings.requires_grad_(False)
        self.lines = torch.nn.Linear(self.ranker.config.hidden_size, 1)
        self.eval()  # no dropout: it is slow on a processor, and few examples are seen twice

    def forward(self, ids, sides, mask=None):
        states = self.ranker.bert(ids, attention_mask=mask, token_type_ids=sides)
        answers = SCALE * self.ranker.classifier(states.pooler_output)[:, 0]
        return answers, self.lines(states.last_hidden_state)[..., 0]


def encoded(group):
    """Each example's first window, with a label for each of its lines."""
    found = []
    for question, section, answer in group:
        window = next(skimming.windows(question, section))
        labels = [float(line in answer) for line in window.places]
        if labels and any(labels) == bool(answer):
            found.append((window, labels))
    return found


def run(model, windows):
    """Each window's outputs. Windows of like length go together, so that little is padding."""
    order = sorted(range(len(windows)), key=lambda at: len(windows[at].question + windows[at].text))
    outputs = {}
    for start in range(0, len(order), 4):
        chosen = [windows[at] for at in order[start : start + 4]]
        ids = [torch.tensor(w.question + w.text) for w in chosen]
        sides = [torch.tensor([0] * len(w.question) + [1] * len(w.text)) for w in chosen]
        ids, sides = (pad_sequence(each, batch_first=True).to(device()) for each in (ids, sides))
        outputs |= zip(order[start:], zip(*model(ids, sides, ids > 0), strict=True), strict=False)
    return [outputs[at] for at in range(len(windows))]


def losses(model, groups):
    """Whether each text answers, which of its lines do, and the order of a question's texts."""
    outputs = iter(run(model, [window for group in groups for window, _ in group]))
    whole, by_line, order = [], [], [torch.zeros((), device=device())]
    for group in groups:
        scores = {True: [], False: []}
        for (window, labels), (answers, tokens) in zip(group, outputs, strict=False):
            lines = torch.stack([tokens[place].mean() for place in window.places.values()])
            weight = 1 if any(labels) else WEIGHT_OF_LINES_WITHOUT_AN_ANSWER
            whole.append(cross_entropy(answers, answers.new_tensor(max(labels))))
            by_line.append(weight * cross_entropy(lines, lines.new_tensor(labels)))
            scores[any(labels)].append(answers)
        order += [softplus(wrong - right) for right in scores[True] for wrong in scores[False]]
    return torch.stack([torch.stack(each).mean() for each in (whole, by_line, order)])


def train(groups, saved):
    model, steps = Reranker().to(device()), len(groups) // QUESTIONS_A_STEP
    optimizer = torch.optim.AdamW(
        [
            {"params": [p for p in model.ranker.parameters() if p.requires_grad]},
            {"params": model.lines.parameters(), "lr": RATE_OF_THE_NEW_HEAD},
        ],
        lr=RATE,
        fused=True,
    )
    schedule = get_linear_schedule_with_warmup(optimizer, steps // 20, steps)
    parts, recent, start = [model, optimizer, schedule], [], time.monotonic()
    if saved.exists():
        for part, state in zip(parts, torch.load(saved), strict=True):
            part.load_state_dict(state)
    for step in range(schedule.last_epoch, steps):
        loss = losses(model, groups[step * QUESTIONS_A_STEP :][:QUESTIONS_A_STEP])
        (loss @ loss.new_tensor([1, 1.5, 0.5])).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        recent.append(loss.detach())
        if (step + 1) % SAVE_EVERY == 0 or step + 1 == steps:
            torch.save([part.state_dict() for part in parts], saved)
            mean, minutes = torch.stack(recent).mean(0), (time.monotonic() - start) / 60
            print(f"step {step + 1} of {steps}, {minutes:.1f} minutes: {mean}", flush=True)
            recent = []
    return model.cpu()


def blended(model):
    for trained, base in zip(
        model.ranker.parameters(), Reranker().ranker.parameters(), strict=True
    ):
        trained.data.lerp_(base.data, 1 - SHARE_TRAINED)
    return model


def export(model, work):
    """Write int8 weights. Seven bits of range keep processors without VNNI from overflowing."""
    ids = torch.ones(1, 8, dtype=torch.long)
    names, lengths = ["ids", "sides"], {1: "tokens"}
    torch.onnx.export(
        model,
        (ids, ids.clone()),
        work / "float.onnx",
        input_names=names,
        dynamic_axes=dict.fromkeys(names, lengths),
        dynamo=False,
    )
    quantize_dynamic(work / "float.onnx", FITTED / FILE, per_channel=True, reduce_range=True)


def main():
    args = folders(__doc__)
    random.seed(0)
    torch.manual_seed(0)
    rows = searches(args.data, args.sets, args.work)
    # Wikipedia comes in the first round only, so that training ends on everyday documents.
    first = [*examples.from_selqa(args.data), *examples.from_squad(args.data)]
    first += [*examples.from_searches(rows), *examples.from_faqs(rows)]
    second = [*examples.from_searches(rows)]
    random.shuffle(first)
    random.shuffle(second)
    groups = [group for group in map(encoded, [*first, *second]) if group]
    tokens = sum(len(window.question + window.text) for group in groups for window, _ in group)
    print(f"{sum(map(len, groups))} examples, {tokens} tokens", flush=True)
    export(blended(train(groups, args.work / "checkpoint.pt")), args.work)


if __name__ == "__main__":
    main()
