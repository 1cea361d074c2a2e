"""Count false certificates, in simulated calibrations whose true risk is known.

The tests bound the counts. To print them, run `python -m tests.evaluation.certainty`.
"""

import numpy as np

from selfrag_graph.evaluation.certifying import Outcome, Trial
from selfrag_graph.evaluation.sequential import SequentialTrial

LEVELS = np.linspace(0.5, 1, 51)
# For each confidence, the true chance of being wrong, and how common that confidence is.
WORLDS = {
    "honest confidence": (1 - LEVELS, LEVELS**8),
    "over-confident": (1.04 - LEVELS, LEVELS**12),
    "uninformative, just over the target": (np.full(51, 0.105), np.ones(51)),
    "worst when surest": (np.where(LEVELS > 0.95, 0.3, 0.05), np.ones(51)),
    "stated labels": (np.where(LEVELS == 1, 0.05, 0.2), (LEVELS == 1) + 0.55 * (LEVELS == 0.75)),
}


def simulate(world, runs=1000, answers=300, max_error=0.1):
    """How many runs gave a certificate, and how many gave a false one."""
    (risk, weight), luck = WORLDS[world], np.random.default_rng(0)
    share, given, false = weight / weight.sum(), 0, 0
    for _ in range(runs):
        fitting, certifying = (luck.choice(51, size, p=share) for size in (answers // 3, answers))
        wrong = luck.random(answers) < risk[certifying]
        observed = list(map(Outcome, LEVELS[certifying].tolist(), wrong.tolist()))
        threshold = Trial(LEVELS[fitting].tolist(), 3, observed).threshold(max_error)
        if threshold is not None:
            kept = threshold <= LEVELS
            given += 1
            false += np.average(risk[kept], weights=share[kept]) > max_error
    return given, int(false)


def simulate_marking(world, runs=1000, answers=300, max_error=0.1, every=1, trial=SequentialTrial):
    """The same for a person who looks after `every` mark, and stops as soon as there are enough.

    Also gives the median number of marks that a certificate took.
    """
    (risk, weight), luck = WORLDS[world], np.random.default_rng(0)
    share, took, false = weight / weight.sum(), [], 0
    for _ in range(runs):
        levels = luck.choice(51, answers, p=share)
        wrong = luck.random(answers) < risk[levels]
        marks = list(map(Outcome, LEVELS[levels].tolist(), wrong.tolist()))
        for count in range(every, answers + 1, every):
            if (threshold := trial(marks[:count]).threshold(max_error)) is not None:
                kept = threshold <= LEVELS
                took.append(count)
                false += np.average(risk[kept], weights=share[kept]) > max_error
                break
    return len(took), int(false), int(np.median(took or [0]))


if __name__ == "__main__":
    counts = "{} certificates in 1,000 runs, {} of them false"
    for name in WORLDS:
        print(f"{name}\n  labelled questions: {counts.format(*simulate(name))}")
        print(f"  300 marks: {counts.format(*simulate_marking(name, every=300))}")
        watched = f"{counts}, after a median of {{}} marks".format(*simulate_marking(name))
        print(f"  stopping at the first pass: {watched}", flush=True)
