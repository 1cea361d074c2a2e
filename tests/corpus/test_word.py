import io
from pathlib import Path

import pytest
from docx import Document
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image

from selfrag_graph.corpus.readers import read_file

NAMESPACES = nsdecls("w", "m", "w14", "c") + ' xmlns:v="urn:schemas-microsoft-com:vml"'


def elements(xml):
    return list(parse_xml(f"<w:body {NAMESPACES}>{xml}</w:body>"))


def read(document):
    document.save(file := io.BytesIO())
    return read_file(file.getvalue(), Path("a.docx"), "a", "/a")[0].text


def text(body, numbering=""):
    document = Document()
    document.element.body[:0] = elements(body)
    document.part.numbering_part.element.extend(elements(numbering))
    return read(document)


def run(words, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{words}</w:t></w:r>'


def field(data, code):
    return f"""<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>
        <w:r><w:instrText>{code}</w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>"""


def box(ticked):
    return f"""<w:sdt><w:sdtPr><w14:checkbox><w14:checked w14:val="{ticked}"/></w14:checkbox>
        </w:sdtPr><w:sdtContent>{run("☐☒"[ticked])}</w:sdtContent></w:sdt>"""


CHOICES = '<w:result w:val="1"/><w:listEntry w:val="No"/><w:listEntry w:val="Yes"/>'
SHAPE = f"<v:oval><v:textbox><w:txbxContent><w:p>{run('Note.')}</w:p></w:txbxContent></v:textbox>"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (box(1) + run(" Tea ") + box(0) + run("Milk"), "[x] Tea [ ] Milk"),
        (field("<w:checkBox><w:checked/></w:checkBox>", "FORMCHECKBOX") + run("Tea"), "[x] Tea"),
        (run("Paid: ") + field(f"<w:ddList>{CHOICES}</w:ddList>", "FORMDROPDOWN"), "Paid: Yes"),
        (run("Table ") + f'<w:fldSimple w:instr="SEQ">{run(3)}</w:fldSimple>', "Table 3"),
        (f'<w:dir w:val="rtl">{run("שלום")}</w:dir>', "שלום"),
        (
            f"<w:r><w:ruby><w:rt>{run('ほん')}</w:rt><w:rubyBase>{run('本')}</w:rubyBase></w:ruby></w:r>",
            "本",
        ),
        (run("5") + "<w:r><w:ptab/></w:r>" + run("7"), "5 7"),
        (run("See.") + f"<w:r><w:pict>{SHAPE}</v:oval></w:pict></w:r>", "See.\n\nNote."),
    ],
    ids=range(8),
)
def test_what_a_paragraph_shows_is_kept(caplog, content, expected):
    assert (text(f"<w:p>{content}</w:p>"), caplog.text) == (expected, "")


def math(kind, **parts):
    inner = "".join(f"<m:{name}>{symbols(part)}</m:{name}>" for name, part in parts.items())
    return f"<m:{kind}>{inner}</m:{kind}>"


def symbols(part):
    return part if part.startswith("<") else f"<m:r><m:t>{part}</m:t></m:r>"


@pytest.mark.parametrize(
    ("equation", "expected"),
    [
        (symbols("A=π") + math("sSup", e="r", sup="2"), "A=πr^2"),
        (math("f", num="a+b", den="2c"), "(a+b)/(2c)"),
        (math("f", num="1", den="2") + symbols("x"), "(1/2)x"),
        (math("sSub", e="x", sub="1") + symbols("2"), "x_1 2"),
        (math("rad", e="x+1"), "√(x+1)"),
        (math("rad", deg="3", e="x"), "(x)^(1/3)"),
        (math("nary", naryPr='<m:chr m:val="∑"/>', sub="k=0", sup="n", e="k"), "∑_(k=0)^n k"),
        (math("d", dPr='<m:begChr m:val="["/>', e="0,1"), "[0,1)"),
    ],
    ids=range(8),
)
def test_an_equation_is_written_on_one_line(equation, expected):
    assert text(f"<w:p>{run('So ')}<m:oMath>{equation}</m:oMath></w:p>") == f"So {expected}"


def scheme(*levels, start=1):
    """Lists 90 and 91 share it, and 92 starts again at 7."""
    rules = "".join(
        f"""<w:lvl w:ilvl="{depth}"><w:start w:val="{start}"/><w:numFmt w:val="{form}"/>
        <w:lvlText w:val="{label}"/></w:lvl>"""
        for depth, (form, label) in enumerate(levels)
    )
    again = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    return f'<w:abstractNum w:abstractNumId="90">{rules}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{id}"><w:abstractNumId w:val="90"/>{override}</w:num>'
        for id, override in ((90, ""), (91, ""), (92, again))
    )


def item(words, id=90, depth=0, style="Normal"):
    return f"""<w:p><w:pPr><w:pStyle w:val="{style}"/><w:numPr><w:ilvl w:val="{depth}"/>
        <w:numId w:val="{id}"/></w:numPr></w:pPr>{run(words)}</w:p>"""


@pytest.mark.parametrize(("id", "number"), [(90, 3), (91, 3), (92, 7)])
def test_a_list_resumes_where_word_resumes_it(id, number):
    body = item("Pack") + item("Post") + f"<w:p>{run('Wait.')}</w:p>" + item("Pay", id)
    assert text(body, scheme(("decimal", "%1."))) == f"1. Pack\n2. Post\n\nWait.\n\n{number}. Pay"


def test_clauses_and_headings_keep_their_printed_labels():
    levels = scheme(("upperRoman", "Article %1"), ("lowerLetter", "(%2)"), start=4)
    body = (
        item("Fees", style="Heading1") + item("Pay", depth=1) + item("Term") + item("Go", depth=1)
    )
    lines = [line.lstrip(" -") for line in text(body, levels).splitlines() if line]
    assert lines == ["# Article IV Fees", "(d) Pay", "Article V Term", "(d) Go"]


def test_a_style_numbers_its_paragraphs_in_cells_too():
    document = Document()
    document.add_paragraph("Pack", "List Number")
    cells = document.add_table(2, 2).rows[1].cells
    cells[0].add_paragraph("Post", "List Number")
    assert read(document) == "1. Pack\n\n2. Post"


def test_a_row_that_starts_further_right_stays_in_its_columns():
    a, b, c = (f"<w:tc><w:p>{run(words)}</w:p></w:tc>" for words in ("City", "Fee", "5"))
    rows = f'<w:tr>{a}{b}</w:tr><w:tr><w:trPr><w:gridBefore w:val="1"/></w:trPr>{c}</w:tr>'
    assert text(f"<w:tbl>{rows}</w:tbl>").endswith("|  | 5 |")


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("<w:r><w:drawing><c:chart/></w:drawing></w:r>", "charts"),
        ("<w:altChunk/>", "embedded documents"),
        (f"<w:novelty>{run('New.')}</w:novelty>", "the text in <novelty>"),
        ('<w:r><w:sym w:font="Runes" w:char="F041"/></w:r>', "the meaning of some symbols"),
    ],
    ids=range(4),
)
def test_what_is_left_out_is_named(caplog, content, named):
    assert text(f"<w:p>{run('Pay.')}{content}</w:p>") == "Pay."
    assert f"a.docx was read without {named}" in caplog.text


def test_a_picture_is_named(caplog):
    Image.new("L", (9, 9)).save(picture := io.BytesIO(), "png")
    (document := Document()).add_paragraph("Pay.")
    document.add_picture(picture)
    assert read(document) == "Pay."
    assert "without pictures" in caplog.text
