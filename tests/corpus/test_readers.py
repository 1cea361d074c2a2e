import io
import json
import re
import sys
import zipfile
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.comments import Comment
from reportlab.pdfgen.canvas import Canvas

from selfrag_graph import Corpus, InputError, build_graph
from selfrag_graph.corpus.chunking import chunk
from selfrag_graph.corpus.readers import read_file
from selfrag_graph.corpus.readers.pdf.layout import as_text
from selfrag_graph.corpus.readers.pdf.lines import Cell, PdfLine
from selfrag_graph.text.tables import as_prose
from tests.fakes import REFUNDS, WordEmbeddings
from tests.samples import HANDBOOK, as_excel, as_pdf, as_word, in_each_format, write

FORMATS = in_each_format(HANDBOOK)
FEES = (
    "| City | Fee | Note |\n| --- | --- | --- |\n| Zürich | 7 | by bike, mostly |\n| York | 9 |  |"
)
CSV = 'City,Fee,Note\nZürich,7,"by bike, mostly"\nYork,9,\n'
ROWS = [["City", "Fee", "Note"], ["Zürich", 7, "by bike, mostly"], ["York", 9]]


@pytest.fixture
def read(tmp_path):
    return lambda name, content: Corpus.read(write(tmp_path, {name: content}) / name)


@pytest.fixture
def text(read):
    return lambda name, content: read(name, content)[0].page_content


def citation_of(sentence, path):
    """Where the graph says that a sentence of the file stands."""
    corpus = Corpus(embedder=WordEmbeddings())
    corpus.add(path)
    roles = {"gate": "retrieve", "writer": sentence, "utility": 5, "rewriter": ""}
    graph = build_graph(
        corpus.as_retriever(),
        relevance=lambda r: "relevant" if sentence in r.passages[0].text else "irrelevant",
        support=lambda r: "full",
        **{role: lambda r, said=said: said for role, said in roles.items()},
    )
    [cited] = graph.invoke({"question": sentence})["sentences"][0]["citations"]
    assert Corpus.read(path)[0].page_content[cited["start"] : cited["end"]] == cited["quote"]
    return cited


def drawn(*pages):
    canvas = Canvas(file := io.BytesIO())
    for lines in pages:
        for x, y, line in lines:
            canvas.drawString(x, y, line)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def zipped(size):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", b" " * size)
    return file.getvalue()


@pytest.mark.parametrize("name", FORMATS)
def test_a_handbook_reads_the_same_in_each_format(read, name):
    [document] = read(name.upper(), FORMATS[name])
    assert document.page_content.split() == HANDBOOK.split()
    assert document.metadata["title"] == "Shop handbook"
    sections = [c.section for c in chunk(document.page_content, "Shop handbook")]
    assert sections == ["Refunds", "Shipping", "Warranty"]


@pytest.mark.parametrize(
    ("quote", "page"),
    [
        ("Gift cards are final.", 1),
        ("| Leeds | $7 | 2 |", 2),
        ("Frames are covered for 10 years.", 3),
    ],
)
def test_a_citation_names_its_page(tmp_path, quote, page):
    cited = citation_of(quote, write(tmp_path, FORMATS) / "handbook.pdf")
    assert (cited["quote"], cited["page"]) == (quote, page)


@pytest.mark.models
def test_the_local_models_answer_the_same_from_each_format(tmp_path):
    questions = {
        "How long do refunds take?": ("5 business days", 1),
        "What is the shipping fee for Leeds?": ("$7", 2),
        "How long are batteries covered?": ("24 months", 3),
    }
    answers = []
    for name in FORMATS:
        (corpus := Corpus()).add(write(tmp_path, FORMATS) / name)
        graph = build_graph(corpus.as_retriever())
        results = [graph.invoke({"question": question}) for question in questions]
        answers.append([result["answer"] for result in results])
        for result, (fact, page) in zip(results, questions.values(), strict=True):
            assert fact in result["answer"]
            pages = {c.get("page") for s in result["sentences"] for c in s["citations"]}
            assert pages == {page if name.endswith(".pdf") else None}
    assert answers == [answers[0]] * len(FORMATS)


