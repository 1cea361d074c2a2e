"""The shipped model: here, under and over other models, and on a real llama-server."""

import json
import os

import pytest
import torch

from selfrag_graph import InputError, Passage, Policy, Request, build_graph, build_long_graph
from selfrag_graph.backends import ReflectionBackend
from selfrag_graph.backends.reflection.source import SHIPPED, Source
from selfrag_graph.backends.reflection.tokens import GROUPS, text_of
from selfrag_graph.cli import main
from tests.fakes import QUESTION, REFUNDS, SHIPPING, documents, entry_of
from tests.gguf_file import write_gguf
from tests.llama import program, serving
from tests.services import answers, free_port, running
from tests.tiny import plain_pass

pytestmark = pytest.mark.models

ONE_ROUND = Policy(min_relevance=0, max_rewrites=0, max_redrafts=0)
CASES = [
    ("How long do refunds take?", REFUNDS, "5 days"),
    ("How long do refunds take?", REFUNDS, "30 days"),
    ("How long do refunds take?", SHIPPING, "2 days"),
    ("How much is shipping?", SHIPPING, "$8"),
    ("hello there", REFUNDS, "Gift cards"),
]
REQUESTS = [Request(question=q, passages=[Passage(text=p)], draft=d) for q, p, d in CASES]


@pytest.fixture(scope="module")
def shipped():
    return ReflectionBackend()


@pytest.fixture(scope="module")
def gguf(tmp_path_factory):
    program()
    whole, served = tmp_path_factory.mktemp("export") / "whole", tmp_path_factory.mktemp("served")
    assert main(["train", "export", "reflection", "--out", str(whole)]) == 0
    return write_gguf(whole, served / "model.gguf")


@pytest.fixture(scope="module")
def url(gguf):
    with serving(gguf) as url:
        yield url


def refunds(query, filter):
    return documents(REFUNDS)


def test_it_is_small_and_says_what_it_learned_from():
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 15e6
    assert "CC BY-SA 4.0" in (SHIPPED / "README.md").read_text(encoding="utf-8")


def test_it_answers_from_the_handbook_and_traces_each_group(selfrag, handbook_path):
    asked = [QUESTION["question"], "--docs", handbook_path, "--model", "reflection", "--trace"]
    status, out, _ = selfrag("ask", *asked)
    assert (status, "5 business days [1]" in out) == (0, True), out
    for label in ["retrieve", "irrelevant", "partial", "3"]:
        assert f"{label}=" in out


def test_it_abstains_and_makes_small_talk(shipped, handbook):
    graph = build_graph(handbook.as_retriever(), shipped)
    asked = ["Who won the World Cup in 1998?", "Thanks a lot!"]
    assert [graph.invoke({"question": q})["status"] for q in asked] == ["abstained", "direct"]


def test_five_passages_cost_one_pass_and_score_as_a_plain_one(handbook):
    graph = build_graph(handbook.as_retriever(), "reflection", policy=ONE_ROUND)
    graph.invoke({"question": "Hello"})  # loads the model
    counts = []

    def count(module, inputs):
        if isinstance(module, torch.nn.Embedding):
            counts.append(inputs[0].numel())

    with torch.nn.modules.module.register_module_forward_pre_hook(count):
        result = graph.invoke(QUESTION)

    source = Source(None)
    model, tokenizer = source.model("float32"), source.tokenizer()
    asked = f"### Instruction:\n{QUESTION['question']}\n\n### Response:\n"
    ideal = shared = len(tokenizer(asked).input_ids)
    drafts, checks = entry_of(result, "draft")["drafts"], entry_of(result, "support")["checks"]
    assert len(drafts) == 5
    for held, draft in zip(result["passages"], drafts, strict=True):
        passage = Passage(**held)
        text = f"{asked}[Retrieval]<paragraph>{text_of([passage])}</paragraph>"
        text += f"[Relevant] {draft['text']}"
        ideal += len(tokenizer(f"{text}[Fully supported]").input_ids) - shared
        for check in checks:
            if (check["passages"], check["sentence"]) == ([passage.key], draft["text"]):
                expected = plain_pass(
                    model, tokenizer, text, [t.value for t in GROUPS["support"].values()]
                )
                assert [*check.pop("verdict")["probabilities"].values()] == pytest.approx(
                    expected, abs=1e-4
                )
    assert sum("verdict" not in check for check in checks) >= 3
    assert sum(counts) <= 1.05 * ideal
    assert sum(counts) == result["usage"]["input_tokens"] + result["usage"]["output_tokens"]


