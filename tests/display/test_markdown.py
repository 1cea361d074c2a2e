"""`Answer.markdown()`, judged by what a renderer that allows HTML makes of it."""

import re

import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from selfrag_graph import Answer
from selfrag_graph.text.sentences import split_sentences
from tests.fakes import Script

RENDERER = MarkdownIt("commonmark", {"html": True}).enable(["table", "strikethrough"])
RENDERER.validateLink = lambda url: True  # not every renderer refuses `javascript:`

TEXT = [
    "<img src=x onerror=alert(1)>",
    "<script>alert(1)</script>",
    "<!-- a note -->",
    "<your name>",
    "<user:password> or <name@example.com>",
    "&lt;b&gt; &copy; &#60;",
    "![p](http://example.com/p.png)",
    "![p][logo] ![logo]",
    "[go](javascript:alert(1))",
    "[go](data:text/html,x) <javascript:go()>",
    "[1]: http://example.com",
    "[[1]](http://example.com)",
    "2*3*4",
    "(a+b)*(c+d)*e and 2**3**4",
    "src/*/tests/*.py",
    "__init__ and __main__.py",
    "Stop!",
    "C:\\temp\\",
    "\\\\server\\_share \\<b>",
    "a ` b",
]


def answer(text, split=None, **citation):
    cited = {"id": "a.md", "quote": "Q", "start": 0, "end": 1} | citation
    sentences = [
        {"text": sentence, "support": "full", "citations": [cited]}
        for sentence in split or [span.text for span in split_sentences(text)]
    ]
    return Answer(question="?", status="supported", answer=text, sentences=sentences)


def page(markdown):
    return BeautifulSoup(RENDERER.render(markdown), "html.parser")


def tags(shown):
    return {tag.name for tag in shown.find_all()}


@pytest.mark.parametrize("text", TEXT)
@pytest.mark.parametrize("opening", ["", "It says "])
def test_a_documents_text_stays_text(opening, text):
    result = answer(opening + text)
    shown = page(result.markdown())
    assert shown.p.text == result.marked()
    assert tags(shown) == {"p", "a", "ol", "li"}
    assert {link["href"] for link in shown("a")} == {"a.md"}
    assert shown.p("a")[-1].text == "[1]"


@pytest.mark.parametrize("text", TEXT)
def test_titles_and_quotes_stay_text(text):
    source = page(answer("A.", title=text, quote=text).markdown()).li
    assert (source.text, tags(source)) == (f"{text}: “{text}”", {"a"})


@pytest.mark.parametrize("text", ["<img src=x onerror=alert(1)> 2*3*4", "![p](http://a.b/p)"])
def test_only_the_message_is_escaped(text):
    script = Script(writer=f"It says {text} here.", support="full")
    result = script.run({"messages": [("user", "How long do refunds take?")]})
    assert result["answer"] == f"It says {text} here."
    assert Answer(**result).marked() == page(result["messages"][-1].text).p.text
    assert text in Answer(**result).marked()


@pytest.mark.parametrize("part", ["Who is <your name>?", "Is ![p](http://a.b/p) 2*3*4?"])
def test_an_unanswered_part_of_the_question_stays_text(part):
    result, line = answer("Yes."), f"No answer was found for “{part}”"
    result.answer += f" {line}"
    assert page(result.markdown()).p.text == f"Yes. [1] {line}"


@pytest.mark.parametrize(
    "text",
    [
        "<div>\n<img src=x>\n</div>",
        "See ![p][1].\n\n[1]: http://example.com/p.png",
        "> [1]:\n> http://example.com",
        "| `a | <img src=x> | b` |\n|-|-|-|",
        "[a](http://a.b/`) <img src=x> `",
    ],
)
def test_markup_across_lines_and_cells_stays_text(text):
    result = Answer(question="?", status="direct", answer=f"{text}\n\nAs in [1].")
    shown = page(result.markdown())
    assert not tags(shown) & {"div", "img", "a"}