def test_a_sentence_runs_on_across_pages_and_blank_pages_count(tmp_path, text):
    pdf = drawn([], [(72, 400, "Owls hoot. Refunds take")], [(72, 700, "five days. Larks sing.")])
    assert text("a.pdf", pdf) == "\fOwls hoot. Refunds take\f five days. Larks sing."
    pages = [
        citation_of(quote, tmp_path / "a.pdf")["page"] for quote in ("Owls hoot.", "Larks sing.")
    ]
    assert pages == [2, 3]


def test_lines_that_differ_by_a_figure_are_not_furniture(text):
    pages = [[(72, 800, f"Plan {n} costs little."), (300, 30, str(n))] for n in (1, 2, 3)]
    assert text("a.pdf", drawn(*pages)) == "\f\n\n".join(page[0][2] for page in pages)


def test_columns_are_read_one_after_the_other_and_broken_words_are_joined(text):
    left = [(72, 700, "A well-known shop gives re-"), (72, 686, "funds to its well-")]
    right = [(72, 672, "known buyers and to all of"), (320, 700, "their many friends.")]
    whole = (
        "A well-known shop gives refunds to its well-known buyers and to all of their many friends."
    )
    assert text("a.pdf", drawn(left + right)) == whole


def test_a_pdfs_code_and_a_table_over_pages_stay_whole(text):
    rows = "\n".join(f"| Town {n} | ${n} |" for n in range(90))
    markdown = f"Run this.\n\n```\nif a:\n    b()\n```\n\n| City | Fee |\n| --- | --- |\n{rows}"
    assert text("a.pdf", as_pdf(markdown)).replace("\f", "") == markdown


@pytest.mark.parametrize("name", ["a.md", "a.csv"])
def test_a_late_row_comes_with_its_header_and_is_cited_exactly(tmp_path, name):
    rows = [("City", "Fee"), ("---", "---"), *((f"Town{n}", f"${n}") for n in range(300))]
    table = "\n".join(f"| {city} | {fee} |" for city, fee in rows)
    write(tmp_path, {"a.md": table, "a.csv": "\n".join(map(",".join, [rows[0], *rows[2:]]))})
    corpus = Corpus(embedder=WordEmbeddings())
    corpus.add(tmp_path / name)
    assert corpus.search("Town250")[0].page_content.startswith("| City | Fee |\n| --- | --- |\n")
    assert citation_of("| Town250 | $250 |", tmp_path / name)["quote"] == "| Town250 | $250 |"


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.replace("\n", "\r").encode("utf-16"),
        CSV.replace("\n", "\r\n").encode("cp1252"),
        CSV.encode("utf-8-sig"),
        "City;Fee;Note;\nZürich;7;by bike, mostly;\n\nYork;9;;\n;;;\n",
        "City\tFee\tNote\nZürich\t7\tby bike, mostly\nYork\t9\n",
        'sep=,\n"City", "Fee", "Note"\n"Zürich", "7", "by bike, mostly"\n"York", "9", ""',
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(text, content):
    assert text("a.CSV", content) == FEES


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"Fees,,\nExported:,May,\n,,\n{CSV}", f"Fees\n\nExported: May\n\n{FEES}"),
        ("a;b\n1,5;2,5\n3,5;4|5", "| a | b |\n| --- | --- |\n| 1,5 | 2,5 |\n| 3,5 | 4\\|5 |"),
        (
            ",2024,\nCity,Q1,Q2\nYork,1,2",
            "| City | 2024 Q1 | 2024 Q2 |\n| --- | --- | --- |\n| York | 1 | 2 |",
        ),
        (",Fees\nCity,Fee\nYork,9", "Fees\n\n| City | Fee |\n| --- | --- |\n| York | 9 |"),
        ("Note\nOne, two\nThree\nFour", "Note\n\nOne, two\n\nThree\n\nFour"),
        (f"Q,A\nWhy?,{'So. ' * 200}", f"- Q: Why?\n- A: {'So. ' * 200}".strip()),
    ],
)
def test_a_tables_header_and_cells_are_told_apart(text, content, expected):
    assert text("a.csv", content) == expected


def test_a_sheet_reads_like_a_csv_and_hidden_ones_are_left_out(text):
    def add_hidden(sheet):
        hidden = sheet.parent.create_sheet("Secret")
        hidden["A1"], hidden.sheet_state = "Salaries", "hidden"

    rows = [["Our fees"], [], *([None, *row] for row in ROWS)]
    assert text("a.xlsx", as_excel(ROWS, add_hidden)) == f"## Fees\n\n{FEES}"
    assert text("a.xlsx", as_excel(rows)) == f"## Fees\n\nOur fees\n\n{FEES}"


