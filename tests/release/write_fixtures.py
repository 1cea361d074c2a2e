"""Write a release's folder of `fixtures/` with its own code. From the repository's root:

    release=$(mktemp -d) && git archive 8a729e2 | tar -x -C "$release"
    PYTHONPATH="$release/src" .venv/bin/python -m tests.release.write_fixtures 0.2.0

0.1.0 is ecf61c8. It needs the tests' Postgres. Run it for a new release, or to add a fixture.
A test that fails on an old one has found a break: fix the library.
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import chromadb
from langchain_core.documents import Document
from langgraph.cache.sqlite import SqliteCache
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

import selfrag_graph
from selfrag_graph import Answer, Corpus, Policy, build_graph, calibrate, evaluate
from selfrag_graph.cli import main
from tests.chroma import chroma_server
from tests.release import program
from tests.release.program import ALL_RIGHT, LABELLED, QUESTION, REVIEWS, Shop, TwoCalls, thread
from tests.services import postgres

RELEASE = Path(selfrag_graph.__file__).parents[2]
[VERSION] = sys.argv[1:]
FIXTURES = program.FIXTURES / VERSION


def write(name, text):
    (FIXTURES / name).write_text(text + "\n", "utf-8")


def fill(store, listing):
    corpus = Corpus(store, embedder=program.HashedWords())
    corpus.add("handbook", metadata=program.SHOP)
    corpus.add(program.NOTE)
    hits = corpus.search("express shipping", k=1, filter={"team": "shop"})
    held = {"documents": corpus.documents(), "hit": hits[0].model_dump()}
    write(listing, json.dumps(held, indent=1))


def write_stores():
    shutil.copytree(RELEASE / "examples/handbook", "handbook")
    fill("store", "store.json")
    Corpus("default_store").add([program.NOTE, *Corpus.read("handbook/shipping.md")])


def write_chroma():
    """Documents, not files: a file's absolute path would be packed into its record."""
    with TemporaryDirectory() as folder, chroma_server(Path(folder)) as url:
        corpus = Corpus(f"{url}#v{VERSION.replace('.', '')}", embedder=program.HashedWords())
        corpus.add(Document("The café opens at 7.", id="cafe"))  # leaves an emptied record
        corpus.add([program.NOTE, Document(program.REFUNDS, id="refunds", metadata=program.SHOP)])
        held = {"documents": corpus.documents(), "collections": {}}
        for each in chromadb.HttpClient(url).list_collections():
            records = each.get(include=["documents", "embeddings", "metadatas"])
            held["collections"][each.name] = {
                "metadata": each.metadata,
                "configuration": {"hnsw": each.configuration_json["hnsw"]},
                "records": {key: records[key] for key in ("ids", "documents", "metadatas")}
                | {"embeddings": records["embeddings"].tolist()},
            }
    write("chroma.json", json.dumps(held))


def write_postgres():
    pg_dump = shutil.which("pg_dump", path=os.environ.get("POSTGRES_BIN"))
    with postgres() as url:
        fill(f"{url}#handbook", "postgres.json")
        dump = subprocess.check_output([pg_dump, "--inserts", "--no-owner", url], text=True)
    # Leave out psql's own commands, and a setting that older servers lack.
    Path("postgres.sql").write_text(re.sub(r"(?m)^(\\(un)?restrict|SET transaction_t).*", "", dump))


def write_threads():
    paused = {}
    with SqliteSaver.from_conn_string("threads.sqlite") as saver:
        for name in program.reviews_of(VERSION):
            question, *scene = REVIEWS[name]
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
    write_policy("policy.json", Shop().graph)


def write_policy(name, graph, rows=ALL_RIGHT):
    write(name, calibrate(graph, rows, max_error=0.2).model_dump_json(indent=1))


def write_later_reviews():
    policy, shown = Policy(review="always"), {}
    with SqliteSaver.from_conn_string("threads.sqlite") as saver:
        chat = TwoCalls(policy=policy, checkpointer=saver)
        [shown["two_calls"]] = chat.graph.invoke(QUESTION, thread("two_calls"))["__interrupt__"]
        assert chat.calls == ["draft", "check"]
        parent = program.parent_of(TwoCalls(policy=policy).graph, saver)
        asked = {"messages": [("user", QUESTION["question"])]}
        [shown["parent"]] = parent.invoke(asked, thread("parent"))["__interrupt__"]
        for name, question in [
            ("half_answer", REVIEWS["two_parts"][0]),
            ("long", *QUESTION.values()),
        ]:
            graph = program.fake_graph(name, policy=policy, checkpointer=saver)
            [shown[name]] = graph.invoke({"question": question}, thread(name))["__interrupt__"]
    write("shown.json", json.dumps({name: pause.value for name, pause in shown.items()}))


def write_two_calls():
    write_policy("chat_policy.json", TwoCalls().graph)
    TwoCalls(cache=SqliteCache(path="two_calls_cache.sqlite")).graph.invoke(QUESTION)


def write_local_policy():
    rows = [{"question": f"How long do refunds take? ({n})", "answers": ["5"]} for n in range(40)]
    write_policy("local_policy.json", build_graph(program.refunds), rows)


def write_marks():
    """The last answer has no mark, and the first was marked wrong before it was marked right."""
    from selfrag_graph.evaluation.marks import LabelsFile

    labels, graph = LabelsFile("marks.jsonl"), Shop().graph
    results = [graph.invoke({"question": row["question"]}) for row in ALL_RIGHT[:25]]
    shown = [labels.record(Answer.model_validate(result)) for result in results]
    labels.mark(shown[0].id, right=False)
    for each in shown[:-1]:
        labels.mark(each.id, right=True)
    write_policy("marks_policy.json", graph, "marks.jsonl")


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
    here = bytes(Path.cwd())
    for store in [Path("store/catalog.sqlite3"), *Path().glob("postgres.sql")]:
        store.write_bytes(store.read_bytes().replace(here, b"/gone".ljust(len(here), b"_")))
    for file in Path().rglob("*"):
        assert file.is_dir() or here not in file.read_bytes(), file
    shutil.make_archive(str(FIXTURES / "files"), "zip")


if __name__ == "__main__":
    assert not (RELEASE / ".git").exists(), "this is a checkout, not the release: see the docstring"
    (FIXTURES / "results.jsonl").unlink(missing_ok=True)  # or its answers would be reused
    FIXTURES.mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_stores()
        write_chroma()
        write_threads()
        write_measurements()
        write_caches()
        write_light_critics()
        if VERSION != "0.1.0":
            write_postgres()
            write_later_reviews()
            write_two_calls()
            write_local_policy()
            write_marks()
        write_archive()
