import asyncio
import csv
import json
import re
import runpy
from dataclasses import dataclass
from datetime import date
from enum import Enum
from functools import partial

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.documents import Document
from langchain_core.language_models import SimpleChatModel
from langchain_core.messages import AIMessage, ToolMessage
from pydantic import BaseModel, Field, field_validator, model_validator

from selfrag_graph import (
    Corpus,
    GroundingMiddleware,
    InputError,
    ModelError,
    Verdict,
    acheck,
    aextract,
    check,
    extract,
)
from selfrag_graph.backends.chat import ChatBackend
from selfrag_graph.cli import main
from selfrag_graph.testing import FakeBackend
from tests.fakes import WordEmbeddings
from tests.integrations.test_middleware import ASKED, Model, calling, policy

TEXT = """\
# Order

Acme Inc. placed this order on the fourth of May, 2020. It is paid in euros.

<!-- The discount is 90. -->

## Items

A bolt costs 2. A washer costs 7. The code is =1+1."""
WORDS = {"2020-05-04": "fourth of May, 2020", "EUR": "paid in euros"}


class Currency(Enum):
    EUR = "EUR"
    USD = "USD"


class Item(BaseModel):
    name: str
    price: float = Field(gt=0)


class Order(BaseModel):
    buyer: str = Field(alias="Buyer", description="who placed the order")
    placed: date
    currency: Currency
    items: list[Item]
    discount: int = 0

    @field_validator("buyer")
    @classmethod
    def _tidy(cls, buyer):
        return buyer.strip()

    @model_validator(mode="after")
    def _recent(self):
        assert self.placed.year > 2000
        return self


BOLT, WASHER = {"name": "bolt", "price": 2}, {"name": "washer", "price": 7}
DRAFT = {"buyer": " Acme Inc", "placed": "2020-05-04", "currency": "EUR", "items": [BOLT, WASHER]}


class Reader(SimpleChatModel):
    """Gives its draft, and passes a statement whose value the passages have."""

    draft: dict | str = DRAFT
    context: int = 10**6
    prompts: list = []  # noqa: RUF012

    @property
    def _llm_type(self):
        return "reader"

    def _call(self, messages, *arguments, **options):
        prompt = messages[-1].text
        if len(prompt) > self.context:
            raise ValueError("This model's maximum context length is exceeded")
        self.prompts.append(prompt)
        if "<sentence" not in prompt:
            return self.draft if isinstance(self.draft, str) else json.dumps(self.draft)
        lines = []
        for number, value in re.findall(r'<sentence number="(\d+)">\n.*(?::| is) (.*)', prompt):
            words = WORDS.get(value, value.removesuffix(".0"))
            found = words in prompt.partition("<question>")[0]
            lines.append(f'{number}: yes 95 "{words}"' if found else f"{number}: no 5")
        return "\n".join([*lines, "USEFUL: 90"])


def reasons(found):
    return {path: field.reason for path, field in found.fields.items() if field.reason}


def test_two_calls_fill_every_field_with_exact_quotes():
    model = Reader()
    found = extract(Order, TEXT, model)
    assert len(model.prompts) == 2
    assert "who placed the order" in model.prompts[1]
    assert type(found.value) is Order
    assert dict(found.value) == {
        "buyer": "Acme Inc",
        "placed": date(2020, 5, 4),
        "currency": Currency.EUR,
        "items": [Item(**BOLT), Item(**WASHER)],
        "discount": None,
    }
    assert (reasons(found), found.searched) == ({"discount": "not_found"}, False)
    [cited] = found.fields["items.1.price"].citations
    assert cited.quote == TEXT[cited.start : cited.end] == "A washer costs 7."
    assert found == asyncio.run(aextract(Order, [Document(TEXT)], Reader()))


def test_a_wrong_value_is_withheld_though_it_is_required_and_the_rest_stay():
    items = [{"name": "nail", "price": 55}, BOLT | {"price": 33}, WASHER]
    draft = DRAFT | {"placed": "2021-05-04", "items": items, "discount": 90}
    found = extract(Order, TEXT, Reader(draft=draft))
    assert (found.value.placed, found.value.buyer) == (None, "Acme Inc")
    assert [(item.name, item.price) for item in found.value.items] == [
        ("bolt", None),
        ("washer", 7),
    ]
    withheld = ["placed", "items.0.price", "items.2.name", "items.2.price", "discount"]
    assert reasons(found) == dict.fromkeys(withheld, "unsupported")
    assert found.fields["items.1.name"].value == "washer"
    assert "2021" not in found.model_dump_json()


