import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppc_bio._tables import Table, TableFile, _source, read_chunks, read_ragged, read_table

KNOWN = ("ID", "TIME", "AMT")
CLEAN = "ID,TIME,AMT\n1,0,100\n1,0.5,.\n2,12,50\n"


def read_with(path, **options):
    return Table.concat(read_chunks(TableFile(path), KNOWN, **options))


def assert_clean(table):
    assert [column.upper() for column in table.columns] == list(KNOWN)
    values = [table.numbers(table.find(name)) for name in KNOWN]
    np.testing.assert_array_equal(values, [[1, 1, 2], [0, 0.5, 12], [100, np.nan, 50]])


SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "padded": "  ID  TIME AMT\n   1  0.    100\n   1   .5     .\n   2 12       50  \n",
    "aligned with tabs": "ID\tTIME\tAMT\n1\t\t0\t100\n1\t0.5\t\t.\n2\t12\t50\n",
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";").replace("0.5", "0,5"),
    "quoted decimal comma": CLEAN.replace("0.5", '"0,5"'),
    "space after comma": CLEAN.replace(",", ", "),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "lower case": CLEAN.lower(),
    "hash": "#" + CLEAN,
    "hash and space": "# " + CLEAN.replace(",", " "),
    "title": "Time course of ID 1\nStudy,7\n\n" + CLEAN,
    "comment naming columns": "# id, time, amt, and nothing else\n" + CLEAN,
    "comment below": CLEAN + "# a, b, c, d\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "index column": ",ID,TIME,AMT\n0,1,0,100\n1,1,0.5,.\n2,2,12,50\n",
    "row numbers from R": '"ID" "TIME" "AMT"\n"1" 1 0 100\n"2" 1 0.5 NA\n"3" 2 12 50\n',
    "repeated header": CLEAN.replace("2,12", "ID,TIME,AMT\n2,12"),
    "short row": CLEAN.replace(",.", ""),
    "all quoted": '"ID","TIME","AMT"\n"1","0","100"\n"1","0.5","."\n"2","12","50"\n',
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_like_the_clean_file(write, form):
    assert_clean(read_table(write(SAVED[form]), KNOWN))


def zipped(*members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, member in enumerate(members):
            archive.writestr(f"{number}.csv", member)
    return buffer.getvalue()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compression_is_known_by_content_and_truncation_is_an_error(write, compress):
    packed = compress(CLEAN.encode())
    assert_clean(read_table(write(packed), KNOWN))
    with pytest.raises(ValueError, match="damaged or incomplete"):
        read_table(write(packed[:-12]), KNOWN)


def test_lines_are_those_of_the_file(write):
    table = read_table(write('Title\n\nID,note\n1,"two\nlines"\n\n# x\n2,b\n', "a.csv"), KNOWN)
    assert table.text("note").tolist() == ["two\nlines", "b"]
    assert table.lines.tolist() == [4, 8]
    assert table.take([1]).where(0) == "line 8 of a.csv"
    assert table.skipped == ("Title",)


def test_missing_header(write):
    table = read_table(write("Study\n 1 0 100\n 1 0.5 .\n 2 12 50\n"), KNOWN)
    assert not table.has_header
    assert_clean(table.renamed(KNOWN))
    with pytest.raises(ValueError, match="3 columns, but 2 names"):
        table.renamed(["ID", "TIME"])


def test_full_rows_tells_a_cut_row_from_an_empty_cell(write):
    assert_clean(read_with(write(CLEAN.replace(",.", ",") + "\n"), full_rows=True))
    with pytest.raises(ValueError, match=r"Line 3 .* has 2 cells"):
        read_with(write(SAVED["short row"]), full_rows=True)


def test_own_comment_marker(write):
    path = write("C,ID,TIME\nC checked, twice, by two, people\n.,1,0\n")
    assert read_with(path, comment=r"C\b").lines.tolist() == [3]


def test_spreadsheet_error_is_not_a_comment(write):
    assert read_table(write("ID,TIME\n#N/A,1\n"), KNOWN).text("ID").tolist() == ["#N/A"]


def test_find_prefers_the_exact_name(write):
    table = read_table(write("ID,k1,K1,Dose mg\n1,2,3,4\n"), KNOWN)
    assert (table.find("K1"), table.find("dose_mg"), table.find("x")) == ("K1", "Dose mg", None)
    with pytest.raises(ValueError, match="2 columns that could be"):
        table.find("k_1")


def test_undecodable_bytes_matter_only_where_used(write):
    path = write("ID,note\n1,fine\n2,café\n".encode("cp1252"))
    table = read_table(path, KNOWN)
    assert table.text("ID").tolist() == ["1", "2"]
    with pytest.raises(ValueError, match=r"line 3.*encoding="):
        table.text("note")
    assert read_table(path, KNOWN, encoding="cp1252").text("note")[1] == "café"


def test_utf16_needs_its_name(write):
    path = write(CLEAN.encode("utf-16"))
    with pytest.raises(ValueError, match="encoding='utf-16'"):
        read_table(path, KNOWN)
    assert_clean(read_table(path, KNOWN, encoding="utf-16"))


def test_accents_take_one_form(write):
    assert set(read_table(write("ID\ne\u0301\n\u00e9\n"), KNOWN).text("ID")) == {"é"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN + "3,0,5,100\n", "Line 5 .* has 4 cells"),
        ("ID TIME AMT\n1 0 5\n1 2 5\n1 3\n", "Line 4 .* write '.'"),
        ('ID,note\n1,"open\n2,b\n3,c\n', "line 2 .* quotes"),
        ('ID,note\n1,"open\n2,b\n3,"c"\n', "line 2 .* quotes"),
        ('ID,note\n1,a\n2,"open\n', "line 3 .* quotes"),
        ("ID,TIME,TIME\n1,2,3\n", "two columns named 'TIME'"),
        (zipped("a", "b"), "holds 2 files"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "workbook as .xlsx"),
    ],
)
def test_refusals_name_the_cause(write, content, message):
    with pytest.raises(ValueError, match=message):
        read_table(write(content), KNOWN)


