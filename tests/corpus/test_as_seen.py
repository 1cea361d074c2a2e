"""A file is read as a person sees it: what is hidden, struck out or only furniture is no text."""

import io
import sys
from email.message import EmailMessage
from pathlib import Path

import pypdfium2
import pytest
from docx import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_COLOR_INDEX
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import RGBColor
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Color, Font, PatternFill
from openpyxl.worksheet.table import Table
from PIL import Image
from pptx import Presentation
from pptx.dml.color import RGBColor as SlideColor
from pptx.enum.dml import MSO_THEME_COLOR
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas

from selfrag_graph import Corpus, InputError, build_graph
from selfrag_graph.corpus.readers import read_file
from tests.fakes import WordEmbeddings
from tests.samples import as_excel, as_html, as_pdf, as_word, write

BOX = (0, 0, 99_999, 99_999)
FORM = "https://example.org/form"


def text(name, data):
    data = data.encode() if isinstance(data, str) else data
    return read_file(data, Path(name), "a", "/a")[0].text


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def word(change):
    document = Document()
    change(document, document.add_paragraph("The fee is "))
    return saved(document)


def styled(kind, setting):
    """The setting comes from the style that the text's own is based on."""

    def change(document, paragraph):
        base, style = (document.styles.add_style(name, kind) for name in ("Base", "Own"))
        setattr(base.font, setting, True)
        style.base_style = base
        paragraph.add_run("$10.")
        if kind == WD_STYLE_TYPE.CHARACTER:
            paragraph.add_run("$20", style)
        else:
            document.add_paragraph("$20", style)

    return word(change)


def marked(setting):
    def change(document, paragraph):
        setattr(paragraph.add_run("$20").font, setting, True)
        paragraph.add_run("$10.")

    return word(change)


def slide(change):
    deck = Presentation()
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    shapes.add_textbox(*BOX).text = "The fee is $10."
    (box := shapes.add_textbox(*BOX)).text = "$20"
    change(box, shapes)
    return saved(deck)


def first_run(box):
    return box.text_frame.paragraphs[0].runs[0]


def hide(shape):
    shape.element.xpath(".//p:cNvPr")[0].set("hidden", "1")


def sheet(change):
    return as_excel([["Item", "Fee", "Old"], ["Helmet", "$10"], ["Lock", None, "$20"]], change)


def pdf(*pages):
    canvas = Canvas(file := io.BytesIO())
    for paint in pages:
        paint(canvas)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def with_fee(paint):
    return pdf(lambda c: (c.drawString(72, 500, "The fee is $10."), paint(c)))


def old_fee(canvas):
    canvas.drawString(72, 400, "$20")


def invisible(canvas):
    canvas.drawString(72, 400, "$20", mode=3)


def struck_by_a_reviewer(canvas):
    old_fee(canvas)
    canvas.highlightAnnotation("", (70, 396, 95, 412))


def in_word(ink, fill=None, table=None):
    def change(document, paragraph):
        paragraph.add_run("$10.")
        cell = table and document.add_table(1, 1, table).cell(0, 0)
        own = cell.paragraphs[0] if cell else document.add_paragraph()
        own.add_run("$20").font.color.rgb = RGBColor.from_string(ink)
        if fill:
            settings = cell._tc.get_or_add_tcPr() if cell else own._p.get_or_add_pPr()
            settings.append(OxmlElement("w:shd", {qn("w:val"): "clear", qn("w:fill"): fill}))

    return word(change)


def white_by_style(document, paragraph):
    style = document.styles.add_style("Own", WD_STYLE_TYPE.PARAGRAPH)
    style.font.color.rgb = RGBColor(255, 255, 255)
    paragraph.add_run("$10.")
    document.add_paragraph("$20", style)


def blacked_out(document, paragraph):
    paragraph.add_run("$10.")
    paragraph.add_run("$20").font.highlight_color = WD_COLOR_INDEX.BLACK


def in_sheet(ink, fill=None, table=False):
    def change(page):
        page["C3"].font = Font(color=ink)
        page["C3"].fill = PatternFill(fill and "solid", fgColor=fill or "000000")
        if table:
            page.add_table(Table(displayName="Fees", ref="A1:C3"))

    return sheet(change)