def test_a_value_that_breaks_the_schema_is_empty():
    draft = DRAFT | {"currency": "euros", "items": [BOLT | {"price": -2}], "buyer": ""}
    found = extract(Order, TEXT, Reader(draft=f"Here:\n```json\n{json.dumps(draft)}\n```"))
    assert reasons(found) == {
        "buyer": "not_found",
        "currency": "invalid",
        "items.0.price": "invalid",
        "discount": "not_found",
    }


@pytest.mark.parametrize("reply", ["I can't.", '{"buyer": "Acme', '{"Order": {"buyer": "A"}}'])
def test_a_draft_that_cannot_be_read_is_an_error(reply):
    with pytest.raises(ModelError, match="not the JSON asked for"):
        extract(Order, TEXT, Reader(draft=reply))


def test_no_documents_cost_no_call():
    model = Reader()
    found = extract(Order, [], model)
    assert (set(reasons(found).values()), found.value.items, model.prompts) == (
        {"not_found"},
        [],
        [],
    )


def test_a_retriever_is_searched_for_each_field():
    queries = []
    found = extract(Order, lambda query, filter: queries.append(query) or [TEXT], Reader())
    assert {"buyer: who placed the order", "price"} <= set(queries)
    assert (found.value.buyer, found.searched) == ("Acme Inc", True)