def test_a_missing_file_is_not_called_damaged(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_table(tmp_path / "absent.csv")


def test_limits(write, monkeypatch):
    with pytest.raises(ValueError, match="line longer than"):
        read_table(write("x" * (_source.MAX_LINE + _source.BLOCK + 1)))
    with pytest.raises(ValueError, match="20,000 columns"):
        read_table(write("x," * 20_000))
    with pytest.raises(ValueError, match="fill almost none"):
        read_table(write("ID" + ",x" * 2000 + "\n" + "1,2\n" * 1000), KNOWN)
    with pytest.raises(ValueError, match="expands to more than"):
        next(read_chunks(TableFile(write(gzip.compress(b"\n" * 2**22) * 500))))
    monkeypatch.setattr(_source, "MAX_TEXT", 10)
    with pytest.raises(ValueError, match="more than the limit"):
        read_table(write(CLEAN))


def test_from_frame():
    table = Table.from_frame(pd.DataFrame({"ID": [1, 2], "DV": [0.1, None]}), "the events")
    np.testing.assert_array_equal(table.numbers("DV"), [0.1, np.nan])
    assert table.where(1) == "row 1 of the events"


CELLS = st.text('abé1 ,;\t"\n', max_size=5).map(lambda text: f"x{text}".strip())


@given(
    rows=st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=25),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block=st.sampled_from([16, 50, 2**21]),
)
def test_what_csv_writes_is_read_back_at_any_block_size(write, rows, separator, quoting, block):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([KNOWN, *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_source, "BLOCK", block)
        table = read_table(write(text.getvalue()), KNOWN)
    assert list(zip(*map(table.text, KNOWN), strict=True)) == rows
    heights = [1 + "".join(row).count("\n") for row in rows]
    assert table.lines.tolist() == (2 + np.cumsum([0, *heights[:-1]])).tolist()


@given(
    rows=st.lists(st.lists(st.sampled_from(["", "a", "b c", 'q"']), max_size=5), max_size=12),
    block=st.sampled_from([8, 2**21]),
)
def test_a_ragged_table_holds_every_filled_cell(write, rows, block):
    rows = [["name", "", "first"], *rows]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_source, "BLOCK", block)
        ragged = read_ragged(TableFile(write("\n".join(map("\t".join, rows)))), ",")
    expected = [(n, at, c) for n, row in enumerate(rows, 1) for at, c in enumerate(row) if c]
    assert list(zip(ragged.line, ragged.column, ragged.text(), strict=True)) == expected
