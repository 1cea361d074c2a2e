"""A citation says where its quote is, and links there."""

from argparse import Namespace

import pytest
from bs4 import BeautifulSoup
from langchain_core.documents import Document

from selfrag_graph import Answer, Corpus, Passage, build_graph, check
from selfrag_graph.cli.display import show_result
from selfrag_graph.core.citation import cite
from selfrag_graph.integrations.tool import for_a_model
from selfrag_graph.testing import FakeBackend
from selfrag_graph.web.rendering import render
from tests.fakes import WordEmbeddings

FACT = "Refunds take 5 days."
ANCHORS = {
    "Refunds": "refunds",
    "Gift cards & vouchers": "gift-cards--vouchers",
    "What's `retry_after`?": "whats-retry_after",
    "Größen": "gr%C3%B6%C3%9Fen",
    "Fees {#our-fees}": "our-fees",
}
FACTS = [f"Desk {n} is open on day {n}." for n in range(len(ANCHORS))]
PAGE = "# Shop\n\n## Help\n\n" + "\n\n".join(map("### {}\n\n{}".format, ANCHORS, FACTS))


def verbatim(request):
    return any(request.draft in passage.text for passage in request.passages)


def cited(text=FACT, **metadata):
    [sentence] = check(FACT, [Document(text, metadata=metadata)], judge=verbatim)
    return sentence.citations[0]


@pytest.mark.parametrize("chunked", [True, False])
def test_five_citations_of_one_page_each_have_their_section_and_anchor(chunked):
    found = [Document(PAGE, id="a", metadata={"title": "Shop", "url": "https://a.example/shop"})]
    if chunked:
        corpus = Corpus(embedder=WordEmbeddings())
        corpus.add(found)
        found = [corpus.search(fact, k=1)[0] for fact in FACTS]
    citations = [s.citations[0] for s in check(" ".join(FACTS), found, judge=verbatim)]
    assert [c.section for c in citations] == [f"Help > {h.split(' {')[0]}" for h in ANCHORS]
    assert [c.link for c in citations] == [f"https://a.example/shop#{a}" for a in ANCHORS.values()]


@pytest.mark.parametrize(
    ("metadata", "page", "link"),
    [
        ({"page": 3}, 3, "a.pdf#page=3"),
        ({"page_number": 3}, 3, "a.pdf#page=3"),
        ({"page": 0, "total_pages": 9}, 1, "a.pdf#page=1"),
        ({"page": 2, "page_label": "3"}, 3, "a.pdf#page=3"),
        ({"page": 3, "page_label": "iv"}, "iv", "a.pdf#page=4"),
        ({"page": 11, "page_label": "2"}, 2, "a.pdf#page=12"),
        ({"page_label": "A-1"}, "A-1", "a.pdf"),
        ({"page": 3, "url": "https://a.example/d?id=1"}, 3, "https://a.example/d?id=1#page=3"),
        ({"page": 3, "url": "https://a.example/d#top"}, 3, "https://a.example/d#top"),
    ],
)
def test_it_gives_the_printed_page_and_links_to_the_files_page(metadata, page, link):
    citation = cited(source="a.pdf", **metadata)
    assert (citation.page, citation.link) == (page, link)


@pytest.mark.parametrize("source", ["run.py", "a.docx"])
def test_a_file_without_anchors_is_linked_whole(source):
    assert cited(f"# A comment\n\n{FACT}", source=source).link == source


def test_every_view_shows_section_and_page(capsys):
    place = {"selfrag_chunk": {"section": "Money <b>"}, "page": 3, "page_label": "iv"}
    found = [Document(FACT, id="a.pdf", metadata={"url": "https://a.example/a.pdf", **place})]
    graph = build_graph(lambda query, filter: found, FakeBackend())
    result = Answer.model_validate(graph.invoke({"question": "How long do refunds take?"}))
    show_result(result, Namespace(json=False, trace=False))
    page = render("reply.html", result=result, anchor="a", marking=False, expected=None)
    pages = [BeautifulSoup(html, "html.parser") for html in (result.html(), page)]
    texts = [capsys.readouterr().out, for_a_model(result), result.markdown().replace("\\", "")]
    for shown in [*texts, *(each.text for each in pages)]:
        assert "Money <b>, page iv" in shown
    link = "https://a.example/a.pdf#page=4"
    assert f"({link})" in result.markdown()
    assert all(each.find("a", href=link) for each in pages)


@pytest.mark.parametrize("found", [FACT, Document(FACT)])
def test_no_source_is_linked_to_a_hash(found):
    graph = build_graph(lambda query, filter: [found], FakeBackend())
    [message] = graph.invoke({"messages": [("user", "How long do refunds take?")]})["messages"][-1:]
    assert message.text == f"{FACT} [1]\n\nSources:\n\n1. Untitled: “{FACT}”"
    [annotation] = message.content_blocks[0]["annotations"]
    assert message.text[annotation["start_index"] : annotation["end_index"]] == FACT


@pytest.mark.parametrize("url", ["/docs/a%20b.md", "/view?id=7", "HTTPS://docs.example/a%20b"])
def test_an_address_is_not_escaped_again(url):
    assert cite(Passage(text="Hi.", metadata={"url": url})).link == url
