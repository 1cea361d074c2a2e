"""Certificates, marks and saved results hold for the documents that they were made with."""

import json

import pytest
from langchain_core.documents import Document

from selfrag_graph import Answer, Corpus, InputError, Policy, build_graph, calibrate, evaluate
from selfrag_graph.core.fingerprint import Fingerprint, fingerprint_of
from selfrag_graph.evaluation import UncertifiedError
from selfrag_graph.evaluation.marks import LabelsFile
from selfrag_graph.testing import FakeBackend
from tests.fakes import WordEmbeddings

ROWS = [{"question": f"What is in crate {n}?", "answers": ["figs"]} for n in range(100, 112)]
ASKED = {"question": ROWS[0]["question"]}


def crates(numbers, fruit="figs", **metadata):
    return [Document(f"Crate {n} holds {fruit}.", id=str(n), metadata=metadata) for n in numbers]


def graph_on(retriever, **options):
    return build_graph(retriever, FakeBackend(utility=5), policy=Policy(top_k=1), **options)


def stocked(place=None):
    corpus = Corpus(place, embedder=WordEmbeddings())
    corpus.add(crates(range(100, 140)))
    return corpus


@pytest.fixture(scope="module")
def certified():
    return calibrate(graph_on(stocked().as_retriever()), ROWS, max_error=0.5)


def begun(retriever, policy, filter=None):
    return graph_on(retriever).invoke(ASKED, context={"policy": policy, "filter": filter})["trace"][
        0
    ]


def test_a_certificate_lapses_once_a_tenth_has_changed_gone_or_been_added(place, certified):
    retriever = (corpus := stocked(place)).as_retriever()
    writer = Corpus(place, embedder=WordEmbeddings())
    for change, amount in [
        (lambda: None, "none"),
        (lambda: writer.add(crates([138, 139], "nuts")), "5%"),
        (lambda: corpus.remove("137"), "7.5%"),
        (lambda: writer.add(crates([140])), "10%"),
    ]:
        change()
        entry = begun(retriever, certified)
        assert entry["documents"].startswith(f"{amount} of the documents' text has changed")
        assert entry.get("uncertified") == (entry["documents"] if amount == "10%" else None)


def test_a_saved_policy_notices_that_all_is_deleted_under_any_binding(certified, tmp_path):
    (path := tmp_path / "policy.json").write_text(certified.model_dump_json())
    (corpus := stocked()).remove(*map(str, range(100, 140)))
    for retriever in (corpus.as_retriever(), corpus.as_retriever().with_retry().bind(k=2)):
        assert begun(retriever, Policy.load(path))["uncertified"].startswith("100% of")


def test_what_cannot_be_known_is_said_and_only_another_search_voids_it(certified):
    older = certified.model_dump()
    del older["certificate"]["documents"]
    for retriever, policy, cause, void in [
        (lambda query, filter: crates([100]), certified, "is not a corpus's", "search was"),
        (stocked().as_retriever(), older, "the certificate has no record of them", ""),
    ]:
        entry = begun(retriever, policy)
        assert (entry["documents"].endswith(cause), entry.get("uncertified", "")[:10]) == (
            True,
            void,
        )


def test_the_text_is_read_only_after_a_change(place, certified, monkeypatch):
    corpus, reads, read = stocked(place), [], Fingerprint.of
    monkeypatch.setattr(Fingerprint, "of", lambda chunks: reads.append(1) or read(chunks))
    for fruit in ("figs", "figs", "nuts", "nuts"):
        corpus.add(crates([139], fruit))
        begun(corpus.as_retriever(), certified)
    assert len(reads) == 2


def test_a_tenants_certificate_is_for_that_tenants_documents():
    corpus, ours = Corpus(embedder=WordEmbeddings()), {"tenant": "a"}
    corpus.add(crates(range(100, 112), **ours))
    policy = calibrate(graph_on(corpus.as_retriever()), ROWS, max_error=0.5, filter=ours)
    corpus.add(crates(range(200, 300), tenant="b"))
    assert "uncertified" not in begun(corpus.as_retriever(), policy, ours)
    assert "filter was" in begun(corpus.as_retriever(), policy, {"tenant": "b"})["uncertified"]
    corpus.add(crates([110, 111], "nuts", **ours))
    assert "16.7% of" in begun(corpus.as_retriever(), policy, ours)["uncertified"]


