"""Slides, notebooks, mail, reStructuredText, MDX and AsciiDoc."""

import io
import json
import subprocess
import sys
from email.message import EmailMessage
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pptx import Presentation
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.oxml import parse_xml

from selfrag_graph import Corpus, InputError
from selfrag_graph.corpus.chunking import chunk
from selfrag_graph.corpus.corpus import chunks_in
from selfrag_graph.corpus.readers import read_file
from tests.fakes import WordEmbeddings
from tests.samples import write

BOX = (0, 0, 99_999, 99_999)
FEES = "| City | Fee |\n| --- | --- |\n| Leeds | $7 |\n| York | $9 |"


@pytest.fixture
def read(tmp_path):
    return lambda name, content: Corpus.read(write(tmp_path, {name: content}) / name)


@pytest.fixture
def text(read):
    return lambda name, content: read(name, content)[0].page_content


def saved(deck):
    deck.save(file := io.BytesIO())
    return file.getvalue()


def slide_of(deck, title, body=None):
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.title.text, slide.placeholders[1].text = title, body or ""
    return slide


def test_a_slide_gives_its_title_text_tables_groups_charts_and_notes(text, caplog):
    slide = slide_of(deck := Presentation(), "Café", "Open daily\nClosed in May")
    grid = slide.shapes.add_table(3, 2, *BOX).table
    for cell, said in zip(
        grid.iter_cells(), ["City", "Fee", "Leeds", "$7", "York", "$9"], strict=True
    ):
        cell.text = said
    box = slide.shapes.add_group_shape().shapes.add_group_shape().shapes.add_textbox(*BOX)
    box.text = "# of seats: 10"
    (raised := box.text_frame.paragraphs[0].add_run()).text = "2"
    raised.font._element.set("baseline", "30000")
    (figures := CategoryChartData(number_format="0%")).categories = ["Tea", "Cake"]
    figures.add_series("Share", [0.25, 0.75])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, *BOX, figures)
    slide.notes_slide.notes_text_frame.text = "Smile."
    assert text("a.pptx", saved(deck)).split("\n\n")[1:] == [
        *["# Café", "- Open daily\n- Closed in May", FEES, "\\# of seats: 10^2"],
        "| Category | Share |\n| --- | --- |\n| Tea | 25% |\n| Cake | 75% |",
        *["Speaker notes:", "Smile."],
    ]
    assert not caplog.messages


def test_a_slide_is_a_page_and_what_is_left_out_is_named(tmp_path, caplog):
    slide_of(deck := Presentation(), "Birds")
    slide_of(deck, "Draft", "Secret.").element.set("show", "0")
    Image.new("L", (9, 9)).save(picture := io.BytesIO(), "png")
    slide_of(deck, "").shapes.add_picture(picture, 0, 0)
    slide_of(deck, "Owls", "Owls hoot.").shapes.add_picture(picture, 0, 0)
    slide_of(deck, "", "Wrens nest.")
    (corpus := Corpus(embedder=WordEmbeddings())).add(write(tmp_path, {"a.pptx": saved(deck)}))
    hits = {hit.metadata["page"]: hit.page_content for hit in chunks_in(corpus)}
    assert hits == {1: "# Birds", 4: "## Owls\n\n- Owls hoot.", 5: "## Slide 5\n\n- Wrens nest."}
    assert "without the hidden slide 2, the pictures on slide 3, 4" in caplog.text


def test_the_text_beside_an_equation_is_kept(text, caplog):
    shape = slide_of(deck := Presentation(), "Sums", "Add them.").placeholders[1].element
    spaces = "http://schemas.openxmlformats.org"
    shape.xpath(".//a:p")[0].append(
        parse_xml(f'<oMath xmlns="{spaces}/officeDocument/2006/math"/>')
    )
    wrapper = (
        f'<AlternateContent xmlns="{spaces}/markup-compatibility/2006"><Choice/></AlternateContent>'
    )
    shape.addprevious(wrapper := parse_xml(wrapper))
    wrapper[0].append(shape)
    assert text("a.pptx", saved(deck)).endswith("- Add them.")
    assert "an equation on slide 1" in caplog.text


def notebook(*cells):
    return json.dumps(
        {"nbformat": 4, "metadata": {"language_info": {"name": "python"}}, "cells": cells}
    )


