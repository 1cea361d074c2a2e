import pytest
from langchain_core.documents import Document

from selfrag_graph import Answer
from tests.fakes import REFUNDS, Script

UUID = "0b1f6c1e-5d0a-4c57-9a43-7f2f0e6d8a11"


def answer(text, *sentences, **citation):
    cited = {"id": "a.md", "source": "my docs/a.md", "quote": "Q <b>", "start": 0, "end": 5}
    checked = [
        {"text": s, "support": support, "citations": [cited | citation] * (support == "full")}
        for s, support in sentences
    ]
    return Answer(question="?", status="partial", answer=text, sentences=checked)


def test_markdown_numbers_its_links_and_flags_what_is_unverified():
    assert answer("One. Two.", ("One.", "full"), ("Two.", "none")).markdown() == (
        "One. [[1]](my%20docs/a.md) Two. *(unverified)*\n\n"
        "Sources:\n\n1. [a.md](my%20docs/a.md): “Q \\<b\\>”"
    )


def test_marks_break_neither_code_nor_tables():
    code, head, row = "Run:\n```\nx\n```", "| a |\n|---|", "| 1 |"
    marked = answer(f"{code}\n{head}\n{row}", *[(s, "full") for s in (code, head, row)]).marked()
    assert marked == "Run: [1]\n```\nx\n```\n| a [1] |\n|---|\n| 1 [1] |"


def test_a_script_address_is_not_linked():
    assert "javascript:" not in answer("A.", ("A.", "full"), url="javascript:go()").markdown()


@pytest.mark.parametrize(
    ("id", "metadata", "name"),
    [
        (UUID, {"source": "/srv/docs/refunds.pdf", "title": ""}, "refunds.pdf"),
        (UUID, {"file_name": "refunds.pdf"}, "refunds.pdf"),
        (UUID, {"url": "https://shop.example/refunds?key=1"}, "https://shop.example/refunds"),
        (UUID, {"source": "refunds.pdf", "title": "Refunds"}, "Refunds"),
        (UUID, {}, UUID),
        ("q7", {"source": "docs/faq.csv"}, "faq.csv (q7)"),
        ("help/refunds.md", {"source": "docs/help/refunds.md"}, "help/refunds.md"),
    ],
)
def test_a_source_without_a_title_is_named_by_its_file(id, metadata, name):
    script = Script([Document(REFUNDS, id=id, metadata=metadata)])
    [message] = script.run({"messages": [("user", "Refunds?")]})["messages"]
    assert (f"1. [{name}](" if metadata else f"1. {name}: ") in message.text
    assert message.content_blocks[0]["annotations"][0]["title"] == name