def test_a_cell_means_what_it_shows(text, caplog):
    def dress(sheet):
        sheet.merge_cells("A2:A3")
        for column, form in zip("BCD", ["0%", "00000", "#,##0.00 [$€-407]"], strict=True):
            sheet[f"{column}2"].number_format = form

    rows = [[*"abcde"], ["North", 0.07, 1067, 0.1 + 0.2, date(2025, 3, 1)], [None, 1, 2, 3, "=B3"]]
    assert text("a.xlsx", as_excel(rows, dress)).splitlines()[-2:] == [
        "| North | 7% | 01067 | 0.30 € | 2025-03-01 |",
        "| North | 1 | 2 | 3 |  |",
    ]
    assert "formulas without results" in caplog.text


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<header><h1>Help</h1>Log in</header><p>Two<p>paras", "# Help\n\nTwo\n\nparas"),
        ("<article><p>A <b>b</b>_c.</p><aside>Note.</aside></article>", "A b_c.\n\nNote."),
        ("<pre>a\n  b</pre><p>10<sup>3</sup>\n m", "```\na\n  b\n```\n\n10^3 m"),
        ("<table><tr><td><h1>A</h1></td><td>B.</td></tr></table>", "# A\n\nB."),
        (
            "<table><tr><th>a<th>b<tr><td rowspan=2>x<td>1<br>2<tr><td>3</table>",
            "| a | b |\n| --- | --- |\n| x | 1 2 |\n| x | 3 |",
        ),
        ('<meta charset="iso-8859-2"><p>Łódź, śledź'.encode("iso-8859-2"), "Łódź, śledź"),
    ],
)
def test_a_web_page_keeps_its_content(text, html, expected):
    assert text("a.htm", html) == expected


def test_front_matter_is_metadata(read):
    front = "---\ntitle: Money\nteams: [hr, it]\nsince: 2024-05-01\n---\n"
    [document] = read("a.md", f"{front}# Refunds\n{REFUNDS}".replace("\n", "\r\n"))
    expected = {"title": "Money", "teams": ["hr", "it"], "since": "2024-05-01"}
    assert expected.items() < document.metadata.items()


def test_json_is_rows_where_it_has_texts_and_else_an_outline(read, text):
    rows = [{"id": 7, "text": "Owls.", "team": "zoo"}, {"text": "Larks."}]
    for name in ("a.json", "a.jsonl"):
        found = [(d.id, d.page_content) for d in read(name, json.dumps(rows, indent=1))]
        assert found == [("7", "Owls."), (f"{name}#2", "Larks.")]
    plans = {"plans": [{"name": "A", "tags": ["x", "y"], "price": {"eur": 5, "vat": True}}]}
    outline = "plans > name: A, tags: x, y\n\nplans > A > price > eur: 5, vat: true"
    assert text("a.json", json.dumps(plans)) == outline