def test_a_notebook_gives_its_text_code_and_output(text, caplog):
    page = "<table><tr><th>City<th>Fee<tr><td>Leeds<td>$7<tr><td>York<td>$9</table>"
    outputs = [
        {"output_type": "stream", "text": ["10%\r", "\x1b[1mdone\x1b[0m\n"]},
        {"output_type": "execute_result", "data": {"text/plain": "City Fee", "text/html": page}},
        {"output_type": "display_data", "data": {"text/plain": "<Figure>", "image/png": "AAAA"}},
        {"output_type": "error", "ename": "KeyError", "evalue": "'Bath'", "traceback": []},
    ]
    cells = [
        {"cell_type": "markdown", "source": ["# Fees\n", "```\nleft open"], "metadata": {}},
        {"cell_type": "code", "source": "# all\nfees()", "outputs": outputs, "metadata": {}},
    ]
    assert text("a.ipynb", notebook(*cells)).split("\n\n") == [
        *["# Fees\n```\nleft open\n```", "```python\n# all\nfees()\n```", "Output:"],
        *["```\ndone\n```", FEES, "```\nKeyError: 'Bath'\n```"],
    ]
    assert "picture or other output of cell 2" in caplog.text


def test_a_script_in_a_cells_output_doesnt_make_the_notebook_seem_empty(text, caplog):
    outputs = [{"output_type": "display_data", "data": {"text/html": "<script>plot()</script>"}}]
    cell = {"cell_type": "code", "source": "plot()", "outputs": outputs, "metadata": {}}
    text("a.ipynb", notebook(cell, cell))
    [warning] = caplog.messages
    assert warning.endswith("other output of cell 1, 2")


@pytest.mark.parametrize("name", ["a.mdx", "a.ipynb"])
@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (":::tip Be quick\nPay now.\n:::", "Tip: Be quick Pay now."),
        (":::tip[Be quick]{.wide}\nPay now.\n:::", "Tip: Be quick Pay now."),
        ('!!! warning "Late"\n    Pay now.', "Warning: Late Pay now."),
        ("!!! do not run this", "!!! do not run this"),
        ('=== "Linux"\n\n    Pay now.', "Linux Pay now."),
        ("```{note}\n:class: wide\nPay now.\n```", "Note: Pay now."),
        (":::{admonition} Late\n:class: wide\nPay now.\n:::", "Late Pay now."),
        ("(fees)=\n## Fees {#fees}\nSee {ref}`the list <all>`.", "## Fees See the list."),
        ("```{toctree}\nfees\n```\nPay now.", "Pay now."),
        ("```md\n:::tip\n<Tabs>\n```", "```md :::tip <Tabs> ```"),
    ],
)
def test_a_site_generators_directives_leave_only_their_words(text, name, source, expected):
    cell = {"cell_type": "markdown", "source": source, "metadata": {}}
    assert " ".join(text(name, source if name == "a.mdx" else notebook(cell)).split()) == expected


MDX = """---
team: shop
---
import Tabs from '@theme/Tabs';
import {
  Fee,
} from './fee';
export const limits = {

  most: 3,
};

# Café

{/* Old:
```
pay --cash
```
*/}
<Tabs groupId="os" onChange={(a) => a > 1}>
  <TabItem value="l" label="Linux">Run `<Pay />` for 3 < 4 {days} days.</TabItem>
</Tabs>

<Fee city="Leeds" eur={7} />
<Prices />

import duties are extra.
"""


def test_mdx_gives_its_words_and_names_what_only_javascript_could_show(read, caplog):
    [page] = read("a.mdx", MDX)
    assert " ".join(chunk(page.page_content)[0].text.split()) == (
        "# Café Linux Run `<Pay />` for 3 < 4 {days} days. city: Leeds, eur: 7 "
        "import duties are extra."
    )
    assert (page.metadata["title"], page.metadata["team"]) == ("Café", "shop")
    assert "the value of {days}, what <Prices> shows" in caplog.text


def test_a_components_value_is_kept_with_its_label(text):
    assert text("a.mdx", '<Stat label="Members" value="5,000" />') == "Members, value: 5,000"


RST = """:orphan:

.. _top:

Café
====

.. toctree::

   other

Call :func:`~shop.pay` or see :ref:`the list <all>` of |shop|, |where|. [1]_

.. |shop| replace:: Acme
.. |where| replace:: :doc:`Leeds <leeds>`
.. [1] In May.

Fees
----

.. versionchanged:: 2.0
   Fees *rose*.

.. note:: Pay first.

.. class:: Till(size)

   Holds cash.

.. code-block:: python
   :caption: pay.py

   # twice
   pay()

.. list-table::
   :header-rows: 1

   * - City
     - Fee
   * - Leeds
     - $7
   * - York
     - $9

3. Wrap.
4. Send.
"""


