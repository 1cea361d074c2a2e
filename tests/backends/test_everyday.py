"""Everyday questions over everyday documents, with the local default's real models."""

import base64
import subprocess
import sys
from pathlib import Path

import pytest

from selfrag_graph import Answer, Corpus, build_graph
from selfrag_graph.backends.local import critic

pytestmark = pytest.mark.models

PICTURE = base64.b64encode(bytes(range(256)) * 40).decode()
FILES = {
    "benefits.md": """# Benefits

## Insurance

Medical cover is provided through Northwind. Eye care is provided through Acme. Dental cover is
provided through Brightside.

## Bereavement

When a relative dies, you may take up to five days of paid leave. Tell your manager when you can.

## Equipment

Every new employee gets a laptop. We replace it after three years.
""",
    "client.md": """# The client

## Retries

The client tries a failed request three times. To disable this, pass `retries=0`:

```python
client = Client(retries=0)
```

## Tokens

There are three kinds of token. They are access tokens, refresh tokens and service tokens.

## Logging

There are three log levels.

- `quiet` shows errors only
- `normal` adds warnings
- `loud` shows every request

## Releases

Version 2.3.1 fixed a memory leak in the connection pool.
""",
    "travel.md": """# Travel policy

This page is for everyone who travels for work.

## Flights

Book economy class for flights under six hours. Use the company's travel agent.

## Hotels

A hotel may cost up to $180 a night. Breakfast should be included.

## Meals

You may spend $60 a day on meals. Alcohol is not reimbursed.
""",
    "faq.txt": """Q: Can I change my delivery address?
A: Yes, until the parcel leaves our warehouse.
Q: Can I change my billing address?
A: Only by calling the accounts team.
Q: Do you deliver on Sundays?
A: No, only from Monday to Saturday.
""",
    "help.md": """# Help

**Can I pause my subscription?**

Yes, for up to two months a year.

**Can I transfer my subscription?**

No. It belongs to the person who bought it.
""",
    "parts.md": """# Parts

The XK-200A is a steel hinge that holds 40 kg. The XK-200B is a brass hinge that holds 25 kg.
""",
    "rfc-0042.md": "# Proposal\n\nThe deadline for comments is 3 March.\n",
    "rfc-0043.md": "# Proposal\n\nThe deadline for comments is 9 June.\n",
    "quotas.md": f"""# Quotas<a name="quotas-anchor"></a>

![diagram](data:image/png;base64,{PICTURE})

An account can have **50** buckets in each [region](https://example.com/regions.html)\\. \
Ask support for a higher limit\\.
""",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def ask(folder):
    corpus = Corpus()
    corpus.add(folder)
    graph = build_graph(corpus.as_retriever())
    return lambda question: Answer.model_validate(graph.invoke({"question": question}))


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("Who is our vision provider?", "Acme"),
        ("My aunt died, how long can I take off?", "five days"),
        ("turn off retries", "```python\nclient = Client(retries=0)\n```"),
        ("when do laptops get replced", "three years"),
    ],
)
def test_a_question_in_other_words_is_answered(ask, question, words):
    assert words in ask(question).answer


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("What kinds of token are there?", "access tokens, refresh tokens and service tokens"),
        ("What log levels are there?", "- `normal` adds warnings\n- `loud` shows every request"),
    ],
)
def test_an_answer_includes_what_its_sentence_introduces(ask, question, words):
    assert words in ask(question).answer


@pytest.mark.parametrize(
    "question", ["Summarise the travel policy.", "can you give me an overview of travel policy"]
)
def test_a_summary_cites_the_main_points_of_several_sections(ask, question):
    answer = ask(question)
    assert all(point in answer.answer for point in ("economy", "$180", "$60")), answer.answer
    assert {citation.id for citation in answer.citations} == {"travel.md"}
    assert all(sentence.citations for sentence in answer.sentences)


@pytest.mark.parametrize(
    ("question", "words", "other"),
    [
        ("Can I change my delivery address?", "until the parcel leaves", "accounts"),
        ("Can I change my billing address?", "calling the accounts team", "parcel"),
        ("Can I pause my subscription?", "two months", "belongs"),
        ("Can I transfer my subscription?", "No.", "two months"),
    ],
)
def test_an_faq_gives_that_questions_own_answer(ask, question, words, other):
    answer = ask(question).answer
    assert (words in answer, other in answer) == (True, False), answer


@pytest.mark.parametrize(
    "question",
    [
        "How much does the XK-200C hold?",
        "What did version 3.2.1 fix?",
        "XK-300A",
        "Summarise the XK-200C",
    ],
)
def test_another_part_or_version_is_declined(ask, question):
    assert ask(question).status == "abstained"


@pytest.mark.parametrize(
    ("question", "words"), [("XK-200B", "brass"), ("What did version 2.3.1 fix?", "memory leak")]
)
def test_a_part_or_version_that_is_there_is_answered(ask, question, words):
    assert words in ask(question).answer


@pytest.mark.parametrize(("file", "date"), [("rfc-0042.md", "3 March"), ("rfc-0043.md", "9 June")])
def test_a_files_name_tells_two_of_one_title_apart(ask, file, date):
    answer = ask(f"What is the deadline in {file}?")
    assert answer.answer == f"The deadline for comments is {date}."
    assert [citation.id for citation in answer.citations] == [file]


def test_markup_reaches_no_model_and_no_answer_and_quotes_stay_exact(ask, monkeypatch):
    read, tokens = [], critic.tokens
    monkeypatch.setattr(critic, "tokens", lambda text: read.append(text) or tokens(text))
    answer = ask("How many buckets can an account have?")
    assert answer.answer.startswith("An account can have 50 buckets in each region.")
    assert any("buckets" in text for text in read)
    markup = ("\\", "anchor", "example.com", PICTURE[:20], "**")
    assert [mark for mark in markup if mark in " ".join([*read, answer.answer])] == []
    for cited in answer.citations:
        assert Path(cited.source).read_text()[cited.start : cited.end] == cited.quote
    assert "(https://example.com/regions.html)\\." in answer.citations[0].quote


def test_an_abstention_names_the_closest_sections(ask):
    answer = ask("How many stars must a hotel have?")
    assert answer.status == "abstained"
    assert "travel.md > Travel policy > Hotels" in [passage.label for passage in answer.closest]


def test_answering_checking_and_choosing_need_no_torch_and_a_poem_names_the_extra(folder):
    program = f"""
import sys
sys.modules["torch"] = sys.modules["transformers"] = None  # as if they weren't installed
from selfrag_graph import Corpus, build_graph, check
corpus = Corpus()
corpus.add({str(folder)!r})
graph = build_graph(corpus.as_retriever())
for question in "Thanks a lot!", "How much may a hotel cost?":
    print(graph.invoke({{"question": question}})["status"])
print(graph.invoke({{"question": "Is alcohol reimbursed?", "choices": ["yes", "no"]}})["answer"])
print(check("Meals are capped at $60.", ["You may spend up to $60 on meals."])[0].support)
print(graph.invoke({{"question": "Write a poem about the sea"}})["answer"].split()[-1])
"""
    run = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, check=True, text=True
    )
    assert run.stdout.split() == ["direct", "supported", "no", "full", "'selfrag-graph[local]'"]
