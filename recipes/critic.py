"""Build the critic: train its adapter, export the graphs, and fit the thresholds.

It all goes into the package. A second run resumes after the last round that ended.
"""

import os
import random
from collections import defaultdict
from statistics import fmean

import torch
from rich.progress import track
from safetensors.torch import save_file
from threadpoolctl import threadpool_limits

from recipes import answering, checker, documents, graphs
from recipes.arguments import folders
from recipes.critic_mixture import mixed_round
from recipes.network import Network
from recipes.training import Trainer, steps_of
from selfrag_graph.backends.local import critic
from selfrag_graph.backends.local.models import shipped

ROUNDS = [
    (checker.first_round, 5e-4),
    (checker.second_round, 3e-4),
    (checker.third_round, 1.5e-4),
    (checker.balanced_round, 1.5e-4),
    (checker.last_round, 1.5e-4),
    (mixed_round, 5e-4),
]
WARM_UP, SHARE_OF_DECAY = 12, 0.6


def train(network, rows, rate):
    trainer, steps, losses = Trainer(network, os.cpu_count()), steps_of(rows), defaultdict(list)
    for at, batches in enumerate(track(steps, "Training")):
        share = min(1, (at + 1) / WARM_UP, (1 - at / len(steps)) / SHARE_OF_DECAY)
        for name, loss in trainer.step(batches, rate * share):
            losses[name].append(loss)
    print({name: round(fmean(each), 3) for name, each in sorted(losses.items())})


def main():
    args = folders(__doc__)
    documents.export_all(args.data, args.clones, args.sets)
    torch.manual_seed(0)
    network = Network()
    for at, (rows_of, rate) in enumerate(ROUNDS):
        if not (saved := args.work / f"round-{at}.pt").exists():
            random.seed(at)
            rows = rows_of(args)
            before = {name: weight.detach().clone() for name, weight in network.adapter.items()}
            if rows_of is mixed_round:
                network.start_answering()
            with threadpool_limits(1):
                train(network, random.sample(rows, round(len(rows) * args.share)), rate)
            if rows_of is checker.third_round:  # the mean keeps what each round is best at
                for name, weight in network.adapter.items():
                    weight.data.lerp_(before[name], 0.5)
            torch.save(network.adapter, saved)
        network.adapter = torch.load(saved)
    adapter = {name: weight.detach().half() for name, weight in network.adapter.items()}
    save_file(adapter, shipped(critic.ADAPTER))
    graphs.export_critic()
    answering.fit(args)


if __name__ == "__main__":
    main()