def on_slide(ink, fill=None, on="box"):
    def change(box, shapes):
        box.left = 200_000
        colour = first_run(box).font.color
        if isinstance(ink, str):
            colour.rgb = SlideColor.from_string(ink)
        else:
            colour.theme_color = ink
        if on == "card":
            box.element.addprevious((card := shapes.add_shape(1, 150_000, 0, 10**6, 10**6)).element)
        if fill:
            painted = card if on == "card" else box if on == "box" else shapes.parent.background
            painted.fill.solid()
            painted.fill.fore_color.rgb = SlideColor.from_string(fill)

    return slide(change)


def on_a_picture(canvas):
    canvas.drawInlineImage(Image.new("L", (9, 9), 255), 0, 0, 595, 842)
    canvas.drawString(72, 500, "The fee is $10.")
    canvas.setFillGray(1)
    old_fee(canvas)


def page_with(css):
    return f"<style>{css}</style><p>$10</p><div><i>$20</i></div>"


OLD = TextBlock(InlineFont(strike=True), "$20")
HIDDEN = [
    ("a.docx", lambda: marked("hidden")),
    ("a.docx", lambda: styled(WD_STYLE_TYPE.CHARACTER, "hidden")),
    ("a.docx", lambda: styled(WD_STYLE_TYPE.PARAGRAPH, "hidden")),
    ("a.pptx", lambda: slide(lambda box, _: hide(box))),
    ("a.pptx", lambda: slide(lambda box, shapes: hide(shapes.add_group_shape([box])))),
    ("a.pptx", lambda: slide(lambda box, _: setattr(box, "left", -500_000))),
    ("a.xlsx", lambda: sheet(lambda s: setattr(s.column_dimensions["C"], "hidden", True))),
    ("a.xlsx", lambda: sheet(lambda s: setattr(s.row_dimensions[3], "hidden", True))),
    ("a.xlsx", lambda: sheet(lambda s: setattr(s["C3"], "number_format", ";;;"))),
    ("a.html", lambda: "<style>p .old { display: none }</style><p>$10 <i class=old>$20</i>"),
    ("a.html", lambda: '<p>$10 <i style="visibility: hidden">$20</i>'),
    ("a.pdf", lambda: with_fee(invisible)),
    ("a.pdf", lambda: with_fee(lambda c: (c.setFillGray(1), old_fee(c)))),
    ("a.pdf", lambda: with_fee(lambda c: (old_fee(c), c.rect(60, 380, 90, 50, fill=1)))),
    ("a.pdf", lambda: with_fee(lambda c: c.drawString(-200, 400, "$20"))),
    ("a.pdf", lambda: pdf(on_a_picture)),
    ("a.docx", lambda: in_word("FFFFFF")),
    ("a.docx", lambda: in_word("1F3864", "1F3864")),
    ("a.docx", lambda: in_word("1F3864", "1F3864", "Table Grid")),
    ("a.docx", lambda: word(white_by_style)),
    ("a.docx", lambda: word(blacked_out)),
    ("a.xlsx", lambda: in_sheet("FFFFFF")),
    ("a.xlsx", lambda: in_sheet(Color(theme=0))),
    ("a.xlsx", lambda: in_sheet(Color(indexed=9))),
    ("a.xlsx", lambda: in_sheet(Color(theme=1), "000000")),
    ("a.pptx", lambda: on_slide("FEFEFE")),
    ("a.pptx", lambda: on_slide(MSO_THEME_COLOR.BACKGROUND_1)),
    ("a.pptx", lambda: on_slide("1F3864", "1F3864")),
    ("a.pptx", lambda: on_slide("1F3864", "1F3864", "card")),
    ("a.pptx", lambda: on_slide("1F3864", "1F3864", "slide")),
    ("a.html", lambda: page_with("i { color: #fff }")),
    ("a.html", lambda: page_with("i { color: transparent }")),
    ("a.html", lambda: page_with("div { background: navy } i { color: rgb(0 0 128) }")),
    ("a.html", lambda: page_with("div { font-size: 0 }")),
    ("a.html", lambda: page_with("i { position: absolute; left: -9999px }")),
    ("a.html", lambda: page_with("@media screen and (min-width: 40em) { i { display: none } }")),
    ("a.html", lambda: page_with("@layer a { @media (width >= 600px) { i { display: none } } }")),
    ("a.html", lambda: "$10<table><tr><td bgcolor=FF0000><font color=red>$20</table>"),
]
STRUCK = [
    ("a.md", lambda: "The fee is ~~$20~~ $10."),
    ("a.md", lambda: "| Item | Fee |\n| - | - |\n| Helmet | <del>$20</del> $10 |"),
    ("a.md", lambda: '~~It was\n$20.~~ <span style="text-decoration: line-through">$20</span> $10'),
    ("a.adoc", lambda: "The fee is [.line-through]#$20# $10."),
    ("a.rst", lambda: "The fee is :strike:`$20` $10."),
    ("a.html", lambda: '<p><i style="text-decoration: line-through">$20</i> $10'),
    ("a.html", lambda: "<style>.was{text-decoration:line-through}</style><b class=was>$20</b> $10"),
    ("a.html", lambda: '<i class="grey line-through">$20</i> $10'),
    ("a.md", lambda: '<i style="text-decoration:line-through">$20</i> $10'),
    ("a.docx", lambda: marked("strike")),
    ("a.docx", lambda: marked("double_strike")),
    ("a.docx", lambda: styled(WD_STYLE_TYPE.CHARACTER, "strike")),
    ("a.pptx", lambda: slide(lambda box, _: first_run(box).font._rPr.set("strike", "sngStrike"))),
    ("a.xlsx", lambda: sheet(lambda s: setattr(s["C3"], "font", Font(strike=True)))),
    ("a.xlsx", lambda: sheet(lambda s: setattr(s["C3"], "value", CellRichText(OLD, " none")))),
    ("a.pdf", lambda: as_pdf("The fee is <strike>$20</strike> $10.")),
    ("a.pdf", lambda: with_fee(struck_by_a_reviewer).replace(b"/Highlight", b"/StrikeOut")),
]


