"""A hit brings its section or says that it goes on, and the rest can be read."""

import pytest
from langchain_core.documents import Document

from selfrag_graph import Corpus, InputError, Passage
from selfrag_graph.base.passage import CHUNK
from selfrag_graph.corpus.excerpts import read_on
from tests.fakes import WordEmbeddings
from tests.samples import write

ERROR = f"# Manual\n\n## E42\n\nThe error says: socket refused. {'The log is long. ' * 70}"
FIX = f"{'Stop the worker. ' * 40}Then open port 8080."
CHANGES = "".join(f"- Change {n} {'breaks the client and ' * 12}more.\n" for n in range(22))
MANUAL = (
    f"---\nteam: it\n---\n{ERROR}{FIX}\n\n<!-- ask Ann -->\n\n"
    f"## Breaking\n\n{CHANGES}\n### Also\n\nWrens left.\n\n## Other\n\nOwls hoot.  \n"
)


@pytest.fixture
def corpus(place):
    return Corpus(place, embedder=WordEmbeddings())


@pytest.fixture
def manual(corpus, tmp_path):
    corpus.add(write(tmp_path / "docs", {"manual.md": MANUAL}))
    return corpus


def best(corpus, query):
    return corpus.search(query, k=1)[0]


def test_a_short_section_is_one_hit_with_its_exact_text(manual):
    hits = manual.search("socket refused", k=99)
    assert manual.documents()[0]["chunks"] > len(hits)
    start = hits[0].metadata[CHUNK]["start"]
    assert hits[0].page_content == ERROR + FIX == MANUAL[start : start + len(ERROR + FIX)]
    assert "continues" not in hits[0].metadata[CHUNK]
    assert sum("port 8080" in hit.page_content for hit in hits) == 1


def test_a_hit_shows_no_comment_from_the_middle_of_its_section(corpus):
    corpus.add(Document("# Pay\n\nWages are paid monthly.\n\n<!-- Ann: 90k -->\n\nAsk HR.", id="a"))
    hit = best(corpus, "wages monthly")
    assert ("90k" in hit.page_content, hit.metadata[CHUNK]["continues"]) == (False, True)
    passages = corpus.as_retriever().read(Passage.model_validate(hit), "document")
    assert [passage.text for passage in passages] == [hit.page_content, "Ask HR."]


def test_a_long_section_says_that_it_goes_on_and_is_read_whole(manual):
    hit, retriever = best(manual, "change 11"), manual.as_retriever()
    assert hit.metadata[CHUNK]["continues"]
    section = retriever.read(Passage.model_validate(hit), "section")
    assert [each.text for each in section] == [
        f"## Breaking\n\n{CHANGES}".strip(),
        "### Also\n\nWrens left.",
    ]
    document = retriever.read(section[0], "document")
    assert [each.start for each in document] == [
        MANUAL.index(each.text, each.start) for each in document
    ]
    assert (len(document), document[-1].text) == (4, "## Other\n\nOwls hoot.")


def test_reading_on_holds_to_both_filters_and_to_the_passages_own_document(corpus, tmp_path):
    for team in ("hr", "it"):
        files = {"a.md": f"# Terms\n\nBe kind.\n\n# Secret\n\nOf {team}."}
        corpus.add(write(tmp_path / team, files), metadata={"team": team})
    [passage] = map(Passage.model_validate, corpus.search("kind", k=1, filter={"team": "it"}))
    assert corpus.as_retriever().read(passage, "document")[-1].text.endswith("Of it.")
    assert corpus.as_retriever().read(passage, "document", {"team": "hr"}) == []
    assert corpus.as_retriever(filter={"team": "hr"}).read(passage, "document") == []
    assert corpus.get("a.md", filter={"team": "hr"}).page_content.endswith("Of hr.")
    assert corpus.get(str(tmp_path / "it/a.md")).metadata["team"] == "it"
    for id, filter, cause in [("a.md", None, "a filter"), ("a.md", {"team": "x"}, "no document")]:
        with pytest.raises(InputError, match=cause):
            corpus.get(id, filter=filter)


def test_a_section_is_current_until_any_of_it_changes(manual, tmp_path):
    held, retriever = [Passage.model_validate(best(manual, "socket"))], manual.as_retriever()
    assert retriever.current(held) == held
    manual.add(write(tmp_path / "docs", {"manual.md": MANUAL.replace("8080.", "8080. Or not.")}))
    assert retriever.current(held) == retriever.read(held[0]) == []


@pytest.mark.parametrize("text", [MANUAL, "", "\n  One.\t\f\n\n\n", "def a():\n    pass\n" * 200])
def test_a_document_comes_back_as_it_was_read(corpus, text):
    corpus.add(document := Document(text, id="a", metadata={"team": "it"}))
    assert corpus.get("a") == document


