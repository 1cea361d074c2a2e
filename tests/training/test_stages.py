"""The four stages from the command line, on a tiny model."""

import json
import os
import subprocess
import sys
import time

import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from selfrag_graph import Passage, Request
from selfrag_graph.backends import backend_from
from selfrag_graph.backends.reflection.tokens import Token, parse
from selfrag_graph.cli import main
from selfrag_graph.training.finetune import Settings, finetune
from selfrag_graph.training.lines import TrainingLine
from tests.services import free_port
from tests.tiny import plain_pass

pytestmark = pytest.mark.models

TOWNS = ["Ayr", "Bath", "Cork", "Derby", "Ely", "Fife", "Goole", "Hull", "Irvine", "Jarrow"]
QUICK = [
    "--set",
    "learning_rate=0.02",
    "--set",
    "gradient_accumulation_steps=1",
    "--row-tokens",
    200,
]
REQUEST = Request(question="Who runs the Ayr shop?", passages=[Passage(text="Ann runs it.")])


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A folder with documents, and labels from questions whose answers are known."""
    work = tmp_path_factory.mktemp("work")
    shops = [
        {"id": town, "text": f"The {town} shop opened in {1990 + n}. It has {n + 3} staff."}
        for n, town in enumerate(TOWNS)
    ]
    questions = [
        row
        for n, town in enumerate(TOWNS)
        for row in [
            {"question": f"When did the {town} shop open?", "answers": [1990 + n], "gold": [town]},
            {"question": f"How many staff has {town}?", "answers": [n + 3], "gold": [town]},
            {"question": f"hello {town}", "retrieve": False, "answers": ["Hello!"]},
        ]
    ]
    given = ["--docs", write(work / "docs.jsonl", shops), "--out", work / "labels.jsonl"]
    given += ["--questions", write(work / "questions.jsonl", questions)]
    assert main(["train", "label", *map(str, given)]) == 0
    return work


@pytest.fixture
def train(selfrag):
    def run(*arguments):
        status, out, err = selfrag("train", *arguments)
        assert status == 0, err
        return json.loads(out)

    return run


def falls(summary):
    return summary["loss"][-1] < summary["loss"][0] - 1


def test_known_answers_label_every_role_without_a_teacher(work):
    rows = read(work / "labels.jsonl")
    assert {row["role"] for row in rows} == {"gate", "relevance", "support", "utility"}
    assert {row["by"] for row in rows} == {"data"}


def test_a_teacher_writes_questions_and_labels_them(train, provider, work, tmp_path):
    provider.script |= {"custom": "Question: How long do refunds take?", "utility": "4"}
    served = ["--teacher", "openai:m", "--base-url", provider.url, "--limit", 1]
    command = ["label", "--docs", work / "docs.jsonl", "--out", tmp_path / "out", *served]
    summary = train(*command)
    rows = read(tmp_path / "out")
    assert {row["question"] for row in rows} == {"How long do refunds take?"}
    assert {(row["role"], row["label"], row["by"]) for row in rows} == {
        ("gate", "retrieve", "m"),
        ("relevance", "relevant", "m"),
        ("support", "full", "m"),
        ("support", "none", "rule"),
        ("utility", "4", "m"),
    }
    paid = len(provider.requests)
    assert (train(*command), len(provider.requests)) == (summary, paid)


def test_the_papers_recipe_gives_a_model_that_loads(train, work, tiny_base, tmp_path):
    critic, lines, model = tmp_path / "critic", tmp_path / "lines.jsonl", tmp_path / "model"
    tiny = ["--base", tiny_base, *QUICK]
    summary = train("critic", work / "labels.jsonl", "--out", critic, *tiny)
    assert falls(summary) and summary["held_out"]["gate"]["examples"] == 1

    rows = [
        {"instruction": f"Describe {town}.", "response": f"{town} has a shop. It has staff."}
        for town in TOWNS
    ]
    judged = ["--critic", f"reflection:{critic}", "--docs", work / "docs.jsonl"]
    train("annotate", write(tmp_path / "in.jsonl", rows), *judged, "--out", lines)
    assert [parse(row["output"])[-1].value[:9] for row in read(lines)] == ["[Utility:"] * 10

    assert falls(train("generator", lines, "--out", model, *tiny, "--set", "num_train_epochs=6"))
    assert "rank 16" in (model / "README.md").read_text()
    verdict = backend_from(f"reflection:{model}").judge("relevance").invoke(REQUEST)
    assert verdict.source == "tokens"

    train("export", model, "--out", tmp_path / "whole")
    loaded = [a.from_pretrained(tmp_path / "whole") for a in (AutoModelForCausalLM, AutoTokenizer)]
    text = f"### Instruction:\n{REQUEST.question}\n\n### Response:\n"
    text += "[Retrieval]<paragraph>Ann runs it.</paragraph>"
    expected = plain_pass(*loaded, text, ["[Relevant]", "[Irrelevant]"])
    assert [*verdict.probabilities.values()] == pytest.approx(expected, abs=1e-4)
    drafted = REQUEST.model_copy(update={"draft": "Ann"})
    adapted, whole = (
        backend_from(f"reflection:{folder}").judge("support").invoke(drafted).probabilities
        for folder in (model, tmp_path / "whole")
    )
    assert whole == pytest.approx(adapted, abs=1e-4)
    train(
        "generator",
        lines,
        "--out",
        tmp_path / "on",
        "--base",
        model,
        "--full",
        "--set",
        "max_steps=1",
    )


def test_an_adapter_is_trained_further_from_where_it_was(selfrag, train, work, tiny_base, tmp_path):
    command, first, second = ["generator", work / "labels.jsonl"], tmp_path / "a", tmp_path / "b"
    train(*command, "--base", tiny_base, "--out", first, *QUICK)
    command += [
        "--base",
        first,
        "--out",
        second,
        "--set",
        "learning_rate=0",
        "--set",
        "max_steps=1",
    ]
    assert "add --rank 16" in selfrag("train", *command, "--rank", 4)[2]
    train(*command)
    before, after = (
        backend_from(f"reflection:{folder}").judge("relevance").invoke(REQUEST).probabilities
        for folder in (first, second)
    )
    assert after == pytest.approx(before, abs=1e-6)
    assert f"base_model: {tiny_base}" in (second / "README.md").read_text()


def test_annotation_goes_sentence_by_sentence(train, handbook_path, tmp_path):
    sentences = [
        "Gift cards are not refundable.",
        "Helmets cannot be returned once their seal is broken.",
    ]
    rows = [
        {"instruction": "What can't be returned or refunded?", "output": "\n".join(sentences)},
        {"instruction": "Write a poem about rain.", "output": "Rain [Relevant] falls."},
    ]
    out = tmp_path / "out.jsonl"
    train("annotate", write(tmp_path / "in.jsonl", rows), "--docs", handbook_path, "--out", out)
    cited, direct = (parse(row["output"]) for row in read(out))
    assert cited[:2] == [Token.RETRIEVAL, Token.OPEN] and sentences[0] in cited[2]
    assert cited[4:-1] == [
        Token.RELEVANT,
        sentences[0],
        Token.FULL,
        Token.CONTINUE,
        f"\n{sentences[1]}",
        Token.FULL,
    ]
    assert direct == [Token.NO_RETRIEVAL, "Rain (Relevant) falls.", Token.UTILITY_5]


@pytest.mark.parametrize("method", [[], ["--full"]])
def test_the_papers_own_file_trains_its_own_format(train, shared, paper_model, tmp_path, method):
    lines = shared / "data/paper/training_lines.jsonl"
    options = ["--base", paper_model, "--set", "max_steps=3", *method]
    assert train("generator", lines, "--out", tmp_path / "out", *options)["lines"] == 50
    before, after = (
        backend_from(f"reflection:{folder}").judge("gate").invoke(REQUEST).p("no")
        for folder in (paper_model, tmp_path / "out")
    )
    assert 0 < abs(before - after) < 0.5


def test_a_killed_run_resumes_to_the_same_model(selfrag, train, work, tiny_base, tmp_path):
    command = ["generator", work / "labels.jsonl", "--base", tiny_base, *QUICK]
    command += ["--set", "num_train_epochs=3", "--out"]
    out = tmp_path / "killed"
    with subprocess.Popen(
        [sys.executable, "-m", "selfrag_graph", "train", *map(str, command), out]
    ) as run:
        while len(list(out.glob("*/*/trainer_state.json"))) < 2:
            assert run.poll() is None
            time.sleep(0.02)
        run.kill()
    assert not (out / "reflection.json").exists()
    sizes = [file.stat().st_size for file in out.glob("*/*/adapter_model.safetensors")]
    assert 0 < max(sizes) < 1e6  # without the embeddings, which take 6 MB
    assert "holds something else" in selfrag("train", *command, out, "--rank", 4)[2]
    assert "resuming after step" in selfrag("train", *command, out)[2]

    train(*command, tmp_path / "whole")
    resumed, whole = (
        backend_from(f"reflection:{folder}").judge("relevance").invoke(REQUEST).probabilities
        for folder in (out, tmp_path / "whole")
    )
    assert resumed == pytest.approx(whole, abs=1e-3)
    assert train(*command, out)["loss"]  # a finished run is only reported


def test_a_stored_run_id_still_matches_its_lines_and_settings(tmp_path):
    manifest = {"run": "bcf1f665469fb7ba8c0e3caa"}
    (tmp_path / "reflection.json").write_text(json.dumps(manifest))
    lines = [TrainingLine("Q", [Token.NO_RETRIEVAL, "A"])]
    assert finetune(lines, tmp_path, Settings("base"), {}, print, print) == manifest


def test_two_processes_train_one_model(work, tiny_base, tmp_path):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", 2]
    launch += ["--master-addr", "127.0.0.1", "--master-port", free_port(), "-m", "selfrag_graph"]
    command = ["train", "generator", work / "labels.jsonl", "--base", tiny_base, *QUICK]
    command += ["--set", "num_train_epochs=2", "--out", tmp_path / "out"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    printed = subprocess.check_output(
        [sys.executable, *map(str, launch + command)], env=os.environ | loopback, text=True
    )
    assert falls(json.loads(printed))
    assert json.loads((tmp_path / "out/reflection.json").read_text())["processes"] == 2
    assert (
        backend_from(f"reflection:{tmp_path / 'out'}").judge("gate").invoke(REQUEST).p("retrieve")
        > 0.5
    )


def test_a_light_critic_learns_what_the_stock_one_gets_wrong(train, tmp_path):
    def examples(towns):
        for town in towns:
            yield {"role": "gate", "question": f"Is it raining in {town}?", "label": "off_topic"}
            yield {
                "role": "gate",
                "question": f"Can I return a bike in {town}?",
                "label": "retrieve",
            }

    rows = [*examples(TOWNS), {"role": "utility", "question": "Hi", "draft": "Hello", "label": 5}]
    summary = train("critic", write(tmp_path / "in", rows), "--light", "--out", tmp_path / "own")
    assert summary["held_out"]["gate"]["agreement"] > summary["held_out"]["gate"]["untrained"]
    assert summary["left_untrained"] == ["utility"]

    own = backend_from(f"critics:{tmp_path / 'own'}")
    for row in examples(["Paris"]):
        assert own.judge("gate").invoke(Request(question=row["question"])).p(row["label"]) > 0.5
    assert own.judge("relevance").invoke(REQUEST) == backend_from("critics").judge(
        "relevance"
    ).invoke(REQUEST)


@pytest.mark.parametrize(
    ("stage", "row", "cause"),
    [
        ("critic", {"role": "support", "question": "Q", "label": "full"}, 'needs "passages"'),
        ("critic", {"role": "gate", "question": "Q", "label": "maybe"}, "isn't one of retrieve"),
        ("critic", {"role": "gate", "question": "Q", "label": "no", "version": 2}, "version"),
        ("generator", {"instruction": "Q", "output": "A"}, "run selfrag train annotate"),
        ("generator", {"instruction": "Q"}, "line 1: output"),
    ],
)
def test_bad_rows_are_named(selfrag, tmp_path, stage, row, cause):
    status, _, err = selfrag("train", stage, write(tmp_path / "in", [row]), "--out", tmp_path / "o")
    assert (status, cause in err, err.count("\n")) == (2, True, 1), err


@pytest.mark.parametrize("stage", [["generator"], ["critic", "--light"]])
def test_a_folder_in_use_is_not_written_over(selfrag, work, stage):
    status, _, err = selfrag("train", *stage, work / "labels.jsonl", "--out", work)
    assert (status, "choose another --out" in err) == (2, True)