def pages(numbers, word="old", name="page"):
    lines = "Line {0} of page {1} has the {2} wording{3}."
    texts = {n: [lines.format(at, n, word, "!" * (n % 90)) for at in range(5)] for n in numbers}
    return [(f"{name}{n}", "{}", "", "\n".join(text)) for n, text in texts.items()]


@pytest.mark.parametrize(
    ("now", "share"),
    [
        (lambda: pages(range(1800), name="renamed"), 0),
        (lambda: pages(range(90), "new") + pages(range(90, 1800)), 0.05),
        (lambda: pages(range(270), "new") + pages(range(270, 1800)), 0.15),
        (lambda: pages(range(180, 1980)), 0.2),
        (lambda: pages(range(2070)), 0.15),
    ],
)
def test_a_large_stores_change_is_estimated_from_a_few_kilobytes(now, share):
    then = Fingerprint.of(pages(range(1800)))
    assert then.changed(Fingerprint.of(now())) == pytest.approx(share, abs=0.04 if share else 0)
    assert len(then.model_dump_json()) < 11_000


def test_a_damaged_fingerprint_is_an_error(certified):
    fields = certified.model_dump()
    fields["certificate"]["documents"]["lines"] = "abcd"
    with pytest.raises(InputError, match="damaged"):
        Policy().replace(**fields)


def marked(corpus, path, fingerprinted):
    graph, labels = graph_on(corpus.as_retriever()), LabelsFile(path)
    held = fingerprint_of(corpus.as_retriever()) if fingerprinted else None
    for row in ROWS[:8]:
        result = Answer.model_validate(graph.invoke({"question": row["question"]}))
        labels.mark(labels.record(result, fingerprint=held).id, True)
    return graph


@pytest.mark.parametrize("fingerprinted", [True, False])
def test_marks_whose_evidence_has_changed_do_not_certify(tmp_path, fingerprinted):
    graph = marked(corpus := stocked(), path := tmp_path / "labels.jsonl", fingerprinted)
    assert calibrate(graph, path, max_error=0.5).certificate.documents.characters
    corpus.add(crates([101], "nuts"))
    with pytest.raises(UncertifiedError, match="documents have changed since 1 of the answers"):
        calibrate(graph, path, max_error=0.5)


def test_marks_pass_their_documents_on_to_a_certificate_that_is_made_without_them(tmp_path):
    marked(corpus := stocked(), path := tmp_path / "labels.jsonl", fingerprinted=True)
    corpus.add(crates(range(140, 150)))
    policy = calibrate(graph_on(lambda query, filter: []), path, max_error=0.5)
    assert begun(corpus.as_retriever(), policy)["uncertified"].startswith("25% of")


@pytest.mark.parametrize("older", [False, True])
def test_a_saved_answer_is_not_reused_once_the_documents_have_changed(tmp_path, older):
    corpus, backend, path = stocked(), FakeBackend(utility=5), tmp_path / "results.jsonl"
    graph = build_graph(corpus.as_retriever(), backend, policy=Policy(top_k=1))

    def right():
        return evaluate(graph, ROWS[:1], results=path).graphs["selfrag"].right.count

    assert right() == 1
    if older:
        del (row := json.loads(path.read_text()))["value"]["documents"]
        path.write_text(json.dumps(row))
    assert (right(), len(backend.requests["gate"])) == (1, 1)
    corpus.add(crates([100], "nuts"))
    assert right() == 0


def test_gold_ids_that_name_no_document_do_not_make_every_search_a_miss(caplog):
    graph = graph_on(stocked().as_retriever())
    for gold, found in [("crates/100.md", 1), ("139", 0)]:
        report = evaluate(graph, [ROWS[0] | {"gold": gold}])
        assert report.graphs["selfrag"].recall.count == found
    assert "no passage had a gold id" in caplog.text


def test_a_mark_comes_back_when_its_document_does(tmp_path):
    graph = marked(corpus := stocked(), path := tmp_path / "labels.jsonl", fingerprinted=True)
    labels, rights = LabelsFile(path), []
    for change in (lambda: corpus.remove("100"), lambda: corpus.add(crates([100]))):
        change()
        result = Answer.model_validate(graph.invoke(ASKED))
        rights.append(labels.record(result, replaces=labels.marks()[0]).right)
    assert rights == [None, True]
