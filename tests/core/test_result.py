from selfrag_graph import Answer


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