@pytest.mark.parametrize(("name", "make"), HIDDEN)
def test_what_is_hidden_is_left_out_with_a_warning(caplog, name, make):
    read = text(name, make())
    assert ("$10" in read, "$20" in read, "hid" in caplog.text) == (True, False, True)


@pytest.mark.parametrize(
    ("name", "make", "is_in_doubt"),
    [
        ("a.docx", lambda: in_word("FFFFFF", "1F3864"), False),
        ("a.docx", lambda: in_word("FFFFFF", "1F3864", "Table Grid"), False),
        ("a.docx", lambda: in_word("FFFFFF", None, "Light List Accent 1"), True),
        ("a.xlsx", lambda: in_sheet("FFFFFF", "1F3864"), False),
        ("a.xlsx", lambda: in_sheet(Color(theme=0, tint=-0.5)), False),
        ("a.xlsx", lambda: in_sheet("FFFFFF", table=True), True),
        ("a.pptx", lambda: on_slide("FFFFFF", "1F3864"), False),
        ("a.pptx", lambda: on_slide("FFFFFF", "1F3864", "card"), False),
        ("a.pptx", lambda: on_slide("FFFFFF", "1F3864", "slide"), False),
        ("a.pptx", lambda: on_slide("FFFFFF", None, "card"), True),
        ("a.html", lambda: page_with("div { background: navy; color: white }"), False),
        ("a.html", lambda: page_with("div { color: white } i { color: black }"), False),
        ("a.html", lambda: page_with("div { font-size: 0 } i { font-size: 12px }"), False),
        ("a.html", lambda: page_with("div { background: url(a.png); color: white }"), True),
        ("a.html", lambda: page_with("@import 'a.css'; i { color: white }"), True),
        (
            "a.html",
            lambda: page_with("@media print, (max-width: 600px) { i { opacity: 0 } }"),
            False,
        ),
        (
            "a.html",
            lambda: page_with("i { display: none } @media all { i { display: block } }"),
            False,
        ),
        ("a.html", lambda: page_with("div { backface-visibility: hidden }"), False),
        ("a.html", lambda: page_with("div { --display: none; --old: line-through }"), False),
        ("a.html", lambda: '<i class="hover:line-through">$20</i>', False),
        ("a.md", lambda: '<i class="hover:line-through">$20</i>', False),
        ("a.html", lambda: "<style media=print>i { display: none }</style><i>$20</i>", False),
    ],
)
def test_text_that_may_be_seen_is_read(caplog, name, make, is_in_doubt):
    assert ("$20" in text(name, make()), "white text" in caplog.text) == (True, is_in_doubt)


def test_a_scans_text_that_its_picture_doesnt_show_is_read_with_a_warning(caplog):
    data = with_fee(lambda c: c.drawInlineImage(Image.new("L", (9, 9), 255), 0, 0, 595, 842))
    assert (text("a.pdf", data), "doesn't show" in caplog.text) == ("The fee is $10.", True)


def test_a_linked_style_sheet_is_warned_of(caplog):
    assert text("a.html", "<link rel=StyleSheet href=a.css><p>Open.") == "Open."
    assert "without its linked style sheets" in caplog.text


