import gzip
import io
import zipfile

import openpyxl
import pytest

from coopenv import TableProblem, load_graph
from coopenv.io import files
from coopenv.io.files import LIMITS

TEXT = "lab,yield\nZürich,1\n"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_text_is_recognised(encoding, line_end):
    assert files.decode(TEXT.replace("\n", line_end).encode(encoding), "file") == TEXT


def test_windows_text_is_read_with_a_notice():
    with pytest.warns(UserWarning, match="line 2.*Windows-1252.*'Zürich'"):
        assert files.decode(TEXT.encode("cp1252"), "file") == TEXT


def test_a_named_or_declared_encoding_is_used(tmp_path):
    assert files.decode("Łódź".encode("cp1250"), "file", "cp1250") == "Łódź"
    xml = '<?xml version="1.0" encoding="ISO-8859-2"?><graphml><graph><node id="Łódź"/>'
    (tmp_path / "g").write_bytes(f"{xml}</graph></graphml>".encode("iso-8859-2"))
    assert list(load_graph(tmp_path / "g")) == ["Łódź"]


@pytest.mark.filterwarnings("ignore:.*Windows-1252")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("rows", ["Bern;Bern\nBern;€5;lab\n", "é,é\n", "“q”,“q”\n", "ÅÄÖ ½\n" * 9])
def test_text_that_is_unlike_prose_is_read_right(rows, encoding):
    assert files.decode(rows.encode(encoding), "file") == rows


def test_utf_16_without_its_mark_needs_the_keyword():
    with pytest.raises(ValueError, match=r"a NUL.*'utf-16-le'"):
        files.decode(b"a\0,\0b\0", "file")
    assert files.decode(b"a\0,\0b\0", "file", "utf-16-le") == "a,b"


def test_mixed_encodings_are_refused():
    with pytest.raises(ValueError, match=r"line 3.*0xf6.*encoding="):
        files.decode(TEXT.encode() + "Köln,2\n".encode("cp1252"), "file")


def zipped(name, data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return file.getvalue()


def far_cells():
    book = openpyxl.Workbook()
    book.active["XFD1"] = book.active["XFD2"] = 1
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("read", [load_graph, lambda path: TableProblem.read(path, "a", "b")])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        pytest.param(b"x" * 100_001, "past the limit of .* MiB", id="large"),
        pytest.param(gzip.compress(b"x" * 10**6), "unpacked, is past the limit", id="gzip bomb"),
        pytest.param(zipped("xl/a.xml", "x" * 10**6), "unpacked, is past", id="xlsx bomb"),
        pytest.param(far_cells(), "20,000 cells", id="sparse xlsx"),
        pytest.param(b"a,b\n" * 1001, "1,000 lines", id="long"),
        pytest.param(b"a,b," * 10_001, "20,000 cells", id="wide"),
        pytest.param(gzip.compress(b"a,b\n" * 9)[:-9], "damaged gzip", id="cut gzip"),
        pytest.param(zipped("xl/a.xml", "x"), "not a readable .xlsx", id="bad xlsx"),
        pytest.param(zipped("a.csv", "a,b"), "zip archive", id="zip"),
        pytest.param(b"\xd0\xcf\x11\xe0", "old or password-protected Excel", id="xls"),
        pytest.param(b"a,b\n1,2\n1,\x002\n", "line 3: a NUL", id="binary"),
    ],
)
def test_both_readers_refuse_oversized_and_foreign_files(
    tmp_path, monkeypatch, read, data, message
):
    monkeypatch.setitem(LIMITS, "MiB", 100_000 / 2**20)
    monkeypatch.setitem(LIMITS, "lines", 1000)
    monkeypatch.setitem(LIMITS, "cells", 20_000)
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "file")