UNREADABLE = {
    "blank.pdf": (drawn([]), "no text"),
    "locked.pdf": (as_pdf("Secret.", encrypt="password"), "encrypted"),
    "cut.pdf": (FORMATS["handbook.pdf"][:300], "corrupt"),
    "locked.docx": (b"\xd0\xcf\x11\xe0" + bytes(99), "encrypted"),
    "cut.docx": (FORMATS["handbook.docx"][:900], "corrupt"),
    "word.xlsx": (FORMATS["handbook.docx"], "corrupt"),
    "bomb.docx": (zipped(12 * 2**20), "more than 100 times its size"),
    "old.doc": (b"", "save it as .docx"),
    "photo.png": (b"", "not a kind of file"),
    "LICENSE": (b"MIT", "add .txt to its name"),
    "binary.txt": (b"a\0b", "NUL bytes"),
    "damaged.txt": ("Привет".encode()[:-1], "line 1 is not UTF-8"),
    "quote.csv": ('a,b\n"c,d\ne,f', "not valid CSV"),
    "bad.jsonl": ('{"text": "a"}\n{oops', "line 2 is not valid JSON"),
    "body.jsonl": ('{"body": "a"}', 'line 1 has no "text"'),
    "twice.jsonl": ('{"id": 1, "text": "a"}\n{"id": 1, "text": "b"}', "repeats the id '1'"),
    "deep.json": ("[" * 100_000 + "]" * 100_000, "nested too deep"),
    "nested.json": ("[" * 201 + "]" * 201, "raise SELFRAG_MAX_NESTING"),
    "deep.html": ("<div>" * 5000 + "Text.", "nested more than 200 deep"),
    "front.md": ("---\nteam: hr\ntitle: a: b\n---\nText.", "not valid YAML .* line 3"),
    "alias.md": ("---\na: &a [1]\nb: [*a, *a]\n---\nText.", "alias"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_is_named_with_its_cause_and_the_rest_are_indexed(tmp_path, name):
    content, cause = UNREADABLE[name]
    corpus = Corpus(embedder=WordEmbeddings())
    report = corpus.add(write(tmp_path, {name: content, "fine.md": REFUNDS}))
    with pytest.raises(InputError, match=f"{name}.*{cause}") as refusal:
        corpus.add(tmp_path / name)
    assert (report.indexed, report.skipped) == (1, [str(refusal.value)])


def test_without_ocr_a_page_that_is_only_a_picture_is_named(text, caplog, monkeypatch):
    from PIL import Image

    monkeypatch.setitem(sys.modules, "rapidocr", None)
    canvas = Canvas(file := io.BytesIO())
    canvas.drawString(72, 400, "Owls hoot.")
    canvas.showPage()
    canvas.drawInlineImage(Image.new("L", (90, 90)), 72, 400)
    canvas.save()
    assert text("a.pdf", file.getvalue()) == "Owls hoot."
    assert "no text on page 2: to read a scan, pip install 'selfrag-graph[ocr]'" in caplog.text


def test_the_unpacked_size_is_limited(read, monkeypatch):
    monkeypatch.setenv("SELFRAG_MAX_UNPACKED_MB", "0.01")
    with pytest.raises(InputError, match=r"unpacks to more than 0\.01 MB"):
        read("a.docx", FORMATS["handbook.docx"])


SYNTAX = [
    *['"', ",", ";", "\n", "sep=", "|", "---\n", "a: ", "- ", "[", "]", "{", "}", '"text":', "1"],
    *[
        "<table>",
        "<tr>",
        "<td colspan=2>",
        "<td rowspan=x>",
        "<ol start=²>",
        "<li>",
        "<h1>",
        "<pre>",
    ],
    *["<header>", "<sup>", "<caption>", "!!binary ", "!!int ", "? ", "2024-13-45", "\\ud800"],
]


@pytest.mark.parametrize("suffix", [".md", ".csv", ".html", ".json", ".jsonl"])
@given(st.lists(st.sampled_from(SYNTAX) | st.text(max_size=4), max_size=20).map("".join))
def test_any_text_is_read_or_refused_for_a_reason(suffix, content):
    for opening in ("", "---\na: "):
        data = (f"{opening}{content}\n---\n" if opening else content).encode()
        try:
            records = read_file(data, Path(f"a{suffix}"), "a", "/a")
        except InputError as refusal:
            assert refusal.__cause__ is None  # which an unforeseen exception would be
        else:
            assert all(r.text[c.start :].startswith(c.text) for r in records for c in chunk(r.text))


@pytest.mark.parametrize("name", ["handbook.pdf", "handbook.docx", "a.xlsx"])
@settings(max_examples=15)
@given(st.floats(0, 1), st.binary(max_size=20))
def test_damage_anywhere_in_a_file_is_survived_or_named(name, where, noise):
    data = FORMATS.get(name) or as_excel(ROWS)
    at = int(where * len(data))
    [whole] = read_file(data, Path(name), "a", "/a")
    try:
        [damaged] = read_file(data[:at] + noise + data[at + 20 :], Path(name), "a", "/a")
    except InputError as refusal:
        assert re.match(f"{name} (is corrupt|is encrypted|has no text)", str(refusal))
    else:
        # A zip has checksums. A PDF has none, so it may lose text, but must gain no figure.
        assert damaged.text == whole.text or name.endswith(".pdf")
        assert set(re.findall(r"[$]\d+", damaged.text)) <= set(re.findall(r"[$]\d+", whole.text))


PLACES = st.sampled_from([0.0, 72.0, 84.0, 300.0, 800.0])
CELLS = st.builds(Cell, st.sampled_from(["•", "1.", "Word", "re\xad", "end.", "7"]), PLACES, PLACES)
LINES = st.builds(
    PdfLine,
    st.lists(CELLS, min_size=1, max_size=3),
    PLACES,
    st.just(842),
    st.sampled_from([0, 10, 18]),
)


@given(st.lists(st.lists(LINES, max_size=6), min_size=1, max_size=3).filter(any))
def test_any_printed_lines_become_text_with_no_page_too_many(pages):
    assert as_text(pages)[0].count("\f") < len(pages)


@pytest.mark.parametrize("opening", ["# access", "\n# a\n\n  # b", "og.title: x", "$schema: x"])
def test_front_matter_may_open_with_a_comment_or_any_key(read, opening):
    [document] = read("a.md", f"---\n{opening}\nsecret: true\n---\nPay.")
    assert document.metadata["secret"] is True
    assert [c.text for c in chunk(document.page_content)] == ["Pay."]


@pytest.mark.parametrize("front", ["---\nday of the review: 1\n---", "+++\nsecret = true\n+++"])
def test_what_may_be_front_matter_is_not_passed_over_in_silence(read, caplog, front):
    read("a.md", f"{front}\nPay.")
    assert "may be front matter" in caplog.text


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("$5<sup>1</sup>", "$5^1"),
        ("$5<sup>1,2</sup>", "$5^1,2"),
        ("10<sub>2</sub> H<sub>2</sub>O", "10_2 H2O"),
        ("<del>20</del>10", "10"),
        ("<div>5</div>7", "5 7"),
        ("<img alt=yes>", "yes"),
    ],
)
def test_figures_in_a_cell_stay_apart(text, cell, expected):
    table = f"<table><tr><th>Plan<th>Fee<tr><td>A<td>{cell}</table>"
    assert text("a.html", table).endswith(f"| A | {expected} |")


