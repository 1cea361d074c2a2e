"""Measure `extract` on contracts, beside plain `with_structured_output`, from recorded replies."""

import argparse
import json
import re
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, Field

from benchmarks.grading import read_rows
from benchmarks.replay import Replay, Unrecorded, conclude
from selfrag_graph import Corpus, extract


class Contract(BaseModel):
    """A non-disclosure agreement."""

    parties: list[str] = Field(description="the name of each company or person that is a party")
    effective_date: date | None = Field(description="the date on which it takes effect")
    jurisdiction: str | None = Field(description="the state or country whose law governs it")
    term: str | None = Field(description='how long it lasts, as a number and a unit: "6 months"')


FIELDS = list(Contract.model_fields)


def object_in(reply):
    return json.JSONDecoder().raw_decode(reply[reply.index("{") :])[0]


class Wrapper(BaseChatModel):
    inner: Replay

    @property
    def _llm_type(self):
        return "replay"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=self.answer(messages, **options))])


class CallingTools(Wrapper):
    """Recorded replies are text, so the tool is shown in a message, and the reply is its call."""

    def bind_tools(self, tools, **options):
        return self.bind(tool=convert_to_openai_tool(tools[0])["function"])

    def answer(self, messages, tool):
        system = f"Call this tool. Reply with its arguments alone, as JSON.\n{json.dumps(tool)}"
        arguments = object_in(self.inner.invoke([SystemMessage(system), *messages]).text)
        return AIMessage("", tool_calls=[{"name": tool["name"], "args": arguments, "id": "1"}])


class Planting(Wrapper):
    """Makes one value of the first reply, which is the draft, wrong."""

    turn: int
    planted: tuple | None = None

    def answer(self, messages, **options):
        reply = self.inner.invoke(messages)
        if self.planted:
            return reply
        draft = object_in(reply.text)
        filled = [name for name in FIELDS if draft.get(name)] or FIELDS
        name = filled[self.turn % len(filled)]
        draft[name] = wrong(name, draft.get(name))
        self.planted = (name, draft[name][0] if name == "parties" else draft[name])
        return AIMessage(json.dumps(draft))


def wrong(name, value):
    """A near miss: a sister company, a week later, a usual state, or one unit longer."""
    if name == "parties":
        first, *rest = value or ["Acme"]
        return [f"{first.split()[0].strip(',')} Capital Partners LLC", *rest]
    if name == "effective_date":
        return str(date.fromisoformat(value or "2010-01-01") + timedelta(days=7))
    if name == "jurisdiction":
        return "New York" if "Delaware" in (value or "") else "Delaware"
    longer = re.sub(r"\d+", lambda number: str(int(number[0]) + 1), value or "", count=1)
    return longer if value and longer != value else "9 years"


def measured(row, name, data, model):
    """`row` has its `file`, and its `number` in the set. No system sees its gold values."""
    path = data / "contracts/docs" / Path(row["file"]).name
    text, case = Corpus.read(path)[0].page_content, row | {"result": None}
    model.sent.clear()
    with suppress(Unrecorded):
        if name == "structured":
            value = CallingTools(inner=model).with_structured_output(Contract).invoke(text)
            return case | {"result": value.model_dump(mode="json"), "calls": len(model.sent)}
        found = extract(Contract, path, model)
        quoted = [
            bool(field.citations)
            and all(c.quote == text[c.start : c.end] != "" for c in field.citations)
            for field in found.fields.values()
            if not field.reason
        ]
        own = {"quoted": quoted, "calls": len(model.sent)}
        own["withheld"] = [at for at, f in found.fields.items() if f.reason == "unsupported"]
        planting = Planting(inner=model, turn=row["number"])
        after = extract(Contract, path, planting).value.model_dump(mode="json")
        own |= {"planted": planting.planted, "after": after}
        return case | own | {"result": found.value.model_dump(mode="json")}
    return case


def values(contract):
    """Its (field, value) pairs, without case or punctuation, and with terms in months."""
    pairs = set()
    for name in FIELDS:
        given = contract.get(name)
        for value in filter(None, given if isinstance(given, list) else [given]):
            plain = re.sub(r"^(the )?(state|commonwealth) of ", "", value.casefold())
            if name == "term" and (term := re.fullmatch(r"(\d+)[ _](year|month)s?", plain)):
                plain = f"{int(term[1]) * (12 if term[2] == 'year' else 1)} months"
            pairs.add((name, re.sub(r"[\W_]", "", plain)))
    return pairs


def f1(cases, names):
    gold, given = (
        {(case["file"], *pair) for case in cases for pair in values(of(case)) if pair[0] in names}
        for of in (lambda case: case, lambda case: case["result"])
    )
    right = len(gold & given)
    score = 2 * right / (len(gold) + len(given))
    return f"F1 {score:.1%} ({right} right of {len(given)} given, {len(gold)} gold)"


def report(name, cases):
    print(f"{name}: {f1(cases, FIELDS)}, {sum(case['calls'] for case in cases)} calls")
    for field in FIELDS:
        print(f"  {field}: {f1(cases, [field])}")
    empty = [bool(case["result"][field]) for case in cases for field in FIELDS if not case[field]]
    print(f"  filled, of the fields that should be empty: {sum(empty)} of {len(empty)}")
    if name == "extract":
        report_checks(cases)
    for case in cases:
        for field in sorted({field for field, _ in values(case) ^ values(case["result"])}):
            print(f"  miss: {case['file']} {field}: {case['result'][field]}, gold {case[field]}")


def report_checks(cases):
    quoted = [each for case in cases for each in case["quoted"]]
    print(f"  values with exact quotes: {sum(quoted)} of {len(quoted)}")
    print(f"  drafted values withheld: {sum(len(case['withheld']) for case in cases)}")
    withheld, stayed = [], []
    for case in cases:
        (field, value), after = case["planted"], values(case["after"])
        withheld.append(not values({field: value}) & after)
        stayed += [pair in after for pair in values(case["result"]) if pair[0] != field]
    print(f"  planted values withheld: {sum(withheld)} of {len(withheld)}")
    print(f"  other fields' values that stayed: {sum(stayed)} of {len(stayed)}")


def contracts(data):
    return [row | {"number": n} for n, row in enumerate(read_rows(data / "contracts/test.jsonl"))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    replies = Path(__file__).with_name("extraction_replies.jsonl")
    parser.add_argument("--replies", type=Path, default=replies)
    parser.add_argument("--work", type=Path, required=True, help="for the results")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    model = Replay.load(args.replies)
    cases = {
        name: [measured(row, name, args.data, model) for row in contracts(args.data)]
        for name in ("extract", "structured")
    }
    conclude(cases, model, args.work, report)


if __name__ == "__main__":
    main()
