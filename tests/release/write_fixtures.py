"""Rewrite `fixtures/` with the release's own code. From the repository's root:

    release=$(mktemp -d) && git archive ecf61c8 | tar -x -C "$release"
    PYTHONPATH="$release/src" .venv/bin/python -m tests.release.write_fixtures

Run it to add a fixture. A test that fails on an old one has found a break: fix the library.
"""

import json
import shutil
import sqlite3
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from langgraph.cache.sqlite import SqliteCache
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

import selfrag_graph
from selfrag_graph import Answer, Corpus, Policy, calibrate, evaluate
from selfrag_graph.cli import main
from tests.release import program
from tests.release.program import FIXTURES, LABELLED, QUESTION, REVIEWS, Shop, thread
from tests.release.surface import surface

RELEASE = Path(selfrag_graph.__file__).parents[2]


def write(name, text):
    (FIXTURES / name).write_text(text + "\n", "utf-8")


def write_surface():
    lines = [f"{json.dumps(key)}: {json.dumps(facts)}" for key, facts in surface().items()]
    write("surface.json", "{\n" + ",\n".join(lines) + "\n}")


def write_stores():
    shutil.copytree(RELEASE / "examples/handbook", "handbook")
    corpus = Corpus("store", embedder=program.HashedWords())
    corpus.add("handbook", metadata=program.SHOP)
    corpus.add(program.NOTE)
    hits = corpus.search("express shipping", k=1, filter={"team": "shop"})
    held = {"documents": corpus.documents(), "hit": hits[0].model_dump()}
    write("store.json", json.dumps(held, indent=1))
    Corpus("default_store").add([program.NOTE, *Corpus.read("handbook/shipping.md")])


def write_threads():
    paused = {}
    with SqliteSaver.from_conn_string("threads.sqlite") as saver:
        for name, (question, *scene) in REVIEWS.items():
            shop = Shop(*scene, policy=Policy(review="always"), checkpointer=saver)
            [pause] = shop.graph.invoke({"question": question}, thread(name))["__interrupt__"]
            paused[name] = {"shown": pause.value, "calls": shop.calls}
        write("reviews.json", json.dumps(paused, indent=1))

        graph = Shop(policy=Policy(review="always"), checkpointer=saver).graph
        graph.invoke(QUESTION, thread("finished"))
        decision = Command(resume={"decision": "approve", "by": "desk 4"})
        result = graph.invoke(decision, thread("finished"))
    write("result.json", json.dumps(result))
    write("labels.jsonl", json.dumps(Answer.model_validate(result).label()))


def write_measurements():
    report = evaluate(Shop().graph, LABELLED, results=FIXTURES / "results.jsonl")
    write("report.json", report.model_dump_json())
    rows = [{"question": f"How long does refund {n} take?", "answers": ["5"]} for n in range(40)]
    write("policy.json", calibrate(Shop().graph, rows, max_error=0.2).model_dump_json(indent=1))


def write_caches():
    program.ask_chat_judges(SqliteCache(path="chat_cache.sqlite"))
    program.ask_local_critics(SqliteCache(path="critics_cache.sqlite"))


def write_light_critics():
    rows = []
    for part in ["bell", "chain", "saddle", "pedal", "tyre"]:
        question, fact = f"When is a {part} sent?", f"A {part} is sent on Monday."
        for role, good, bad, change in [
            ("gate", "retrieve", "no", {"question": f"Thanks for the {part}!"}),
            ("relevance", "relevant", "irrelevant", {"passages": [f"The {part} is red."]}),
            ("support", "full", "none", {"draft": f"A {part} is never sent."}),
            ("utility", 5, 1, {"draft": f"The {part} is red."}),
        ]:
            row = {"role": role, "question": question, "passages": [fact], "draft": fact}
            rows += [row | {"label": good}, row | change | {"label": bad}]
    Path("examples.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert main(["train", "critic", "examples.jsonl", "--light", "--out", "light"]) == 0
    write("light.json", json.dumps(program.light_probabilities("light"), indent=1))


def write_archive():
    for database in [*Path().rglob("*.sqlite"), *Path().rglob("*.sqlite3")]:
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    for log in [*Path().rglob("*-wal"), *Path().rglob("*-shm")]:
        log.unlink()
    # A store knows files by absolute paths. A stand-in of the same length keeps SQLite valid.
    here, catalog = bytes(Path.cwd()), Path("store/catalog.sqlite3")
    catalog.write_bytes(catalog.read_bytes().replace(here, b"/gone".ljust(len(here), b"_")))
    for file in Path().rglob("*"):
        assert file.is_dir() or here not in file.read_bytes(), file
    shutil.make_archive(str(FIXTURES / "files"), "zip")


if __name__ == "__main__":
    assert not (RELEASE / ".git").exists(), "this is a checkout, not the release: see the docstring"
    shutil.rmtree(FIXTURES, ignore_errors=True)
    FIXTURES.mkdir()
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_surface()
        write_stores()
        write_threads()
        write_measurements()
        write_caches()
        write_light_critics()
        write_archive()