def test_a_picture_comes_back_as_line_ends_so_that_offsets_hold(corpus):
    picture = f"![a](data:image/png;base64,{'A' * 600})"
    corpus.add(Document(text := f"One.\n\n{picture} \n\nTwo.\n\n{picture}", id="a"))
    assert corpus.get("a").page_content == text.replace(picture, "\n" * len(picture))


@pytest.mark.parametrize(
    ("head", "row", "foot"),
    [
        ("| id | state |\n|---|---|\n", "| T{n} | open |\n", ""),
        ("<table><tr><th>id</th></tr>\n", "<tr><td>T{n}</td></tr>\n", "</table>\n"),
    ],
)
def test_a_part_of_a_table_says_how_many_rows_it_shows(corpus, head, row, foot):
    table = head + "".join(row.format(n=n) for n in range(400)) + foot
    corpus.add(Document(f"# Tickets\n\nAll of them.\n\n{table}\nThe end.", id="a"))
    hits = corpus.search("tickets", k=99)
    counted = [[hit.page_content.count(row[: row.index("{")]), 400] for hit in hits]
    assert [hit.metadata[CHUNK]["of_rows"] for hit in hits] == counted
    assert sum(shown for shown, _ in counted) == 400


@pytest.mark.parametrize("row", ["T30", "T390"])
def test_what_is_too_long_to_read_is_cut_around_the_passage_and_says_so(corpus, row):
    table = "| id | state |\n|---|---|\n" + "".join(f"| T{n} | open |\n" for n in range(400))
    corpus.add(Document(table, id="a"))
    passage = Passage.model_validate(best(corpus, row))
    [whole] = corpus.as_retriever().read(passage, "section")
    [(version, held)] = corpus.as_retriever()._places(passage, None)
    [part] = read_on(version, held, "document", most_chars=3000)
    assert (whole.text, f"| {row} |" in part.page_content) == (table.strip(), True)
    assert len(part.page_content) <= 3000
    assert part.metadata[CHUNK]["of_rows"] == [part.page_content.count("open"), 400]


def test_documents_that_share_a_text_are_each_found(corpus, tmp_path):
    names = ["acme.md", "birch.md", "cedar.md"]
    corpus.add(write(tmp_path / "docs", dict.fromkeys(names, "# Terms\n\nNotice is 60 days.")))
    assert sorted(hit.id for hit in corpus.search("notice")) == names


def test_a_bare_heading_takes_no_place(corpus):
    texts = ["# Refunds", "Refunds\n=======", "***", "# Refunds take 5 days", "Refunds are slow."]
    corpus.add(Document(text, metadata={"title": "Refunds take"}) for text in texts)
    assert sorted(hit.page_content for hit in corpus.search("refunds")) == texts[3:]


def test_each_file_has_its_address_until_the_template_is_taken_away(corpus, tmp_path):
    def urls():
        return sorted(each["metadata"].get("url", "") for each in corpus.documents())

    docs = write(tmp_path / "docs", {"a b#.md": "One.", "sub/c.md": "Two."})
    corpus.add(docs, url="https://docs.example/{path}")
    corpus.add(write(docs, {"sub/d.md": "New."}) / "sub")
    corpus.add(write(docs, {"e.md": "New too."}))
    assert urls() == [f"https://docs.example/{p}.md" for p in ("a%20b%23", "e", "sub/c", "sub/d")]
    corpus.add([docs, docs / "sub"], url="")
    assert urls() == [""] * 4
    with pytest.raises(InputError, match="no other braces"):
        corpus.add(docs, url="https://docs.example/{file}")


def test_a_folders_template_reaches_what_was_added_inside_it_without_one(corpus, tmp_path):
    def urls():
        return [each["metadata"].get("url") for each in corpus.documents()]

    names = ["a.md", "hr/b.md", "hr/pay/c.md", "it/d.md", "old/e.md"]
    docs = write(tmp_path / "docs", {name: f"About {name}." for name in names})
    corpus.add(docs / "hr/pay/c.md", metadata={"access": "pay"})
    corpus.add(docs / "hr", metadata={"access": "hr"})
    corpus.add(docs / "it", url="https://it.example/{path}")
    corpus.add(docs / "old", url="")
    own = ["https://it.example/d.md", None]
    for site in ("https://one.example", "https://two.example"):
        corpus.add(docs, url=f"{site}/{{path}}")
        assert urls() == [*(f"{site}/{name}" for name in names[:3]), *own]
    assert corpus.add(docs).indexed == 0
    corpus.add(docs, url="")
    assert urls() == [None, None, None, *own]