@pytest.mark.parametrize(("name", "make"), STRUCK)
def test_what_is_struck_out_is_left_out_with_a_warning(caplog, name, make):
    read = text(name, make())
    assert ("$10" in read, "$20" in read, "struck-out" in caplog.text) == (True, False, True)


@pytest.mark.parametrize(
    "markdown",
    [
        "Type `~~a~~`.",
        "```\n~~a~~ <s>b</s>\n```",
        "From ~5 to ~10.",
        "a ~~ b ~~ c",
        "A.\n\n    ~~a~~",
    ],
)
def test_tildes_that_strike_nothing_stay(markdown):
    assert text("a.md", markdown) == markdown


def test_a_comment_inside_a_line_is_no_text():
    assert text("a.md", "It is $10.<!-- or $20 -->") == "It is $10."


def test_an_underline_and_a_charts_line_strike_nothing(caplog):
    data = with_fee(lambda c: (c.line(72, 498, 150, 498), c.line(20, 504, 570, 504)))
    assert (text("a.pdf", data), caplog.text) == ("The fee is $10.", "")


def filtered(page):
    page.auto_filter.ref = "A1:C3"
    page.auto_filter.add_filter_column(0, ["Helmet"])
    page.row_dimensions[3].hidden = True


@pytest.mark.parametrize("conceal", [filtered, lambda s: s.row_dimensions.group(2, 3, hidden=True)])
def test_rows_that_a_filter_or_a_folded_group_conceals_are_read(caplog, conceal):
    assert ("$20" in text("a.xlsx", sheet(conceal)), caplog.text) == (True, "")


def test_a_row_that_is_hidden_in_an_open_group_is_left_out():
    def change(page):
        page.row_dimensions.group(2, 3)
        page.row_dimensions[3].hidden = True

    assert "$20" not in text("a.xlsx", sheet(change))


def tiled(canvas):
    canvas.setFont("Helvetica-Bold", 24)
    canvas.rotate(45)
    for x in range(100, 900, 150):
        for y in range(-300, 600, 90):
            canvas.drawString(x, y, "DRAFT")


def pale(canvas):
    canvas.setFont("Helvetica-Bold", 80)
    canvas.setFillGray(0.85)
    canvas.drawString(100, 600, "DRAFT")


@pytest.mark.parametrize("watermark", [tiled, pale])
def test_a_watermark_is_no_text(caplog, watermark):
    assert text("a.pdf", with_fee(watermark)) == "The fee is $10."
    assert "a watermark" in caplog.text


def lines(*placed, size=12):
    return lambda c: [(c.setFontSize(size), c.drawString(*each)) for each in placed]


@pytest.mark.parametrize(
    ("first", "second", "y"),
    [("Acme Ltd, Leeds", "", 30), ("Page 1 of 2", "Page 2 of 2", 400), ("VI", "", 400)],
)
def test_a_footer_doesnt_interrupt_a_sentence(first, second, y):
    pages = (
        lines((72, y + 60, "Refunds take"), (72, y, first)),
        lines((72, 700, "five days."), (72, y, second)),
    )
    assert text("a.pdf", pdf(*pages)) == "Refunds take\f five days."


def test_a_footnote_is_no_footer():
    first = lines((72, 130, "Refunds take"), (72, 30, "1 Except for helmets."))
    assert "Except for helmets" in text("a.pdf", pdf(first, lines((72, 700, "five days."))))


def test_lines_are_read_from_the_top_in_whatever_order_they_were_drawn():
    page = lines((72, 400, "Then pay."), (72, 600, "First order."), (72, 500, "Next wait."))
    assert text("a.pdf", pdf(page)) == "First order.\n\nNext wait.\n\nThen pay."


def test_a_value_that_is_drawn_later_stays_with_its_label():
    page = lines((72, 600, "Name:"), (72, 500, "Total"), (200, 500, "$40"), (200, 600, "Ada"))
    read = " ".join(text("a.pdf", pdf(page)).replace("|", "").split())
    assert read.endswith("Name: Ada Total $40")


def test_a_colon_doesnt_join_two_columns_of_prose():
    left = [(72, 600, "These are the terms and"), (72, 586, "they apply:"), (72, 560, "Owls hoot.")]
    right = [(320, 600, "Larks sing all through"), (320, 586, "the day.")]
    assert text("a.pdf", pdf(lines(*left, *right))).endswith("Larks sing all through the day.")