def test_restructuredtext_is_read_with_sphinxs_roles_and_directives(text, caplog):
    assert text("a.rst", RST).split("\n\n") == [
        *["# Café", "Call `pay` or see the list of Acme, Leeds. [1]", "[1] In May.", "## Fees"],
        *["Changed in version 2.0. Fees rose.", "Note:", "Pay first.", "`Till(size)`"],
        *["Holds cash.", "pay.py", "```python\n# twice\npay()\n```", FEES, "3. Wrap.\n4. Send."],
    ]
    assert not caplog.messages


def test_a_table_that_is_out_of_line_keeps_its_words(text):
    assert "Leeds and York" in text(
        "a.rst", "==== ===\nCity Fee\n==== ===\nLeeds and York\n==== ==="
    )


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.rst", ".. include:: {file}"),
        ("a.rst", ".. literalinclude:: {file}"),
        ("a.rst", ".. raw:: html\n   :file: {file}"),
        ("a.rst", ".. raw:: html\n   :url: {url}"),
        ("a.rst", ".. csv-table::\n   :file: {file}"),
        ("a.rst", ".. csv-table::\n   :url: {url}"),
        ("a.rst", ".. tab:: One\n\n   .. include:: {file}"),
        ("a.adoc", "include::{file}[]"),
        ("a.adoc", "----\ninclude::{file}[]\n----"),
        ("a.mdx", "```{{include}} {file}\n```"),
    ],
)
def test_no_other_file_is_read_and_a_warning_says_so(text, tmp_path, caplog, name, source):
    file = write(tmp_path, {"other.txt": "Secret."}) / "other.txt"
    assert "Secret" not in text(name, source.format(file=file, url=file.as_uri()))
    assert "without the included" in caplog.text


ASCIIDOC = """= Café
:shop: Acme

// Not shown.
[[top]]
*{shop}* is at https://example.org[its site^], see <<fees,the fees>> and `+{raw}+`.

ifdef::draft[]
Not shown.
endif::[]

== Fees

[cols="1,>1",options="header"]
|===
|City
|Fee

|Leeds |$7
////
|Bath |$1
////
a|York
|$9
|===

. Wrap.
+
[source,python]
----
# twice
----
. Send.

[WARNING]
====
Pay first.
====

. Rest.

Till:: Holds cash.
"""


def test_asciidoc_is_read(text, caplog):
    assert text("a.adoc", ASCIIDOC).split("\n\n") == [
        *[
            "# Café",
            "**Acme** is at [its site](https://example.org), see the fees and `{raw}`.",
            "## Fees",
            FEES,
        ],
        *["1. Wrap.", "```python\n# twice\n```", "2. Send.", "Warning:", "Pay first.", "1. Rest."],
        "- Till: Holds cash.",
    ]
    assert not caplog.messages


def test_merged_cells_of_asciidoc_are_given_in_each_row(text):
    source = "|===\n|City |Fee\n\n|Leeds .2+|$7\n|York\n|==="
    assert text("a.adoc", source) == FEES.replace("$9", "$7")


def mail(body="Café opens at 8.", **encoding):
    message = EmailMessage()
    message["Subject"], message["From"] = "Café hours", "Shop <shop@example.org>"
    message["Date"] = "Tue, 01 Oct 2024 12:00:00 +0000"
    message.set_content(body, **encoding)
    return message


@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-1", "utf-16"])
@pytest.mark.parametrize("cte", ["base64", "quoted-printable"])
def test_mail_reads_alike_however_it_was_sent(read, charset, cte):
    message = mail()
    message.set_content(
        "Café opens at 8.".encode(charset), "text", "plain", cte=cte, params={"charset": charset}
    )
    [document] = read("a.eml", bytes(message))
    assert document.page_content == (
        "# Café hours\n\n- From: Shop <shop@example.org>\n"
        "- Date: Tue, 01 Oct 2024 12:00:00 +0000\n\nCafé opens at 8."
    )
    assert document.metadata["from"] == ["shop@example.org"]
    assert document.metadata["date"] == "2024-10-01T12:00:00+00:00"


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r", b"  \n"])
def test_a_line_that_was_wrapped_for_sending_is_joined(text, line_end):
    source = b"Subject: Hours\nContent-Transfer-Encoding: quoted-printable\n\nWe op=%sen at 8."
    assert text("a.eml", source % line_end).endswith("We open at 8.")


