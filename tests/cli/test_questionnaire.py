"""`ask --batch` on spreadsheets, with a chat model on a scripted server."""

import csv
import re
import shutil
import subprocess
import sys

import pytest
from openpyxl import Workbook, load_workbook

from selfrag_graph.cli.spreadsheets import inert
from tests.provider import Says

COLUMNS = ["Answer", "Status", "Confidence", "Source", "Quote", "Reason"]
FACT = "Refunds take 5 days."
ASKED = "Café refunds, how long?"


def draft(body):
    asked = body["messages"][-1]["content"]
    if "moon" in asked:
        return "NO_ANSWER\nRELEVANT: none"
    return "Yes\n" * ("<choice>" in asked) + "Refunds take 5 days [passage 1].\nRELEVANT: 1"


@pytest.fixture
def options(selfrag, provider, tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "refunds.md").write_text(FACT)
    store, served = ["--store", tmp_path / "store"], ["--base-url", provider.url]
    selfrag("index", docs, *store, "--embedder", "openai:e", *served)
    checked = '1: yes 98 "take 5 days"\n2: yes 98 "take 5 days"\nUSEFUL: 90'
    provider.script |= {"joint_draft": draft, "joint_check": checked, "writer": "NO_ANSWER"}
    return [*store, "--model", "openai:m", *served]


@pytest.fixture
def fill(selfrag, options, tmp_path):
    def fill(name, content=None, *more):
        if isinstance(content, Workbook):
            content.save(tmp_path / name)
        elif content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return selfrag("ask", "--batch", tmp_path / name, *options, *more)

    return fill


