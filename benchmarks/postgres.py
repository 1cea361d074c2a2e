"""How a store in Postgres grows, and how well it searches.

The large stores have real sentences and synthetic vectors in 100 clusters. They stay in the
database, under the names `scale10000` and so on, and a second run reuses them. Drop their schemas
after a change to how passages are stored.
"""

import argparse
import random
import re
import tempfile
from itertools import islice
from pathlib import Path
from statistics import fmean

import numpy as np
from langchain_core.documents import Document

from benchmarks.grading import read_rows
from benchmarks.precomputed import Clustered
from benchmarks.scale import afresh, timed
from selfrag_graph import Corpus
from selfrag_graph.base.filters import compile_filter
from selfrag_graph.corpus.store.postgres.ranking import Ranking
from selfrag_graph.text.sentences import split_sentences

NEAREST = 10
# Each takes a search's number. The query lies in cluster `n % 100`.
FILTERS = {
    "no filter": lambda n: {},
    "50%": lambda n: {"user": {"$lt": 50}},
    "15%, in other clusters": lambda n: {"topic": {"$in": [(n + s) % 100 for s in range(1, 16)]}},
    "5%, in other clusters": lambda n: {"topic": {"$in": [(n + s) % 100 for s in range(1, 6)]}},
    "1%": lambda n: {"user": n % 100},
    "1%, in another cluster": lambda n: {"topic": (n + 1) % 100},
    "1%, as a range": lambda n: {"user": {"$gte": 99}},
}


def metadata(n):
    return {"title": f"t{n % 100}x{n}", "topic": n % 100, "user": n // 100 % 100}


def load(url, size, sentences):
    corpus, chance = Corpus(url, embedder=Clustered()), random.Random(0)
    texts = (" ".join(chance.sample(sentences, 5))[:1000] for _ in range(size))
    documents = [Document(text, id=str(n), metadata=metadata(n)) for n, text in enumerate(texts)]
    if len(corpus.documents()) != size:
        print(f"indexing {size}: {timed(corpus.add, documents):.0f} s", flush=True)


def first_search(url, question):
    """Time opening and one search, in a process that has only done its imports."""
    seconds = timed(lambda: Corpus(url, embedder=Clustered()).search(question))
    # Unlike getrusage's peak, this one isn't inherited from the parent.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return 1000 * seconds, int(peak) / 1024


def first_searches(urls, questions):
    runs = [[afresh(first_search, url, question) for url in urls] for question in questions]
    for name, values in zip(
        ["first search, ms", "peak memory, MB"], np.median(runs, 0).T, strict=True
    ):
        show(name, values)


def later_searches(urls, questions):
    corpora = [Corpus(url, embedder=Clustered()) for url in urls]
    for name, filter in FILTERS.items():
        runs = [
            [1000 * timed(corpus.search, question, filter=filter(n)) for corpus in corpora]
            for n, question in enumerate(questions)
        ]
        show(f"search, {name}, ms", np.median(runs, 0))


def recall(url, size, searches):
    """Search for a word that no passage has, so that only the vectors rank."""
    corpus = Corpus(url, embedder=(embedder := Clustered()))
    described = [metadata(n) for n in range(size)]
    vectors = np.array(embedder.embed_documents([each["title"] for each in described]))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    for name, filter in FILTERS.items():
        shares = []
        for n in range(searches):
            query, allows = f"t{n % 100}x{size + n}", compile_filter(filter(n))
            ranked = np.argsort(-(vectors @ embedder.embed_query(query)))
            true = islice((str(at) for at in ranked if allows(described[at])), NEAREST)
            found = {hit.id for hit in corpus.search(query, k=NEAREST, filter=filter(n))}
            shares.append(fmean(id in found for id in true))
        print(f"true {NEAREST} nearest found of {size}, {name}: {fmean(shares):.3f}", flush=True)


def keyword_recall(url, size, questions):
    """Compare with scoring every passage, which a search as deep as the store does."""
    shares = []
    with Corpus(url, embedder=Clustered())._store.reading() as catalog:
        for question in questions:
            found, true = (Ranking(catalog, n, None).by_keyword(question)[:20] for n in (20, size))
            shares += [number in found for number in true]
    print(f"best 20 by BM25 found of {size}: {fmean(shares):.3f}", flush=True)


def gold_in_top_5(url, folder):
    """Compare with a store in a folder, using the default embedder."""
    rows = [
        row
        for name in ("test", "tune", "calibrate")
        for row in read_rows(folder / f"{name}.jsonl")
        if row["kind"] == "answerable"
    ]
    with tempfile.TemporaryDirectory() as scratch:
        for name, place in [("a folder", scratch), ("Postgres", url)]:
            (corpus := Corpus(place)).add(folder / "corpus.jsonl")
            rate = fmean(any(h.id in r["gold"] for h in corpus.search(r["question"])) for r in rows)
            print(f"gold in the top 5, {name}: {rate:.3f} of {len(rows)}", flush=True)


def show(name, values):
    columns = (f"{value:10.1f}" for value in values)
    print(f"{name:40}", *columns, f"{values[-1] / values[0]:10.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus.jsonl and its questions")
    parser.add_argument("url", help="of a Postgres database with pgvector")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--processes", type=int, default=30, help="for each size")
    parser.add_argument("--searches", type=int, default=50, help="for each filter")
    args = parser.parse_args()
    texts = [row["text"] for row in read_rows(args.folder / "corpus.jsonl")]
    sentences = [span.text for text in texts for span in split_sentences(text)]
    questions = [row["question"] for row in read_rows(args.folder / "test.jsonl")]
    urls = [f"{args.url}#scale{size}" for size in args.sizes]
    for url, size in zip(urls, args.sizes, strict=True):
        load(url, size, sentences)
    print(f"{'passages':40}", *(f"{size:10}" for size in args.sizes), "    growth")
    first_searches(urls, questions[: args.processes])
    later_searches(urls, questions[: args.searches])
    recall(urls[-1], args.sizes[-1], args.searches)
    keyword_recall(urls[-1], args.sizes[-1], questions[: args.processes])
    gold_in_top_5(f"{args.url}#gold", args.folder)


if __name__ == "__main__":
    main()
