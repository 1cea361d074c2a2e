import pytest

from selfrag_graph.text.markup import readable


@pytest.mark.parametrize(
    ("markdown", "read"),
    [
        (r"It costs $5 \(per seat\)\. Use my\_key\.", "It costs $5 (per seat). Use my_key."),
        ('Limits<a name="limits"></a>', "Limits"),
        ("**See** [the **FAQ**](faq.md 'Help').", "See the FAQ."),
        ("Press ![icon](data:image/svg+xml;base64,AAAA)Play.", "Press Play."),
        ('<figure><img src="a.png"><figcaption>$15</figcaption></figure>5 seats', "  $15  5 seats"),
        ("<p>$15</p><p>5 <b>s</b>eats</p>", " $15  5 seats "),
        ("| R&amp;D<br>Sales |", "| R&D Sales |"),
    ],
)
def test_what_only_a_renderer_needs_is_dropped(markdown, read):
    assert readable(markdown) == read


@pytest.mark.parametrize(
    "text",
    [
        r"Open \\server\share, then C:\Users.",
        "2*3*4 and 2**3**4 and __init__ & **kwargs",
        "Write <your name> in a List<String>, or see <https://example.com>.",
        r"Match `a\.b` or `[x](y)` or `<a name>`.",
        "Run:\n\n```sh\necho \\$HOME **/*.md\n\n[a](b)\n```\n",
        "| a \\| b | c |\n|---|---|\n  - one &\n  - two",
        r"Call handlers[name](event) on src/**/test/**/*.py, or find -exec rm {} \; with <code>.",
        "The delays are [1, 2, 4] & argv[1].",
    ],
)
def test_code_and_plain_text_stay_as_they_are(text):
    assert readable(text) == text
