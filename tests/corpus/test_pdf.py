import io
from pathlib import Path

import pytest
from PIL import Image
from reportlab import platypus
from reportlab.lib.styles import getSampleStyleSheet
from reportlab.pdfgen.canvas import Canvas

from selfrag_graph.corpus.readers import read_file

STYLES = getSampleStyleSheet()
GRID = [("GRID", (0, 0), (-1, -1), 0.5, "black")]
BOLD = [("FONTNAME", (0, 0), (-1, 0), "Helvetica-Bold")]
RULINGS = {
    "none": [],
    "grid": GRID,
    "across": [("LINEBELOW", (0, 0), (-1, -1), 0.5, "black")],
    "down": [
        ("LINEAFTER", (0, 0), (-1, -1), 0.5, "black"),
        ("BOX", (0, 0), (-1, 0), 0.5, "black"),
        ("BOX", (0, 0), (-1, -1), 0.5, "black"),
    ],
}


def text(data):
    return read_file(data, Path("a.pdf"), "a", "/a")[0].text.replace("\f", "")


def built(*story):
    platypus.SimpleDocTemplate(file := io.BytesIO()).build(list(story))
    return file.getvalue()


def painted(paint):
    canvas = Canvas(file := io.BytesIO())
    paint(canvas)
    canvas.showPage()
    canvas.save()
    return file.getvalue()


def paragraph(markup, style="BodyText"):
    return platypus.Paragraph(markup, STYLES[style])