def test_a_superscript_in_a_word_table_stays_apart(text):
    from docx import Document

    document = Document(io.BytesIO(as_word("Fees\n\n| Plan | Fee |\n| - | - |\n| A | $5 |")))
    document.tables[0].cell(1, 1).paragraphs[0].add_run("1").font.superscript = True
    document.save(file := io.BytesIO())
    assert text("a.docx", file.getvalue()).endswith("| A | $5^1 |")


def test_a_table_of_names_and_values_has_no_header(text):
    table = "<table><tr><th>Weight<td>5 kg<tr><th>Price:<td>$20</table>"
    assert text("a.html", table) == "- Weight: 5 kg\n- Price: $20"


@pytest.mark.parametrize("rows", ["York,9\nLeeds,7,a,b\nBath,3", "Leeds,no,a,b\nYork,9\nBath,3"])
def test_a_row_with_extra_cells_is_not_the_header(text, rows):
    table = text("a.csv", f"City,Fee\n{rows}")
    assert table.startswith("| City | Fee |  |  |\n")
    assert re.search(r"City: Leeds, Fee: \w+, a, b\.", as_prose(table))


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (1500, '#,##0 "CHF"', "1,500 CHF"),
        (1500, "[$USD] #,##0", "USD 1,500"),
        (1500, '[Red]0.0 "kg"', "1500.0 kg"),
        (1500, r"General\ \k\m", "1500 km"),
        (1500, '0.0,"k"', "1.5k"),
        (1500, "#,##0,", "2"),
        (1500, '[>9999]0,"k";0', "1500"),
        (-5, '[>9999]0,"k";0', "-5"),
        (1500, '_("$"* #,##0_)', "$1,500"),
        (1500, "[$-409]0.00E+00", "1500"),
        (5, '0.00 "Dr";0.00 "Cr"', "5.00 Dr"),
        (-5, '0.00 "Dr";0.00 "Cr"', "5.00 Cr"),
        (-5, "0.00_);(0.00)", "(5.00)"),
        (-5, "0.00;[Red]0.00", "-5.00"),
        (-5, "$0", "-$5"),
        (0, '0;-0;"free"', "free"),
        (1, '"Yes";"Yes";"No"', "Yes"),
        (2.675, "0.0#", "2.68"),
        (0.1234, "0.0%", "12.3%"),
        (0.5, "# ?/?", "0.5"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
    ],
)
def test_a_number_is_written_as_its_format_shows_it(text, value, form, shown):
    book = as_excel([["a", "b"], ["x", value]], lambda s: setattr(s["B2"], "number_format", form))
    assert text("a.xlsx", book).endswith(f"| x | {shown} |")


