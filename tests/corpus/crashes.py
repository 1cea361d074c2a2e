"""Kill indexing at random points, and race two writers, while a reader goes on searching.

The tests run a few rounds. For many, run `python -m tests.corpus.crashes`.
"""

import argparse
import multiprocessing
import random
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path

from langchain_core.embeddings import DeterministicFakeEmbedding

from selfrag_graph import Corpus
from selfrag_graph.corpus.corpus import chunks_in
from selfrag_graph.corpus.store import local
from selfrag_graph.corpus.store.chroma import ChromaStore

SECTIONS = 4
SMALL = 100  # so that a folder's store outgrows it, and makes its index, while writers are killed

# Forked from a process that has imported Chroma and never used it, so they start at once.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["selfrag_graph.corpus", "chromadb", "psycopg", "pytest", "tests.fakes"]
)


@dataclass
class Outcome:
    faults: list = field(default_factory=list)
    interrupted: int = 0
    """Rounds in which a writer was killed at work. The others don't count as kills."""


def opened(place):
    return Corpus(place, embedder=DeterministicFakeEmbedding(size=24))


def vectors_in(corpus):
    """How many the dense index holds, or the catalog if searches do without an index."""
    if not isinstance(corpus._store, ChromaStore):
        with corpus._store.reading() as catalog:
            return catalog.db.execute("SELECT count(*) FROM vectors").fetchone()[0]
    corpus._store._refresh()
    with corpus._store.reading() as catalog:
        index = corpus._store._index(catalog)
        return index.count() if index else catalog.vector_count()


def edit(folder, size, edition, chance):
    """Rewrite, add and delete some files. Returns each file's chunks."""
    folder.mkdir(parents=True, exist_ok=True)
    for n in range(size):
        file, luck = folder / f"{folder.name}{n}.md", chance.random()
        if luck < 0.1:
            file.unlink(missing_ok=True)
        elif luck < 0.7 or not file.exists():
            parts = (
                f"# Part {s}\n\nEdition {edition} of {file.stem}p{s}." for s in range(SECTIONS)
            )
            file.write_text("\n\n\n".join(parts))
    return {file.name: file.read_text().split("\n\n\n") for file in folder.iterdir()}


def contents(corpus):
    found = defaultdict(list)
    for chunk in chunks_in(corpus):
        found[chunk.id].append(chunk.page_content)
    return dict(found)


def index(place, folders, started=None):
    local._MAX_COMPARED = SMALL
    if started:
        started.set()
    corpus = opened(place)
    for folder in folders:
        corpus.add(folder)


def faults_in(place, old, new, finished):
    """What is wrong, as a process that opens the store anew sees it."""
    local._MAX_COMPARED = SMALL
    corpus = opened(place)
    held = contents(corpus)
    faults = [
        f"{name} is neither old nor new"
        for name in {*held, *old, *new}
        if held.get(name) not in (old.get(name), new.get(name))
    ]
    for name in random.Random(0).sample(sorted(held), min(len(held), 5)):
        # Only a chunk that both rankings put first scores 1.
        [hit] = corpus.search(f"Part 0\n{held[name][0]}", k=1)
        if (hit.id, hit.metadata["selfrag_chunk"]["score"]) != (name, 1):
            faults.append(f"{name} isn't first in both searches")
    if finished and vectors_in(corpus) != SECTIONS * len(new):
        faults.append(f"{vectors_in(corpus)} vectors for {SECTIONS * len(new)} chunks")
    return faults


def afresh(function, *arguments):
    with PROCESSES.Pool(1) as pool:
        return pool.apply_async(function, arguments).get(timeout=300)


def kills(place, folder, rounds, size):
    chance, outcome, reader = random.Random(0), Outcome(), opened(place)
    reader.add([])
    old, duration = {}, size / 300
    for edition in takewhile(lambda _: outcome.interrupted < rounds, count()):
        new = edit(folder, size, edition, chance)
        writer = PROCESSES.Process(
            target=index, args=[place, [folder], started := PROCESSES.Event()]
        )
        writer.start()
        started.wait()
        writer.join(chance.uniform(0, duration))
        if writer.is_alive():
            writer.kill()
            outcome.interrupted += 1
        writer.join()
        duration *= 1.05 if writer.exitcode else 0.8  # so that kills spread over a whole run
        outcome.faults += afresh(faults_in, place, old, new, False)
        afresh(index, place, [folder])
        outcome.faults += afresh(faults_in, place, new, new, True)
        if contents(reader) != new or not reader.search("edition"):
            outcome.faults.append(f"the running reader missed edition {edition}")
        old = new
    return outcome


def races(place, folder, rounds, size):
    """Each writer syncs a folder of its own, and one that they share."""
    chance, outcome = random.Random(0), Outcome()
    for edition in range(rounds):
        new = {}
        for name in ("shared", "left", "right"):
            new |= edit(folder / name, size // 3, edition, chance)
        writers = [
            PROCESSES.Process(target=index, args=[place, [folder / "shared", folder / own]])
            for own in ("left", "right")
        ]
        for writer in writers:
            writer.start()
        reader = opened(place)
        reader.add([])
        while any(writer.is_alive() for writer in writers):
            editions = defaultdict(set)
            for hit in reader.search("edition", k=40, filter={"title": "Part 0"}):
                editions[hit.id].add(hit.page_content.split()[4])
            outcome.faults += [f"{id} was torn" for id, seen in editions.items() if len(seen) > 1]
            time.sleep(0.1)
        outcome.faults += [f"a writer exited with {w.exitcode}" for w in writers if w.exitcode]
        outcome.faults += afresh(faults_in, place, new, new, True)
    return outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--races", type=int, default=20)
    parser.add_argument("--files", type=int, default=300, help="Chroma saves each 1,000 chunks")
    parser.add_argument("--server", help="the URL of Postgres or Chroma, in place of a folder")
    args = parser.parse_args()
    for trial, rounds in [(kills, args.kills), (races, args.races)]:
        with tempfile.TemporaryDirectory() as scratch:
            place = f"{args.server}#{Path(scratch).name}" if args.server else Path(scratch, "store")
            outcome = trial(place, Path(scratch, "docs"), rounds, args.files)
        print(f"{rounds} {trial.__name__}: {outcome}", flush=True)


if __name__ == "__main__":
    main()