def test_a_framed_forms_labels_stay_with_their_amounts():
    rows = [("Parts", "2,100"), ("Labour", "300"), ("Paint", "225"), ("Tax", "278")]

    def form(canvas):
        canvas.rect(60, 300, 400, 400)
        canvas.lines([(250, 600, 460, 600), (250, 600, 250, 500), (60, 500, 460, 500)])
        canvas.drawString(200, 660, "Estimate for the repair of a bumper")
        for at, (label, amount) in enumerate(rows):
            lines((64, 580 - 20 * at, label), (380, 580 - 20 * at, amount))(canvas)

    read = text("a.pdf", pdf(form))
    assert all(f"| {label} | {amount} |" in read for label, amount in rows)


def test_a_korean_line_break_is_warned_of_and_a_missing_font_hides_nothing(caplog):
    pdfmetrics.registerFont(UnicodeCIDFont("HYSMyeongJo-Medium"))
    page = lines((72, 500, "환불은 오일 걸립"), (72, 486, "니다."))
    assert "환불은" in text("a.pdf", pdf(lambda c: (c.setFont("HYSMyeongJo-Medium", 12), page(c))))
    assert "Korean on page 1" in caplog.text


def slide_table(rows):
    def add(box, shapes):
        table = shapes.add_table(len(rows), len(rows[0]), *BOX).table
        for cell, said in zip(table.iter_cells(), (c for row in rows for c in row), strict=True):
            cell.text = said

    return slide(add)


def piped(rows):
    first, *rest = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([first, "| - | - |", *rest])


TABLES = {
    "a.csv": lambda rows: "\n".join(map(",".join, rows)),
    "a.xlsx": as_excel,
    "a.docx": lambda rows: as_word(f"Fees\n\n{piped(rows)}"),
    "a.pptx": slide_table,
    "a.html": lambda rows: "<table>" + "".join(f"<tr><td>{a}<td>{b}" for a, b in rows),
    "a.rst": lambda rows: ".. csv-table::\n\n" + "\n".join(f"   {a},{b}" for a, b in rows),
    "a.adoc": lambda rows: "|===\n" + "".join(f"|{a} |{b}\n" for a, b in rows) + "|===",
}


@pytest.mark.parametrize("name", TABLES)
def test_no_row_of_data_becomes_a_header(name):
    read = text(name, TABLES[name]([["Helmet", "40"], ["Lock", "9"]]))
    assert read.endswith("|  |  |\n| --- | --- |\n| Helmet | 40 |\n| Lock | 9 |")


@pytest.mark.parametrize(
    ("csv", "is_header", "warned"),
    [
        ("Item,Fee\nLock,9", True, False),
        ("Item,2024,2025\nLock,9,10", True, False),
        ("Helmet,5 kg\nLock,1 kg", False, True),
        ("Ada,ada@example.org\nBob,bob@example.org", False, True),
        ("Name,Role\nAda,Cook", True, True),
    ],
)
def test_a_first_row_is_told_by_the_rows_below_it(caplog, csv, is_header, warned):
    read = text("a.csv", csv)
    assert (not read.startswith("|  |"), "first row" in caplog.text) == (is_header, warned)


def word_link(document, paragraph):
    link = OxmlElement("w:hyperlink")
    link.set(qn("r:id"), document.part.relate_to(FORM, RELATIONSHIP_TYPE.HYPERLINK, True))
    link.append(paragraph.add_run("$20").element)
    paragraph._p.append(link)


LINKS = {
    "a.html": lambda: f'<p>Use <a href="{FORM}"><b>$20</b></a>.',
    "a.docx": lambda: word(word_link),
    "a.pptx": lambda: slide(lambda box, _: setattr(first_run(box).hyperlink, "address", FORM)),
    "a.xlsx": lambda: sheet(lambda s: setattr(s["C3"], "hyperlink", FORM)),
    "a.pdf": lambda: with_fee(lambda c: (old_fee(c), c.linkURL(FORM, (70, 396, 95, 412)))),
    "a.rst": lambda: f"Use `$20`_.\n\n.. _$20: {FORM}",
}


@pytest.mark.parametrize("name", LINKS)
def test_a_link_keeps_its_address(name):
    assert f"[$20]({FORM})" in text(name, LINKS[name]())


def test_a_link_to_a_script_or_a_place_in_the_page_gives_only_its_words():
    assert text("a.html", '<a href="javascript:go()">Go</a> <a href="#top">up</a>') == "Go up"