def test_a_sender_is_shown_as_an_old_archive_wrote_it(text):
    sender = "From: zoe at example.org (Zoé Müller)"
    assert text("a.eml", f"{sender}\n\nHello.".encode("cp1252")) == f"- {sender}\n\nHello."


def test_a_header_in_the_wrong_encoding_is_named(text, caplog):
    text("a.eml", "Subject: =?utf-8?q?Caf=E9?=\n\nHello.")
    assert "letters of its Subject line" in caplog.text


def test_mail_gives_one_body_and_forwarded_mail_and_names_its_attachments(text, caplog):
    (message := mail()).add_alternative("<p>Café opens at <b>8</b>.</p>", "html")
    message.add_attachment("Secret.", filename="rota.txt")
    message.add_attachment(mail("It shuts at 5."))
    said = text("a.eml", bytes(message))
    assert [said.count(part) for part in ("opens at 8.", "shuts at 5.", "Secret")] == [1, 1, 0]
    assert "Attachment: rota.txt" in said
    assert "without the attachment rota.txt" in caplog.text


def mailbox(*messages):
    opening = b"From shop@example.org Tue Oct  1 12:00:00 2024\n"
    return b"\n".join(opening + bytes(message) for message in messages)


def test_a_line_that_begins_with_from_is_no_new_message(read):
    body = "Open:\n\nFrom 10:00 to 12:00 in 2025\nand later."
    [document] = read("a.mbox", mailbox(mail(body)))
    assert document.page_content.endswith(body)


def test_a_damaged_message_doesnt_cost_the_rest_of_its_mailbox(read, caplog):
    (damaged := mail()).set_content(bytes(99), "text", "plain")
    assert [each.id for each in read("a.mbox", mailbox(damaged, mail()))] == ["a.mbox#2"]
    assert "without message 1" in caplog.text


def test_each_message_of_a_mailbox_is_a_document(read):
    box = mailbox(mail("One."), mail(">From May, two."))
    found = [(each.id, each.page_content.split("\n")[-1]) for each in read("a.mbox", box)]
    assert found == [("a.mbox#1", "One."), ("a.mbox#2", "From May, two.")]


SOURCES = {
    "a.rst": RST,
    "a.mdx": MDX,
    "a.adoc": ASCIIDOC,
    "a.eml": bytes(mail(cte="8bit")).decode(),
    "a.ipynb": notebook({"cell_type": "markdown", "source": "Café", "metadata": {}}),
}


@pytest.mark.parametrize("name", SOURCES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(text, name, encoding):
    resaved = SOURCES[name].replace("\n", "\r\n").encode(encoding)
    assert text(name.upper(), resaved) == text(name, SOURCES[name].encode())


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ppt", b"", r"save it as \.pptx"),
        ("a.pptx", b"\xd0\xcf\x11\xe0" + bytes(99), "encrypted"),
        ("a.pptx", saved(Presentation())[:900], "corrupt"),
        ("a.pptx", saved(Presentation()), "no text"),
        ("a.ipynb", "{}", "not a notebook"),
        ("a.ipynb", '{"cells": [', "not valid JSON"),
        ("a.eml", "Dear all.", "not e-mail"),
        ("a.eml", "Content-Type: application/pkcs7-mime\n\nAAAA", "encrypted"),
    ],
    ids=range(8),
)
def test_an_unreadable_file_is_refused_with_its_cause(read, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(name, content)


def test_a_formats_library_is_loaded_only_to_read_it():
    program = "import sys; from selfrag_graph import Corpus; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"bs4", "docutils", "mammoth", "nbformat", "pptx", "pypdfium2", "rapidocr"} & set(
        loaded
    )


PIECES = sorted({line + "\n" for source in SOURCES.values() for line in source.split("\n")})


@pytest.mark.parametrize("name", ["a.rst", "a.mdx", "a.adoc", "a.eml"])
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=20).map("".join))
def test_any_text_is_read_or_refused_for_a_reason(name, content):
    try:
        read_file(content.encode(), Path(name), "a", "/a")
    except InputError as refusal:
        assert refusal.__cause__ is None  # which an unforeseen exception would be