def test_it_takes_a_second_chance_at_a_passage_that_only_the_grader_rejected(shipped):
    graph = build_graph(refunds, shipped, relevance=lambda request: "irrelevant")
    assert graph.invoke(QUESTION)["answer"] == "Refunds take 5 days."


def test_a_wrapped_line_changes_no_answer(shipped):
    text = "The Commuter plan costs $19 a\nmonth and includes four tune-ups."
    asked = "How much does the Commuter plan cost?"
    requests = [Request(question=asked, passages=[t]) for t in (text, text.replace("\n", " "))]
    wrapped, flat = shipped.writer("writer").batch(requests)
    assert (wrapped.text, "$19" in flat.text) == (flat.text, True)


def test_it_runs_the_long_graph(shipped, handbook):
    result = build_long_graph(handbook.as_retriever(), shipped).invoke(QUESTION)
    assert (result["status"], "5 business days" in result["answer"]) == ("supported", True)


def test_it_writes_under_other_judges(shipped, handbook):
    result = build_graph(
        handbook.as_retriever(), "critics", writer=shipped, rewriter=shipped
    ).invoke(QUESTION)
    assert (result["status"], "5 business days" in result["answer"]) == ("supported", True)
    assert entry_of(result, "draft")["drafts"][0]["model"] == "reflection"


@pytest.mark.server
def test_it_judges_a_chat_writer(selfrag, chat_server, tmp_path):
    (tmp_path / "refunds.md").write_text(REFUNDS)
    served = ["--model", "openai:m", "--base-url", f"{chat_server}/v1", "--judge", "reflection"]
    _, out, _ = selfrag(
        "ask",
        QUESTION["question"],
        "--docs",
        tmp_path,
        *served,
        "--set",
        "on_unsupported=remove",
        "--json",
    )
    result = json.loads(out)
    assert (result["status"], "5 days" in result["answer"]) == ("supported", True), out
    assert entry_of(result, "support")["checks"][0]["verdict"]["model"] == "reflection"


@pytest.mark.server
@pytest.mark.parametrize("role", GROUPS)
def test_llama_cpp_at_8_bits_agrees_with_transformers(shipped, url, role):
    here, there = (
        b.judge(role).batch(REQUESTS) for b in (shipped, ReflectionBackend(base_url=url))
    )
    for a, b in zip(here, there, strict=True):
        assert b.probabilities == pytest.approx(a.probabilities, abs=0.05)


@pytest.mark.server
def test_llama_cpp_writes_the_same_answer(shipped, url):
    here, there = (
        build_graph(refunds, backend).invoke(QUESTION)
        for backend in (shipped, ReflectionBackend(base_url=f"{url}/v1"))
    )
    assert (there["status"], there["answer"]) == ("supported", here["answer"])
    drafts = [entry_of(result, "draft")["drafts"][0] for result in (here, there)]
    assert drafts[1]["logprob"] == pytest.approx(drafts[0]["logprob"], abs=0.1)


@pytest.mark.server
def test_a_server_with_a_chat_model_is_refused(chat_server):
    with pytest.raises(InputError, match=r"lacks the reflection tokens \[No Retrieval\]"):
        ReflectionBackend(base_url=chat_server).judge("gate").invoke(REQUESTS[0])


@pytest.mark.server
def test_a_server_in_router_mode_is_told_which_model_to_use(gguf, tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [program(), "--models-dir", gguf.parent, "--host", "127.0.0.1", "--port", str(port)]
    only_ours = os.environ | {"LLAMA_CACHE": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    with running([*command, "-c", "1024"], lambda: answers(f"{url}/health"), env=only_ours):
        verdict = ReflectionBackend(base_url=url).judge("relevance").invoke(REQUESTS[0])
    assert verdict.p("relevant") > 0.5