def test_mail_whose_page_is_only_a_picture_gives_its_plain_body():
    (message := EmailMessage()).set_content("The shop opens at 8 on all days of the week.")
    message.add_alternative('<title>News</title><img src="cid:a"><p>Unsubscribe', "html")
    assert text("a.eml", bytes(message)).endswith("all days of the week.")


@pytest.mark.parametrize("name", ["a.doc", "a.xls"])
def test_a_page_that_was_exported_under_an_office_name_is_read(name):
    page = as_html("# Café\n\nOpen daily.")
    (archive := EmailMessage()).add_related(page, "html", cte="quoted-printable")
    for data in (page, page.encode("utf-16"), bytes(archive)):
        assert text(name, data) == "# Café\n\nOpen daily."


def test_markdown_with_components_is_read_without_their_code():
    page = """import Tabs from '@theme/Tabs';

<Tabs defaultValue="l"><TabItem value="l" label="Linux" default>Run it.</TabItem></Tabs>

<ParamField path="limit" required defaultValue="20">Rows.</ParamField>"""
    expected = "Linux Run it. path: limit, required, defaultValue: 20 Rows."
    assert " ".join(text("a.md", page).split()) == expected
    assert text("a.md", f"```jsx\n{page}\n```") == f"```jsx\n{page}\n```"


def scanned(data, turn=0):
    pages = [page.render(1.5).to_pil() for page in pypdfium2.PdfDocument(data)]
    first, *rest = (page.rotate(turn, expand=True, fillcolor="white") for page in pages)
    first.save(file := io.BytesIO(), "pdf", resolution=108, save_all=True, append_images=rest)
    return file.getvalue()


def card(*said):
    placed = ((20, 110 - 15 * at, line) for at, line in enumerate(said))
    return lambda canvas: (canvas.setPageSize((300, 150)), lines(*placed)(canvas))


def test_without_the_extra_a_scan_is_refused_with_its_name(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    with pytest.raises(InputError, match=r"selfrag-graph\[ocr\]"):
        text("a.pdf", scanned(pdf(card("Owls hoot."))))


@pytest.mark.models
def test_a_scanned_page_is_read_once_there_is_ocr_and_kept_without_it(tmp_path, monkeypatch):
    mixed = pypdfium2.PdfDocument(pdf(card("Owls hoot.")))
    mixed.import_pages(pypdfium2.PdfDocument(scanned(pdf(card("Larks sing.")))))
    corpus, indexed = Corpus(embedder=WordEmbeddings()), []
    write(tmp_path, {"a.pdf": saved(mixed)})
    for installed in (False, True, False):
        with monkeypatch.context() as patch:
            if not installed:
                patch.setitem(sys.modules, "rapidocr", None)
            indexed.append(corpus.add(tmp_path).indexed)
    assert indexed == [1, 1, 0]
    assert "Larks sing." in corpus.search("larks")[0].page_content


@pytest.mark.models
@pytest.mark.parametrize("turn", [2, 90])
def test_a_scan_is_read_however_it_lay(caplog, turn):
    said = ["Refunds take 5 days after the par-", "cel has come back to us."]
    assert text("a.pdf", scanned(pdf(card(*said)), turn)) == "".join(said).replace("-", "")
    assert "read by OCR" in caplog.text


@pytest.mark.models
def test_a_scan_of_five_pages_answers_a_question_with_its_page(tmp_path):
    facts = ["Returns are open for 30 days.", "Gift cards are final.", "Parcels leave at noon."]
    facts += ["Batteries are covered for 24 months.", "The shop is closed on Sundays."]
    (corpus := Corpus()).add(write(tmp_path, {"a.pdf": scanned(pdf(*map(card, facts)))}))
    graph = build_graph(corpus.as_retriever())
    result = graph.invoke({"question": "How long are batteries covered?"})
    assert "24 months" in result["answer"]
    assert {c["page"] for s in result["sentences"] for c in s["citations"]} == {4}


@pytest.mark.models
def test_a_struck_fee_is_no_answer_and_a_links_address_is(tmp_path):
    page = (
        f'<p>The fee is <s>$20</s> $10.<p>To get a refund, fill in <a href="{FORM}">the form</a>.'
    )
    (corpus := Corpus()).add(write(tmp_path, {"a.html": page}))
    graph = build_graph(corpus.as_retriever())
    fee, link = (
        graph.invoke({"question": q})["answer"]
        for q in ("What is the fee?", "What is the link to the form?")
    )
    assert ("$10" in fee, "$20" in fee, FORM in link) == (True, False, True)
