"""Measure how often a search's top 5 hold the answer, beside a release and LangChain's Chroma.

Each set is indexed by the release and searched, then synced by this checkout and searched again.
LangChain's retriever gets this checkout's chunks and vectors, so only the search differs.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from statistics import fmean
from uuid import uuid4

from benchmarks.grading import read_rows
from benchmarks.sets import holds
from selfrag_graph import Corpus

TOP = 5


def questions_in(folder, sample):
    file = next(
        file for name in ("questions", "test") if (file := folder / f"{name}.jsonl").exists()
    )
    rows = [row for row in read_rows(file) if row["kind"] == "answerable"]
    return random.Random(0).sample(rows, min(sample or len(rows), len(rows)))


def is_found(hits, row):
    """Whether the hits from gold documents hold the row's strings, or else a gold one is there."""
    gold = [hit.page_content for hit in hits if hit.metadata.get("id", hit.id) in row["gold"]]
    return holds("\n".join(gold), row) if "holds" in row else bool(gold)


def measure(name, search, folder, rows):
    search(rows[0]["question"].upper() + " first")  # which loads the models
    start = time.process_time()
    found = [search(row["question"])[:TOP] for row in rows]
    figures = {
        "found": sum(map(is_found, found, rows)),
        "of": len(rows),
        "characters": round(fmean(sum(len(hit.page_content) for hit in hits) for hits in found)),
        "processor ms": round((time.process_time() - start) / len(rows) * 1000),
    }
    print(json.dumps({"set": folder.name, "search": name, **figures}), flush=True)


def langchain_chroma(corpus):
    from langchain_chroma import Chroma

    with corpus._store.reading() as catalog:
        vectors = dict(catalog.vectors())
        chunks = [
            (vectors[id], chunk.header + chunk.text, {"id": version.entry.id})
            for version in catalog.versions(None)
            for chunk, (id, _) in zip(version.chunks, version.embeddable(), strict=True)
        ]
    store = Chroma(uuid4().hex, corpus._embedder()._embeddings)
    vectors, texts, metadata = map(list, zip(*chunks, strict=True))
    store._collection.add([str(n) for n in range(len(texts))], vectors, metadata, texts)
    return store.as_retriever(search_kwargs={"k": TOP}).invoke


def run(folder, args):
    rows, store = questions_in(folder, args.sample), args.stores / folder.name
    corpus = Corpus(store, embedder=args.embedder)
    corpus.add(folder / "docs" if (folder / "docs").exists() else folder / "corpus.jsonl")
    if args.as_release:
        return measure("release", lambda query: corpus.search(query, k=3 * TOP), folder, rows)
    for name, rerank in [("no reranking", False), ("corpus", None)]:
        searched = Corpus(store, rerank=rerank)
        measure(name, lambda query, each=searched: each.search(query, k=3 * TOP), folder, rows)
    return measure("LangChain's Chroma", langchain_chroma(corpus), folder, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folders", type=Path, nargs="+", help="exported sets, or folders of the public data")
    add("--stores", type=Path, default=Path(".cache/recall"), help="where to keep the stores")
    add("--release", type=Path, help="a checkout of the release, for a first run on these stores")
    add("--embedder", default="local")
    add("--sample", type=int, help="how many of each set's questions")
    add("--as-release", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.release and not args.as_release:
        command = [sys.executable, "-m", "benchmarks.recall", *sys.argv[1:], "--as-release"]
        environment = os.environ | {"PYTHONPATH": str(args.release / "src")}
        subprocess.run(command, env=environment, check=True)
    for folder in args.folders:
        run(folder, args)


if __name__ == "__main__":
    main()
