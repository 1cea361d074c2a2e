"""Five passages through the reflection backend, beside a loop that calls `generate` for each."""

import argparse
import random
import time
from collections import Counter
from pathlib import Path

import torch
from rich.progress import track

from benchmarks.grading import read_rows
from selfrag_graph import Corpus, Passage, Policy, build_graph
from selfrag_graph.backends import ReflectionBackend
from selfrag_graph.backends.reflection.in_process import TransformersEngine
from selfrag_graph.backends.reflection.source import Source
from selfrag_graph.backends.reflection.tokens import GROUPS, Token, paragraph, prompt
from selfrag_graph.models.pretrained import for_inference

ONE_ROUND = Policy(gate="always", max_rewrites=0, max_redrafts=0, second_chance=False)
POLICIES = {
    "a draft from every passage": ONE_ROUND.replace(min_relevance=0),
    "drafts from the relevant ones": ONE_ROUND,
}


SENTENCE = 32


def openings(codec, question, passages):
    # Left to write [Irrelevant], the shipped model has nothing to follow it with.
    responses = [codec.response([*paragraph([p]), Token.RELEVANT]) for p in passages]
    asked = codec.prompt(prompt(question))
    return [(*asked, *(id for ids, _ in response for id in ids)) for response in responses]


def sentence_seconds(model, codec, prompts):
    """The loop's time and the engine's, when both must write drafts of a sentence's length."""
    start = time.perf_counter()
    for ids in prompts:
        exact = {"min_new_tokens": SENTENCE, "max_new_tokens": SENTENCE, "do_sample": False}
        model.generate(torch.tensor([ids]), attention_mask=torch.ones(1, len(ids)), **exact)
    middle = time.perf_counter()
    TransformersEngine(model, codec.ids.values(), 8192).complete(prompts, (), SENTENCE)
    return {"long loop": middle - start, "long engine": time.perf_counter() - middle}


def loop(model, codec, question, passages):
    """Writes up to each utility token, with scores. Returns the tokens of the one-pass ideal."""
    asked = codec.prompt(prompt(question))
    stop = [codec.end, *codec.tokens(*GROUPS["utility"].values())]
    ideal = len(asked)
    for ids in openings(codec, question, passages):
        output = model.generate(
            torch.tensor([ids]),
            attention_mask=torch.ones(1, len(ids)),
            do_sample=False,
            max_new_tokens=256,
            eos_token_id=stop,
            output_logits=True,
            return_dict_in_generate=True,
        )
        ideal += output.sequences.shape[1] - 1 - len(asked)
    return ideal


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus.jsonl and tune.jsonl")
    parser.add_argument("--model", help="a folder or hub name; by default the shipped model")
    parser.add_argument("--questions", type=int, default=15)
    args = parser.parse_args()
    corpus = Corpus()
    corpus.add(args.folder / "corpus.jsonl")
    source = Source(args.model)
    model, codec = for_inference(source.model("float32")), source.codec()
    # Each graph has a backend of its own, so neither reuses what the other has read.
    graphs = {
        name: build_graph(corpus.as_retriever(), ReflectionBackend(args.model), policy=policy)
        for name, policy in POLICIES.items()
    }
    seconds, tokens = Counter(), Counter()
    rows = random.Random(0).sample(read_rows(args.folder / "tune.jsonl"), args.questions + 1)
    for number, row in enumerate(track(rows)):
        if number == 1:  # the first question loaded the models
            seconds, tokens = Counter(), Counter()
        start = time.perf_counter()
        passages = [Passage.model_validate(hit) for hit in corpus.search(row["question"])]
        tokens["ideal"] += loop(model, codec, row["question"], passages)
        seconds["loop"] += time.perf_counter() - start
        seconds.update(sentence_seconds(model, codec, openings(codec, row["question"], passages)))
        for name, graph in graphs.items():
            start = time.perf_counter()
            result = graph.invoke({"question": row["question"]})
            seconds[name] += time.perf_counter() - start
            tokens[name] += result["usage"]["input_tokens"] + result["usage"]["output_tokens"]
    for name in graphs:
        print(
            f"{name}: {tokens[name] / tokens['ideal']:.3f} times the one-pass tokens, "
            f"{seconds['loop'] / seconds[name]:.2f} times the loop's speed"
        )
    speed = seconds["long loop"] / seconds["long engine"]
    print(f"the engine alone, with drafts of {SENTENCE} tokens: {speed:.2f} times the loop's speed")


if __name__ == "__main__":
    main()