@pytest.mark.parametrize(
    "text",
    [
        "Use `<img src=x>`, ``a ` 2*3*4`` and `C:\\`.",
        "```html\n<img src=x> &amp; ![p](x) __init__\n```",
        "1. Run:\n   ~~~\n   <b> \\\n   ~~~\n2. Stop.",
        "Run:\n\n    a[0](<b>)",
        "# Title\n\n* one\n* **two**, *three* and _four_\n\n> five\n\n___",
        "| a | b |\n|---|--:|\n| `<x>` \\| y | **2** |",
        '[The `docs`](https://a.b/c_(d)?e=1&f=2 "Docs") and <https://a.b/__c__>',
        "**Note:** a < b, R&D, snake_case_name, a[0] and 这是**重要**的。",
    ],
)
def test_code_and_ordinary_markdown_are_untouched(text):
    assert Answer(question="?", status="direct", answer=text).markdown() == text


@pytest.mark.parametrize("text", ["Run:\n```\n<b>", "~~~~sh\n<b>", "1. Run:\n   ```\n   <b>"])
def test_an_open_code_block_swallows_neither_citations_nor_sources(text):
    shown = page(answer(text).markdown())
    assert [code.text for code in shown("code")] == ["<b>\n"]
    assert [link.text for link in shown("a")] == ["[1]", "a.md"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("See [the guide](x.md).", "See the guide."),
        ('[`a<b>` and <i> too](../a/b.md#c "T") or [here](#top).', "a<b> and <i> too or here."),
        ("Write `[the guide](x.md)` or run[name](x).", "Write [the guide](x.md) or run[name](x)."),
    ],
)
def test_a_link_to_another_file_shows_its_words(text, shown):
    paragraph = page(answer(text).markdown()).p
    assert (paragraph.text, [link.text for link in paragraph("a")]) == (f"{shown} [1]", ["[1]"])


def test_a_mark_without_a_link_does_not_take_the_next_bracket_for_one():
    result = answer("好。(javascript:go)", ["好。"], id="ab" * 12)
    assert not page(result.markdown())("a")


def test_stray_backticks_do_not_hide_a_citation():
    parts = ["Press ` to open <it>.", "Press ` to close it."]
    shown = page(answer(" ".join(parts), parts).markdown())
    assert shown.p.text == "Press ` to open <it>. [1] Press ` to close it. [1]"


@pytest.mark.parametrize("url", ["http://a.b/", "www.a.b/"])
def test_a_bare_address_does_not_run_into_an_escape(url):
    """GitHub's Markdown links an address up to the next `<`, with any backslash before it."""
    markdown = answer(f"{url}<img src=x>", quote=f"{url}<img src=x>").markdown()
    assert url not in markdown
    assert page(markdown).text.count(f"{url}<img src=x>") == 2


@pytest.mark.parametrize("code", ["\x1b[2J", "\x9b2J\x07", "\x03<b>\x03"])
def test_control_codes_are_removed(code):
    markdown = answer(f"A{code} `{code}`.", id=f"a{code}\tb", quote=code).markdown()
    assert markdown.replace("\n", "").isprintable()
    assert "b" not in tags(page(markdown))


FRAGMENTS = [
    *TEXT,
    *"`\\!<>[]():|*_ \t\r\n\x01\x03",
    *["``", "```", "~~~", "\n\n", "\n    ", "\n- ", "\n> ", "\n|-|-|\n", "\n===\n", ". A"],
    *["[a](b.md)", "[`a](b)", "[!", "](b)", "(javascript:a)"],
    *["[a](http://a.b", "<http://a.b", ' "', "www."],
]
markup = st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join)


@settings(max_examples=300)
@given(markup, markup)
def test_no_text_gives_a_tag_an_image_or_a_script_link(text, quote):
    blocks = RENDERER.parse(answer(f"{text}\n\nEnd.", title=quote, quote=quote).markdown())
    tokens = [*blocks, *(child for block in blocks for child in block.children or [])]
    assert not {token.type for token in tokens} & {"html_block", "html_inline", "image"}
    links = [token.attrs["href"] for token in tokens if token.type == "link_open"]
    assert all(re.match(r"http://|a\.md$", link) for link in links)
    assert links[-1] == "a.md"