def test_a_document_beyond_the_context_is_searched(monkeypatch):
    by_words = partial(Corpus, embedder=WordEmbeddings())
    monkeypatch.setattr("selfrag_graph.graphs.extraction.Corpus", by_words)
    text = "".join(f"# Rule {n}\n\n{'Keep calm. ' * 40}\n\n" for n in range(40)) + TEXT
    found = extract(Order, text, Reader(context=5000))
    assert (found.value.placed, found.searched) == (date(2020, 5, 4), True)
    [cited] = found.fields["placed"].citations
    assert cited.quote == text[cited.start : cited.end]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((Order, TEXT, FakeBackend()), "needs a chat model"),
        (({"type": "object"}, TEXT, Reader()), "pydantic model's class"),
        ((Order, __file__, Reader()), "give Path"),
        ((Order, 5, Reader()), "paths and LangChain documents"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        extract(*arguments)


@pytest.fixture
def command(tmp_path, monkeypatch):
    (folder := tmp_path / "orders").mkdir()
    (folder / "a.md").write_text(TEXT)
    (folder / "b.md").write_text("Nothing here.")
    (folder / "keys.py").write_text("KEY = 1")
    backend = ChatBackend(Reader(draft=DRAFT | {"buyer": "=1+1"}))
    monkeypatch.setattr("selfrag_graph.cli.extract.backend_from", lambda *_, **__: backend)
    options = ["--schema", f"{__name__}:Order", "--model", "openai:m"]
    return ["extract", str(folder), *options, "--out", str(tmp_path / "out.csv")]


def rows_in(folder):
    with (folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_command_writes_a_row_for_each_document_and_no_formula(command, tmp_path):
    assert main(command) == 0
    a, b = rows_in(tmp_path)
    assert (a["document"], a["buyer"], a["buyer.quote"]) == ("a.md", "'=1+1", "The code is =1+1.")
    assert json.loads(a["items"]) == [BOLT, WASHER]
    assert (b["placed"], b["placed.reason"]) == ("", "unsupported")
    assert main([*command, "--out", str(tmp_path / "orders/a.csv")]) == 2


def test_the_command_overwrites_no_file(command, tmp_path, capsys):
    (tmp_path / "out.csv").write_text("Corrected.")
    assert (main(command), "exists" in capsys.readouterr().err) == (2, True)
    assert (tmp_path / "out.csv").read_text() == "Corrected."


def test_files_with_the_same_text_each_get_a_row(command, tmp_path):
    (tmp_path / "orders/c.md").write_text(TEXT)
    assert main(command) == 0
    assert [row["document"] for row in rows_in(tmp_path)] == ["a.md", "b.md", "c.md"]


def test_the_command_goes_on_past_a_broken_file_and_a_failed_call(
    command, tmp_path, capsys, monkeypatch
):
    replies = iter(["Sorry.", "{}"])
    monkeypatch.setattr(Reader, "_call", lambda *_, **__: next(replies))
    (tmp_path / "orders/c.docx").write_text("no zip")
    assert main([*command, "--jobs", "1"]) == 1
    a, b = rows_in(tmp_path)
    assert ("Sorry." in a["error"], b["error"], b["buyer.reason"]) == (True, "", "not_found")
    assert "c.docx" in capsys.readouterr().err


def has_the_value(request):
    return any(re.split(": | is ", request.draft)[-1] in each.text for each in request.passages)


def test_check_takes_a_dict_field_by_field():
    answer = {
        "buyer": "Acme",
        "none": None,
        "note": "A bolt costs 2.\n\nIt is free.",
        "items": [{"name": "washer", "price": 7}],
    }
    fields = check(answer, [TEXT], judge=has_the_value)
    assert [(field.path, field.support) for field in fields] == [
        ("buyer", "full"),
        ("note", "none"),
        ("items.0.name", "full"),
        ("items.0.price", "full"),
    ]
    assert (fields[3].text, fields[1].citations) == ("items (washer) price: 7", [])
    assert fields[3].citations[0].quote == "A washer costs 7."


def test_check_takes_a_model_in_one_call():
    model = Reader()
    fields = asyncio.run(acheck(Item(name="bolt", price=33), [TEXT], judge=model))
    assert ([field.support for field in fields], len(model.prompts)) == (["full", "none"], 1)


def test_a_bare_value_always_claims_something():
    fields = check({"paid": True, "end": "Bye!"}, [TEXT], judge=lambda _: Verdict(no_claim=True))
    assert [field.support for field in fields] == ["none", "full"]


class Refunds(BaseModel):
    days: int
    window: int


@dataclass
class PlainRefunds:
    days: int
    window: int


def run_agent(strategy, schema, mode, *days):
    answers = [{"days": each, "window": 30} for each in days]
    replies = [
        calling("2", name=schema.__name__, **each)
        if strategy is ToolStrategy
        else AIMessage(json.dumps(each))
        for each in answers
    ]
    agent = create_agent(
        Model(messages=iter([calling("1"), *replies])),
        [policy],
        response_format=strategy(schema),
        middleware=[GroundingMiddleware(has_the_value, mode)],
    )
    result = agent.invoke(ASKED)
    reply = [message for message in result["messages"] if message.type == "ai"][-1]
    return result, reply.response_metadata["selfrag"]


@pytest.mark.parametrize("strategy", [ToolStrategy, ProviderStrategy])
@pytest.mark.parametrize("schema", [Refunds, PlainRefunds])
@pytest.mark.parametrize(
    ("mode", "days", "status", "kept"),
    [
        ("redraft", [98765, 5], "supported", {"days": 5, "window": 30}),
        ("redraft", [98765, 98765], "abstained", None),
        ("remove", [98765], "supported", {"days": None, "window": 30}),
    ],
)
def test_an_agents_structured_response_is_checked(strategy, schema, mode, days, status, kept):
    result, about = run_agent(strategy, schema, mode, *days)
    value = result["structured_response"]
    assert (about["status"], value and vars(value)) == (status, kept)
    assert [field["path"] for field in about["sentences"]] == [*(kept or [])]
    assert "98765" not in repr(result)


def test_a_flagged_response_stays_and_names_its_unbacked_field():
    result, about = run_agent(ToolStrategy, Refunds, "flag", 9)
    assert (about["status"], result["structured_response"].days) == ("partial", 9)
    assert [field["support"] for field in about["sentences"]] == ["none", "full"]


@pytest.mark.parametrize("strategy", [ToolStrategy, lambda schema: schema])
def test_a_response_that_broke_its_schema_is_no_evidence_for_the_next(strategy):
    broken = calling("2", name="Refunds", days=98765)
    again = calling("3", name="Refunds", days=98765, window=30)
    agent = create_agent(
        Model(messages=iter([calling("1"), broken, again])),
        [policy],
        response_format=strategy(Refunds),
        middleware=[GroundingMiddleware(has_the_value, "abstain")],
    )
    assert agent.invoke(ASKED)["structured_response"] is None


def run_without_tools(*others):
    agent = create_agent(
        Model(messages=iter([calling("2", name="Refunds", days=98765, window=30)])),
        response_format=ToolStrategy(Refunds),
        middleware=[GroundingMiddleware(has_the_value, "abstain"), *others],
    )
    given = [*ASKED["messages"], calling("1"), ToolMessage("30 days", tool_call_id="1")]
    return agent.invoke({"messages": given})


def test_an_agent_without_tools_is_not_called_again_once_its_response_is_withheld():
    with pytest.raises(InputError, match="withheld"):
        run_without_tools(ModelCallLimitMiddleware(run_limit=9))
    result = run_without_tools()
    assert result["structured_response"] is None
    assert result["messages"][-1].response_metadata["selfrag"]["status"] == "abstained"


def test_the_example_cites_a_value(provider, pytestconfig, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setattr("sys.argv", ["extract.py", "m"])
    provider.script["custom"] = '{"refund_days": 5}'
    provider.script["joint_check"] = '1: yes 98 "Refunds take 5"\nUSEFUL: 90'
    runpy.run_path(str(pytestconfig.rootpath / "examples/extract.py"))
    days, founder = capsys.readouterr().out.splitlines()
    assert days.startswith("refund_days 5 ['Refunds take 5 business days")
    assert founder == "founder None not_found"