def table(header, *rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


@pytest.mark.parametrize("repeated", [0, 1])
@pytest.mark.parametrize("ruling", RULINGS)
@pytest.mark.parametrize("last", ["{n}", "open"])
def test_a_table_over_pages_has_one_header(caplog, ruling, repeated, last):
    rows = [["Town", "Kind", "State"]]
    rows += [[f"Town {n}", "port" * (n % 7 > 0), last.format(n=n)] for n in range(90)]
    pdf = built(platypus.Table(rows, 120, style=RULINGS[ruling], repeatRows=repeated))
    assert (text(pdf), caplog.text) == (table(*rows), "")


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_a_ruled_table_is_read_by_place_however_it_was_drawn(turn):
    rows = [["Date", "Firm"], ["06/22/2015", "Acme"], ["06/30/2015", "Bolt"]]

    def paint(canvas):
        canvas.translate(300, 400)
        canvas.rotate(turn)
        canvas.grid([0, 65, 130], [0, 20, 40, 60])
        for column in (1, 0):
            for at, row in enumerate(rows):
                canvas.drawString(2 + 65 * column, 45 - 20 * at, row[column])
        canvas.drawString(0, 90, "Notices.")

    assert text(painted(paint)) == f"Notices.\n\n{table(*rows)}"


def test_merged_and_wrapped_cells_stay_with_their_rows():
    note = "Only on working days and before noon"
    rows = [
        ["Our fees", "", ""],
        ["City", "Fee", ""],
        ["", "Post", "Courier"],
        ["York", "$5", paragraph(note)],
        ["", "$7", "$9"],
    ]
    spans = [((0, 0), (2, 0)), ((0, 1), (0, 2)), ((1, 1), (2, 1)), ((0, 3), (0, 4))]
    pdf = built(platypus.Table(rows, 90, style=GRID + [("SPAN", *span) for span in spans]))
    expected = table(
        ["City", "Fee Post", "Fee Courier"], ["York", "$5", note], ["York", "$7", "$9"]
    )
    assert text(pdf) == f"Our fees\n\n{expected}"


@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize("align", ["TOP", "MIDDLE", "BOTTOM"])
def test_a_wrapped_cell_without_rules_stays_in_its_row_or_is_warned_of(caplog, column, align):
    rows = [
        ["City", "Way", "Fee"],
        ["York", "Bike", "9"],
        ["Bath", "Van", "7"],
        ["Ely", "Bus", "5"],
    ]
    rows[2][column] = "Sent by bike on most days of the week in summer"
    cells = [[paragraph(cell) for cell in row] for row in rows]
    read = text(built(platypus.Table(cells, 130, style=[("VALIGN", (0, 0), (-1, -1), align)])))
    if align != "TOP" or not column:
        assert read == table(*rows) or "table or chart on page 1" in caplog.text
    else:
        assert (read, caplog.text) == (table(*rows), "")


def test_a_header_may_leave_its_corner_empty_and_name_years():
    rows = [["", "2024", "2025"], ["York", "5", "6"], ["Bath", "7", "8"]]
    assert text(built(platypus.Table(rows, 90))) == table(*rows)


@pytest.mark.parametrize("style", [[], GRID])
def test_rows_after_a_subheading_get_the_header_again(style):
    header, north, south = ["City", "Fee"], [["York", "5"]], [["Bath", "7"], ["Rye", "8"]]
    first, second = (platypus.Table(rows, 90, style=style) for rows in ([header, *north], south))
    pdf = built(first, paragraph("In the south."), second)
    assert text(pdf) == f"{table(header, *north)}\n\nIn the south.\n\n{table(header, *south)}"


def test_another_table_on_the_next_page_keeps_its_own_header():
    tables = [[["City", "Fee"], ["York", "5"]], [["Plan", "Seats"], ["Basic", "3"]]]
    first, second = (platypus.Table(rows, 90, style=GRID + BOLD) for rows in tables)
    pdf = built(first, platypus.PageBreak(), second)
    assert text(pdf) == "\n\n".join(table(*rows) for rows in tables)


@pytest.mark.parametrize("unit", ["", " kg"])
def test_data_without_a_header_isnt_given_one(caplog, unit):
    rows = [["York", f"5{unit}"], ["Bath", f"17{unit}"]]
    assert text(built(platypus.Table(rows, 90))) == table(["", ""], *rows)
    assert "table or chart on page 1" in caplog.text


@pytest.mark.parametrize("style", [[], GRID])
def test_raised_figures_stay_in_their_cells_and_apart(style):
    rows = [["Land", "Area (km<super>2</super>)", "Seat"], ["Peru", "10<super>-3</super>", "Lima"]]
    pdf = built(platypus.Table([list(map(paragraph, row)) for row in rows], 110, style=style))
    assert text(pdf) == table(["Land", "Area (km^2)", "Seat"], ["Peru", "10^-3", "Lima"])


@pytest.mark.parametrize("markers", [("(a)", "(b)"), ("1.1", "1.2"), ("A.", "B.")])
def test_a_list_is_no_table(markers):
    rows = [[marker, "The buyer pays within thirty days."] for marker in markers]
    assert "|" not in text(built(platypus.Table(rows, [50, 300])))


def test_a_frame_round_two_columns_is_no_table():
    def paint(canvas):
        canvas.grid([50, 300, 550], [400, 720])
        for x, word in ((60, "owls"), (310, "larks")):
            for at in range(9):
                canvas.drawString(x, 700 - 14 * at, f"{word} sing all through the day and night")

    assert "|" not in (read := text(painted(paint)))
    assert read.rindex("owls") < read.index("larks")


def in_glyphs(glyphs):
    """A page of one line, whose font says that its shapes, left to right, are these letters."""
    codes = "".join(
        f"<{65 + at:02x}> <{glyph.encode('utf-16-be').hex()}>\n" for at, glyph in enumerate(glyphs)
    )
    letters = (
        f"1 begincodespacerange <00> <ff> endcodespacerange {len(glyphs)} beginbfchar\n{codes}"
    )
    shown = "".join(chr(65 + at) for at in range(len(glyphs)))
    streams = [f"BT /F 12 Tf 72 400 Td ({shown}) Tj ET", f"{letters}endbfchar"]
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 5 0 R"
        "/Resources<</Font<</F 4 0 R>>>>>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/ToUnicode 6 0 R>>",
        *(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream" for stream in streams),
    ]
    body = "".join(f"{n} 0 obj\n{value}\nendobj\n" for n, value in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode()


@pytest.mark.parametrize(
    ("glyphs", "word"),
    [
        ("خ لا ل", "خلال"),
        ("خ \ufefc ل", "خلال"),  # the ligature's own code point
        ("ا لأ د ب", "الأدب"),
        ("ا \ufef7 د ب", "الأدب"),
        ("ا لم د ن", "المدن"),
        ("ا لله", "الله"),
        ("\ufdf2", "الله"),
        ("ق ا ل", "قال"),
        ("ש לו ם", "שלום"),
    ],
)
def test_a_right_to_left_ligature_is_spelt_as_printed(glyphs, word):
    assert text(in_glyphs(glyphs.split()[::-1])) == word


def test_formulas_are_warned_of(caplog):
    text(in_glyphs(list("a + b")).replace(b"Helvetica", b"CMMI10"))
    assert "formulas on page 1" in caplog.text


@pytest.mark.parametrize(
    "glyphs", [["a", "\ue123"], list("بوووت بوووت بوووت"), ["WKH ", "SDUFHOV "] * 7, list("#7+%-")]
)
def test_a_font_that_misnames_its_letters_is_warned_of(caplog, glyphs):
    text(in_glyphs(glyphs))
    assert "characters on page 1" in caplog.text


@pytest.mark.parametrize(
    ("paint", "warning"),
    [
        (lambda c: c.drawInlineImage(Image.new("L", (9, 9)), 0, 0, 595, 842), "pictures on page 1"),
        (lambda c: c.drawInlineImage(Image.new("L", (9, 9)), 0, 0, 60, 60), "pictures on page 1"),
        (lambda c: c.drawInlineImage(Image.new("L", (9, 9)), 0, 0, 9, 9), None),
        (lambda c: c.textAnnotation("Now 60 days."), "comments or attachments on page 1"),
        (lambda c: [c.rect(x, 300, 10, 10) for x in (72, 144)], "drawn boxes on page 1"),
        (
            lambda c: [
                c.drawString(x, 300 - 14 * n, f"{x + n}") for x in (72, 200) for n in range(4)
            ],
            "table or chart on page 1",
        ),
    ],
)
def test_what_a_page_shows_and_the_text_lacks_is_warned_of(caplog, paint, warning):
    text(painted(lambda canvas: (canvas.drawString(72, 400, "Received."), paint(canvas))))
    assert warning in caplog.text if warning else not caplog.text