def rows_of(path, separator=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [*csv.reader(file, delimiter=separator)]


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.mark.parametrize(
    ("separator", "encoding", "end"),
    [
        (",", "utf-8", "\n"),
        (";", "cp1252", "\r\n"),
        ("\t", "utf-16", "\r\n"),
        (",", "utf-8-sig", "\r"),
    ],
)
def test_the_same_rows_come_back_with_their_answers(fill, tmp_path, separator, encoding, end):
    rows = [["Questions"], [], ["No.", " QUESTION"], ["1", f'"{ASKED}"'], [], ["2", "The moon?"]]
    text = end.join(map(separator.join, rows))
    status, out, _ = fill("q.csv", text.encode(encoding))
    assert (status, out.endswith("q-answered-1.csv: 1 of 2 questions answered.\n")) == (0, True)
    title, _, header, answered, empty, declined = rows_of(tmp_path / "q-answered-1.csv", separator)
    assert (title, header[2:], empty) == (["Questions"], COLUMNS, [])
    assert "refunds.md" in answered.pop(5)
    assert answered == ["1", ASKED, FACT, "supported", "0.88", FACT, ""]
    assert declined == ["2", "The moon?", "", "abstained", "", "", "", "no_relevant_passage"]


def test_a_single_column_keeps_its_commas(fill, tmp_path):
    fill("q.csv", f"Requirement\n{ASKED}\n", "--column", "requirement")
    assert rows_of(tmp_path / "q-answered-1.csv")[1][:2] == [ASKED, FACT]


def test_a_choice_comes_with_its_reason_in_two_calls(fill, provider, tmp_path):
    fill("q.csv", "question,choices\nFast?,\nQuick?,Yes | Never\n", "--choice=Yes", "--choice=No")
    rows = rows_of(tmp_path / "q-answered-1.csv")[1:]
    assert [(row[2], row[-1]) for row in rows] == [("Yes", FACT)] * 2
    sent = [body["messages"][-1]["content"] for body in provider.asked("joint_draft")]
    assert sorted(re.findall(r"<choice>\n(N.*)", "".join(sent))) == ["Never", "No"]
    assert len(provider.requests) == 4


def test_a_cell_that_starts_like_a_formula_stays_text(fill, provider, tmp_path):
    provider.script["joint_draft"] = "=SUM(A1) is due [passage 1].\nRELEVANT: 1"
    fill("q.csv", "id,question\n-1,=Why?\n")
    assert rows_of(tmp_path / "q-answered-1.csv")[1][:3] == ["-1", "'=Why?", "'=SUM(A1) is due."]
    fill("q.xlsx", workbook(["id", "question"], ["=1+1", "Why?"]))
    own, _, answer, *_ = load_workbook(tmp_path / "q-answered-1.xlsx").active[2]
    assert (own.data_type, answer.data_type, answer.value) == ("f", "s", "=SUM(A1) is due.")


def test_only_a_number_or_a_dash_may_open_with_a_sign():
    plain, run = ["-1", "+2.5", "-1,200.50", "-3%", "-", -4], ["+1-555-0100", "-2+3", " @A1", "="]
    assert [*map(inert, plain + run)] == plain + [f"'{cell}" for cell in run]


def test_a_copy_that_appears_during_the_run_is_kept(fill, provider, tmp_path):
    theirs = tmp_path / "q-answered-1.csv"
    provider.script["joint_draft"] = lambda body: theirs.write_text("Theirs.") and draft(body)
    fill("q.csv", "question\nOne?\n")
    assert (theirs.read_text(), len(rows_of(tmp_path / "q-answered-2.csv"))) == ("Theirs.", 2)


def test_a_count_of_questions_above_the_header_is_not_the_header(fill, tmp_path):
    fill("q.csv", "Questions,1,\n\nID,Question,Notes\nA1,One?,\n")
    rows = rows_of(tmp_path / "q-answered-1.csv")
    assert [row[3:4] for row in rows] == [[], [], ["Answer"], [FACT]]


def test_each_sheet_with_questions_is_filled_beyond_its_own_cells(fill, tmp_path):
    book = workbook(["Question", "Answer"], [ASKED, "Ours"], ["Part 2"], [ASKED])
    book.active.merge_cells("A3:C3")
    book.active.column_dimensions.group("C", "Z", hidden=True)
    book.create_sheet("Cover").append(["Return by Friday"])
    _, _, err = fill("q.xlsx", book)
    sheet = load_workbook(tmp_path / "q-answered-1.xlsx").active
    assert [sheet[cell].value for cell in ("B2", "D1", "D2", "D4")] == [
        "Ours",
        "Answer",
        FACT,
        FACT,
    ]
    columns = sheet.column_dimensions
    assert (columns["C"].max, columns["D"].hidden, "Cover" in err) == (3, False, True)


def test_questions_without_a_heading_are_found_by_their_sheet_and_cell(fill, provider, tmp_path):
    book = workbook(["Vendor", "Acme"], ["Part 1"], ["A-1", ASKED], ["Part 2"])
    book.create_sheet("Scores").append(["ID", "Question"])
    book["Scores"]["B3"] = "Did they pass?"
    book.active["D9"], book.active["D10"] = "Who?", "When?"
    for more in ([], ["--column", "B"]):
        assert "Give --sheet" in fill("q.xlsx", book, *more)[2]
    book.active.delete_rows(9, 2)
    fill("q.xlsx", book, "--sheet", "Sheet", "--column", "B2")
    sheet = load_workbook(tmp_path / "q-answered-1.xlsx").active
    assert [cell.value for cell in sheet["C"]] == [None, "Answer", FACT, None]
    assert len(provider.asked("joint_draft")) == 1
    fill("q.csv", "Vendor;Acme\nPart 1;\nA-1;Why, then?\n", "--column", "B2")
    assert rows_of(tmp_path / "q-answered-1.csv", ";")[2][:3] == ["A-1", "Why, then?", FACT]


def test_answers_go_into_the_empty_cells_of_the_forms_own_column(fill, tmp_path):
    book = workbook(["Question", "Reply"], ["One?"], ["Two?", "Ours"], ["Part 2"])
    book.active.merge_cells("A4:B4")
    fill("q.xlsx", book, "--into", "reply")
    own = [cell.value for cell in load_workbook(tmp_path / "q-answered-1.xlsx").active["B"]]
    assert own == ["Reply", FACT, "Ours", None]
    fill("q.csv", "Question,Reply\nOne?\nTwo?,Ours\n", "--into", "B")
    assert [row[1] for row in rows_of(tmp_path / "q-answered-1.csv")] == own[:3]


def test_a_failed_row_is_an_error_and_is_all_that_the_next_run_pays_for(fill, provider, tmp_path):
    provider.script["joint_draft"] = [draft, Says("no", status=401), draft]
    status, _, err = fill("q.csv", "question\nOne?\nTwo?\n", "--jobs", 1)
    assert (status, "1 of 2 rows failed" in err) == (1, True)
    assert fill("q.csv")[0] == 0
    first, second = (rows_of(tmp_path / f"q-answered{n}.csv") for n in ("-1", "-2"))
    assert (first[2][2], second[2][2]) == ("error", "supported")
    assert (len(provider.asked("joint_draft")), [*tmp_path.glob(".*")]) == (3, [])


@pytest.mark.parametrize("change", ["documents", "instructions"])
def test_saved_answers_lapse_with_what_they_rest_on(fill, selfrag, provider, tmp_path, change):
    provider.script["joint_draft"] = [draft, Says("no", status=401), draft]
    fill("q.csv", "question\nOne?\nTwo?\n", "--jobs", 1)
    if change == "documents":
        (tmp_path / "docs/refunds.md").write_text(f"{FACT} Or 6.")
        selfrag(
            "index", tmp_path / "docs", "--store", tmp_path / "store", "--base-url", provider.url
        )
    fill("q.csv", None, *["--instructions", "Be brief."] * (change == "instructions"))
    assert len(provider.asked("joint_draft")) == 4


@pytest.mark.parametrize(
    ("name", "content", "more", "message"),
    [
        ("q.csv", "id,text\n1,Why?", [], "name one with --column"),
        ("q.csv", f"id,question\n1,{ASKED}", [], "row 2 has more cells"),
        ("q.csv", 'id,question\n1,"Why?\n2,How?', [], "stray quote"),
        ("q.csv", "question,Question\nWhy?,How?", [], "two columns"),
        ("q.xlsx", "question", [], "can't be read as a workbook"),
        ("q.xlsx", workbook(["question"], ["=B1"], ["Why?"]), [], "formula without a result"),
        ("q.csv", "question,choices\nWhy?,Yes/No", [], "as Yes | No"),
        (
            "q.csv",
            "id,\n1,Why?",
            ["--column", "B", "--into", "Reply"],
            'no column is called "Reply"',
        ),
        ("q.xlsx", workbook(["question"], ["Why?"]), ["--sheet", "Ours"], "no sheet 'Ours'"),
        ("q.ods", "", [], "save it as .xlsx"),
        ("q.jsonl", "{}", ["--choice", "Yes"], "with a spreadsheet"),
    ],
)
def test_what_cannot_be_filled_is_refused_with_its_cause(fill, name, content, more, message):
    status, _, err = fill(name, content, *more)
    assert (status, message in err) == (2, True), err


def test_the_example_is_filled(fill, pytestconfig):
    example = (pytestconfig.rootpath / "examples/questionnaire.csv").read_bytes()
    assert "6 of 6" in fill("q.csv", example)[1]


@pytest.mark.server
def test_200_rows_survive_a_kill_and_open_in_libreoffice(fill, options, provider, tmp_path):
    rows = [["Supplier review"], [], ["No.", "Question"]]
    for n in range(200):
        rows += [[n, f"How long does refund {n} take?"], *[[]] * (n % 20 == 0)]
    workbook(*rows).save(tmp_path / "q.xlsx")

    def kill_at_the_eleventh(body):
        if len(provider.asked("joint_draft")) == 11:
            run.kill()
        return draft(body)

    provider.script["joint_draft"] = kill_at_the_eleventh
    command = ["ask", "--batch", tmp_path / "q.xlsx", *options, "--jobs", "1"]
    with subprocess.Popen([sys.executable, "-m", "selfrag_graph", *map(str, command)]) as run:
        assert run.wait() < 0
    assert "200 of 200" in fill("q.xlsx")[1]
    assert len(provider.asked("joint_draft")) == 201

    if office := shutil.which("soffice"):
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        convert = [office, profile, "--headless", "--convert-to", "csv", "q-answered-1.xlsx"]
        subprocess.run(convert, cwd=tmp_path, check=True)
        shown = rows_of(tmp_path / "q-answered-1.csv")
        assert [row[1] for row in shown] == [[*row, "", ""][1] for row in rows]
        assert [row[2] for row in shown[3:] if row[1]] == [FACT] * 200
