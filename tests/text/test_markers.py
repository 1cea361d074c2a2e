import pytest

from selfrag_graph.text.markers import take_markers

THREE = ["It is red.", "It is big.", "It is old."]


@pytest.mark.parametrize(
    "marked",
    [
        "It is red [2]. It is big [1][3].",
        "It is red[2]. It is big[1][3].",
        "It is red.[2] It is big. [1, 3]",
        "It is red [Passage 2]. It is big [1] [3] [9].",
    ],
)
def test_markers_go_to_the_sentence_before_them(marked):
    assert take_markers(marked, THREE) == (
        "It is red. It is big.",
        {"It is red.": [1], "It is big.": [0, 2]},
    )


def test_an_index_in_prose_is_not_a_marker():
    assert (
        take_markers("Read argv[1] and then argv[2] [1].", THREE)[0]
        == "Read argv[1] and then argv[2]."
    )
    assert take_markers("It is in sys.argv[1].", THREE)[0] == "It is in sys.argv[1]."
    assert take_markers("Read argv[1] first.", THREE)[0] == "Read argv[1] first."


def test_code_links_and_years_are_not_markers():
    text = "Use `a[1]` from [2](http://x) as of [2024].\n```\nb[2]\n```"
    assert take_markers(text, THREE) == (text, {})


@pytest.mark.parametrize(
    ("passage", "text"),
    [
        ("The delays are 1, 2 and 4 seconds.", "The delays are [1, 2, 4] seconds"),
        ("Retry delays: [1, 2, 4].", "The retry delays are [1, 2, 4]"),
        ("Workers use cores 2 and 3 only.", "Workers use cores [2, 3] and no others"),
        ("Press [2] for billing.", "Press [2] for billing"),
        ("For billing, press 2.", "For billing, press [2]"),
        ("Billing is the second key.", "Press [2] for billing"),
        ("The path is the first argument.", "The path is in argv[1]"),
        ("The keepalive is 20.", 'Set {"keepalive": [20]}'),
        ("Ports take a list.", 'Set {"ports": [2], "tls": [3]}'),
        ("The open slots are [5].", "The open slots are [3]"),
        ("Its number is 7.", "Ask for the form (ID 2)"),
        ("The keepalive is a list.", "The keepalive is [20]"),
        ("It opened in 1931.[2] It shut.", "It opened in 1931.[2] It shut"),
        ("It is free[^2] to use.", "It is free[^2] to use"),
        ("Say hello [passage 2] twice.", "Say hello [passage 2] twice"),
    ],
)
@pytest.mark.parametrize("marker", ["[1]", "[passage 1]"])
def test_brackets_that_are_content_stay(passage, text, marker):
    kept, cites = take_markers(f"{text} {marker}.", [passage, *THREE])
    assert (kept, [*cites.values()]) == (f"{text}.", [[0]])


def test_beside_a_named_marker_or_an_equals_sign_any_list_is_content():
    assert take_markers("Set it to [1, 2] [passage 1].", THREE)[0] == "Set it to [1, 2]."
    assert (
        take_markers("Run [1]:\n\n    delays = [1, 2]", THREE)[0] == "Run:\n\n    delays = [1, 2]"
    )


def test_a_passages_own_footnote_is_never_its_citation():
    passages = ["It opened in 1931.[2] It shut.", "It is big."]
    assert take_markers("It opened in 1931.[2]", passages) == ("It opened in 1931.[2]", {})
    assert take_markers("It opened in 1931.[2][1]", passages)[0] == "It opened in 1931.[2]"
    assert take_markers("It opened in 1931 [1].", passages)[1] == {"It opened in 1931.": [0]}


@pytest.mark.parametrize(
    ("marker", "cited"),
    [
        *((form, [0]) for form in ["【1】", "[^1]", "[source 1]", "([1])", "**[1]**", "［1］"]),
        *((form, [0]) for form in ["[[1]]", "<sup>[1]</sup>", "[Source: 1]", "(**[1]**)"]),
        *((form, [0, 1]) for form in ["[1-2]", "[1], [2]", "[1] and [2]", "([1], [2])"]),
        *((form, [0, 1]) for form in ["[passage 1, passage 2]", "**[1]** **[2]**", "【1】【2】"]),
        ("[1–3]", [0, 1, 2]),
        *((form, [1]) for form in ["[passage\u202f2]", "[passage\u00a02]", "\u202f[Passage 2]"]),
        *((form, [1]) for form in ["(passage 2)", "【2†L1-L2】", "【2†source】", "[ID:2]"]),
        *((form, [1]) for form in ["[段落 2]", "（段落2）", "[doc 2]", "[ passage #2 ]"]),
        *((form, [0, 1]) for form in ["[passages 1 and 2]", "(Passages 1 & 2)", "[段落1和2]"]),
        ("(passage 1)(passage 2)", [0, 1]),
        ("[passages 1, 2, and 3]", [0, 1, 2]),
    ],
)
@pytest.mark.parametrize(
    ("marked", "text"),
    [
        ("Refunds take 5 days {}.", "Refunds take 5 days."),
        ("Refunds take 5 days. {}", "Refunds take 5 days."),
        ("退款需要五天{}。", "退款需要五天。"),
        ("Возврат занимает пять дней {}.", "Возврат занимает пять дней."),
    ],
)
def test_a_citation_is_read_in_any_form_and_leaves_nothing(marker, cited, marked, text):
    assert take_markers(marked.format(marker), THREE) == (text, {text: cited})


def test_a_marker_inside_a_sentence_goes_when_it_follows_its_passages_words():
    passages = ["Refunds take five days.", "Shipping costs $8."]
    text = "Refunds take five days and shipping costs $8."
    marked = "Refunds take five days [1] and shipping costs $8 [2]."
    assert take_markers(marked, passages) == (text, {text: [0, 1]})
