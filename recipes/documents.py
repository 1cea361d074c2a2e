"""Join the labelled questions in `questions/` to the documents that they refer to.

Each set becomes a folder with `docs/` and `questions.jsonl`, which `selfrag ask --batch` reads.
"""

import json
from pathlib import Path

from benchmarks.clones import files_of
from benchmarks.grading import read_rows
from recipes.arguments import folders
from selfrag_graph.text.markup import readable

QUESTIONS = Path(__file__).parent / "questions"
SETS = json.loads((QUESTIONS / "sets.json").read_text())


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def texts_of(about, clones, data):
    """A set's documents: files of a repository, or else tables of the public `tune` file."""
    if not about["repository"]:
        rows = [row for row in read_rows(data / "tables/tune.jsonl") if row["answers"]]
        tables = {table["id"]: table["text"] for row in rows for table in row["passages"]}
        return [tables[id] for id in about["files"]]
    return [file.decode() for file in files_of(about, clones)]


def export(name, texts, folder):
    files, rows = SETS[name]["files"], []
    for row in read_rows(QUESTIONS / f"{name}.jsonl"):
        answered = "answered" in row
        places = [
            {"id": files[at], "start": start, "end": end, "text": readable(texts[at][start:end])}
            for at, start, end in row.get("answered") or row["near"]
        ]
        answers = [place["text"] for place in places if answered]
        kind = "answerable" if answered else "trap"
        rows.append({"question": row["question"], "answers": answers, "kind": kind})
        rows[-1] |= {"gold": sorted({p["id"] for p in places if answered}), "places": places}
        if not SETS[name]["repository"]:
            rows[-1]["passages"] = [
                {"id": places[0]["id"], "text": texts[files.index(places[0]["id"])]}
            ]
    for file, text in zip(files, texts, strict=True):
        (folder / "docs" / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / "docs" / file).write_text(text, encoding="utf-8")
    write_rows(folder / "questions.jsonl", rows)


def export_all(data, clones, out):
    for name, about in SETS.items():
        if not (out / name / "questions.jsonl").exists():
            export(name, texts_of(about, clones, data), out / name)


def main():
    args = folders(__doc__)
    export_all(args.data, args.clones, args.sets)


if __name__ == "__main__":
    main()