def test_a_lone_json_object_is_searched_with_what_it_holds(read):
    faq = {"text": "FAQ", "team": "hr", "items": [{"q": "Refunds?", "a": "5 days"}]}
    [document] = read("a.json", json.dumps(faq))
    assert document.page_content == "FAQ\n\nitems > q: Refunds?, a: 5 days"
    assert document.metadata["team"] == "hr"


def test_stray_quotes_merge_no_tab_separated_rows_in_silence(text, caplog):
    tsv = 'Item\tSize\n"Big\t5\nSmall\t3"\nMid\t4\n'
    assert text("a.tsv", tsv).splitlines()[2:4] == ['| "Big | 5 |', '| Small | 3" |']
    text("a.tsv", f"{tsv}Odd\t1\t2\n")
    assert "stray quote" in caplog.text


@pytest.mark.parametrize("last", ["$250", "30%", "250", "-1", "1", "- 7 -", "Page 7 of 9"])
def test_a_lone_figure_in_the_margin_stays_unless_it_is_a_page_number(text, last):
    read = text("a.pdf", drawn([(72, 500, "The total is"), (72, 60, last)]))
    assert (last in read) == (last in ("$250", "30%", "250", "-1"))


def test_a_filled_form_is_read_with_each_value_by_its_label(text):
    canvas = Canvas(file := io.BytesIO())
    for y, label in [(600, "Notice period:"), (500, "Reason:"), (400, "Insured")]:
        canvas.drawString(92, y, label)
    canvas.acroForm.textfield(name="a", value="30 days", x=200, y=595, height=20)
    canvas.acroForm.textfield(name="b", value="Moving", x=92, y=465, height=20)
    canvas.acroForm.checkbox(name="c", checked=True, x=72, y=398, size=12)
    canvas.showPage()
    canvas.save()
    read = " ".join(text("a.pdf", file.getvalue()).split())
    assert read == "Notice period: 30 days Reason: Moving [x] Insured"


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<p><input type=checkbox checked> Tea <input type=checkbox>Milk", "[x] Tea [ ] Milk"),
        ("<input type=checkbox id=menu><p>Days: <input value=30>", "Days: 30"),
        ("<ol type=a start=2><li>Pay<li value=5>Go</ol>", "- b. Pay\n- e. Go"),
        ("<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>", "1/(x^2)"),
        (
            "<table><tr><th>a<th>b<tr><td>x<td><table><tr><td>1<td>2</table></table>",
            "| a | b |\n| --- | --- |\n| x | 1 2 |",
        ),
    ],
)
def test_a_web_pages_boxes_labels_and_formulas_are_kept(text, caplog, html, expected):
    assert (text("a.html", html), caplog.text) == (expected, "")


@pytest.mark.parametrize(
    ("name", "content", "warning"),
    [
        ("a.html", "<p>Fees:<img src=fees.png>", "without pictures"),
        ("a.csv", "City,Fee\nYork,9\n\nPlan,Seats\nBasic,3", "several tables"),
        ("a.csv", "City,Fee\nYork,9\nBath,3,,a,1\nHull,4,,b,2\nEly,1\nRye,2", "several tables"),
        ("a.csv", "a,b,c\nw,x,y,z\nw,x,y,z\nw,x,y,z", "which is the header"),
        (
            "a.xlsx",
            as_excel(ROWS, lambda sheet: setattr(sheet["A1"], "comment", Comment("Old", "Al"))),
            "without comments",
        ),
    ],
    ids=range(5),
)
def test_what_is_left_out_or_in_doubt_is_warned_of(text, caplog, name, content, warning):
    text(name, content)
    assert warning in caplog.text


def test_a_stray_note_doesnt_name_a_group_of_columns(text):
    assert text("a.csv", ",Draft,,\n,,City,Fee\n,,York,9").startswith("Draft\n\n| City | Fee |")
