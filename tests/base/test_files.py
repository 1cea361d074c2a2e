import io
import json
import re
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from selfrag_graph import InputError, Policy
from selfrag_graph.base.files import decode, read_objects, read_text

TEXTS = {
    "cp1252": "Die Rückgabe kostet 5 € – außer in Köln.\n",
    "cp1251": "Возврат денег занимает пять рабочих дней.\n",
    "cp1256": "يستغرق استرداد الأموال خمسة أيام عمل.\n",
    "gbk": "退款需要五个工作日，礼品卡不能退换。\n",
}


@pytest.mark.parametrize("encoding", TEXTS)
def test_a_windows_code_page_is_read_with_a_warning(encoding, caplog):
    text = "Plain text.\n" + TEXTS[encoding]
    assert decode(text.encode(encoding), Path("a")) == text
    assert "a is not UTF-8, and was read as" in caplog.text


@pytest.mark.parametrize(
    "plain", ["", "The shop opens at eight. " * 5, "id,name,city\n" * 2000], ids=len
)
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Zürich;Müller", "cp1252"),
        ("Café crème", "cp1252"),
        ("Peña;Muñoz", "cp1252"),
        ("Helmet,£40\nLock,£9", "cp1252"),
        ("Množství;Dodavatel řekl", "cp1250"),
        ("Москва;Цена", "cp1251"),
        ("価格;数量", "cp932"),
        ("一丁七万丈三上下不与丐丑", "utf-16"),
    ],
)
def test_a_few_letters_are_enough_wherever_they_are(plain, text, encoding):
    assert decode((plain + text).encode(encoding), Path("a")) == plain + text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_questions_and_policies_read_the_same_however_they_were_saved(tmp_path, encoding):
    text, file = TEXTS["cp1252"], tmp_path / "a"
    row = json.dumps({"question": text}, ensure_ascii=False)
    for content in (f"{row}\r\n \r\n{row}\r\n\x1a", f"{row}\r{row}", f"[\n{row},\n{row}\n]"):
        file.write_bytes(content.encode(encoding))
        assert [row for _, row in read_objects(file)] == [{"question": text}] * 2
    file.write_bytes(row.replace("question", "abstention").encode(encoding))
    assert Policy.load(file).abstention == text


@given(st.sampled_from(["", "%PDF-", "\x1b[1m", "# coding: cp1251 é\n"]), st.text(max_size=40))
def test_utf8_is_never_taken_for_anything_else(opening, rest):
    text = opening + re.sub("[\0\r\x1a\ufeff]", "", rest)
    assert decode(text.encode(), Path("a")) == text


@pytest.mark.parametrize("encoding", ["utf-8", "koi8-r"])
def test_a_declared_charset_counts_unless_the_page_is_utf8(encoding, caplog):
    page = '<meta charset="koi8-r">\n<p>Привет'
    assert (decode(page.encode(encoding), Path("a"), declared=True), caplog.text) == (page, "")


@given(st.binary(max_size=40))
def test_any_bytes_are_text_or_refused_by_name(data):
    try:
        assert "\r" not in decode(data, Path("name"))
    except InputError as error:
        assert str(error).startswith("name")


def test_a_file_or_a_stream_past_the_limit_is_refused(tmp_path, monkeypatch):
    with (tmp_path / "a").open("wb") as sparse:
        sparse.truncate(201 * 2**20)
    with pytest.raises(InputError, match=r"larger than 200 MB.*SELFRAG_MAX_FILE_MB"):
        read_text(tmp_path / "a")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a" * 2**21)))
    for setting, message in [("1", "larger than 1 MB"), ("big", "must be a number")]:
        monkeypatch.setenv("SELFRAG_MAX_FILE_MB", setting)
        with pytest.raises(InputError, match=message):
            read_text(Path("-"))


def test_a_wrong_guess_is_never_silent(caplog):
    decode("Café crème".encode("cp1252"), Path("a"))
    assert "was read as Windows-125" in caplog.text


@pytest.mark.parametrize("data", [b"Owls hoot.\0\n", b"\0\0Owls hoot.\n", b"Owls\0hoot\0at\0dusk."])
def test_a_file_with_nul_bytes_is_refused(data):
    with pytest.raises(InputError, match="NUL bytes"):
        decode(data, Path("a"))
