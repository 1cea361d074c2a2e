"""Opening the document behind a citation."""

import json
import re
from html import unescape

import httpx
import pytest
from langchain_core.documents import Document
from reportlab.pdfgen.canvas import Canvas

from selfrag_graph import Answer, Corpus, Passage
from selfrag_graph.core.citation import cite
from selfrag_graph.web.citations import sources
from tests.fakes import WordEmbeddings


def write_pdf(path, *pages):
    canvas = Canvas(str(path))
    for text in pages:
        canvas.drawString(72, 600, text)
        canvas.showPage()
    canvas.save()
    return path


@pytest.fixture
def corpus():
    return Corpus(embedder=WordEmbeddings())


def opened(url, id, source=""):
    return httpx.get(f"{url}/document", params={"id": id, "source": str(source)}, verify=False)


def test_a_citation_into_a_pdf_opens_that_page_of_the_file_that_was_indexed(
    serve, corpus, tmp_path
):
    pdf = write_pdf(tmp_path / "terms & fees #2.pdf", "We sell bikes.", "Refunds take 5 days.")
    corpus.add(pdf)
    url = serve(corpus.as_retriever())
    events = httpx.post(f"{url}/turn", json={"question": "How long do refunds take?"}).text
    [link] = re.findall(r'href="(/document.*?)"', json.loads(events.splitlines()[-1])["html"])
    sent = httpx.get(url + unescape(link))
    assert (link.endswith("#page=2"), sent.headers["content-type"]) == (True, "application/pdf")
    assert sent.content == pdf.read_bytes()

    write_pdf(pdf, "Salaries are secret.")
    sent = httpx.get(url + unescape(link))
    assert ("Refunds take 5 days." in sent.text, "%PDF" in sent.text) == (True, False)


def test_only_what_the_filters_allow_opens(serve, corpus, tmp_path):
    pdf = write_pdf(tmp_path / "pay.pdf", "Salaries rise in May.")
    corpus.add(pdf, metadata={"team": "hr"})
    corpus.add(Document("A note.", id="note", metadata={"team": "shop", "source": str(pdf)}))
    assert opened(serve(corpus.as_retriever(), filter={"team": "hr"}), pdf.name, pdf).is_success
    shop = {"filter": {"team": "shop"}}
    for url in (serve(corpus.as_retriever(), **shop), serve(corpus.as_retriever(**shop))):
        refused = opened(url, pdf.name, pdf)
        assert (refused.status_code, "Back to Ask" in refused.text) == (404, True)
        assert "A note." in opened(url, "note", pdf).text


def test_a_pdf_of_which_the_filter_allows_a_part_is_not_sent(serve, tmp_path):
    def by_team(path):
        return [Document(f"For {team}.", id=team, metadata={"team": team}) for team in ("hr", "it")]

    corpus = Corpus(embedder=WordEmbeddings(), readers={".pdf": by_team})
    corpus.add(pdf := write_pdf(tmp_path / "both.pdf", "For hr.", "For it."))
    [own] = corpus.documents(filter={"team": "it"})
    text = opened(serve(corpus.as_retriever(), filter={"team": "it"}), own["id"], pdf).text
    assert ("For it." in text, "For hr." in text, "%PDF" in text) == (True, False, False)


def test_a_documents_text_stays_text_and_its_comments_stay_hidden(serve, corpus, tmp_path):
    (file := tmp_path / "a.md").write_text("# A\n\nUse `<img src=x>`.\n\n<!-- secret -->\n\nEnd.")
    corpus.add(file)
    text = opened(serve(corpus.as_retriever()), "a.md", file).text
    assert ("&lt;img src=x&gt;" in text, "End." in text, "secret" in text) == (True, True, False)


@pytest.mark.parametrize(
    ("source", "text", "quote", "html"),
    [
        ("a.md", "# Fees\n\nFees rise. Fees fall.", "Fees fall.", "Fees rise. [Fees fall.]"),
        ("a.md", "See [it](http://a.b/Go). Go on.", "Go on.", "</a>. [Go on.]"),
        ("a.md", "1. Do **it**\n2. Rest", "1. Do **it**", "[Do ]<strong>[it]</strong></li>"),
        ("a.md", "Pay 1\\.5\\. Use `\\.`", "Pay 1\\.5\\.", "[Pay 1.5. ]Use <code>\\.</code>"),
        ("a.md", "退款五天。运费十元。", "运费十元。", "退款五天。[运费十元。]"),
        ("a.py", "# on\nif a < b: go()", "a < b", "<pre># on\nif [a &lt; b]: go()</pre>"),
    ],
)
def test_exactly_the_quote_is_marked_in_a_rendered_passage(source, text, quote, html):
    passage = Passage(id=source, source=source, text=text)
    cited = cite(passage, text.index(quote), text.index(quote) + len(quote))
    sentences = [{"text": "So.", "support": "full", "citations": [cited]}]
    fields = {"question": "Why?", "status": "supported", "answer": "So."}
    [shown] = sources(Answer(**fields, sentences=sentences, passages=[passage]))
    assert html in re.sub(r"(?s)<mark.*?>(.*?)</mark>", r"[\1]", str(shown.html()))
