from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from selfrag_graph import InputError
from selfrag_graph.backends.local.rules.arithmetic import derive
from selfrag_graph.backends.local.rules.misprints import misprint
from selfrag_graph.backends.local.rules.parts import parts_of
from selfrag_graph.evaluation.questions import read_questions
from selfrag_graph.nodes._plumbing.closed_sets import choice_in
from selfrag_graph.roles.labels import LABELS, read_label
from selfrag_graph.text.markers import take_markers
from selfrag_graph.text.quotes import find_quote

PIECES = [*"[]{}\"',;|?.$%\n 019", "it", "what about ", " and how ", "yes", "question", "answers"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=30).map("".join)


@given(texts, texts)
def test_what_models_and_users_write_never_crashes_a_parser(text, other):
    assert all(read_label(judge, text) in (None, *labels) for judge, labels in LABELS.items())
    assert all(at < 2 for cited in take_markers(text, [text, "Other."])[1].values() for at in cited)
    assert choice_in(text, ["yes", "no"]) in (None, "yes", "no")
    assert all(part.endswith("?") for part in parts_of(text))
    assert all(each.figure.text for each in derive(text, other, ""))
    assert misprint(text, f"{other} {text}") is None
    start, end = find_quote(text, other)
    assert 0 <= start <= end <= len(other)


@given(texts, st.sampled_from(["q.csv", "q.json", "q.jsonl"]), st.booleans())
def test_a_question_file_is_read_or_refused(tmp_path_factory, text, name, headed):
    path = tmp_path_factory.getbasetemp() / name
    path.write_text("question,answers\n" * headed + text, encoding="utf-8")
    with suppress(InputError):
        assert all(row.question.strip() for row in read_questions(path))
