import datetime
import zipfile

import openpyxl
import pytest

from ppc_bio._tables import read_table

ROWS = [["ID", "x"], [7157, 0.125], ["007", 1.234], [datetime.date(2024, 3, 1), None]]


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            page = book.create_sheet(title)
            for row in rows:
                page.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


def test_the_table_is_found_on_any_sheet_and_at_any_offset(workbook):
    shifted = [[None, "A title"], [], *([None, *row] for row in ROWS)]
    table = read_table(workbook(about=[["Read me", "first"]], data=shifted), ["ID"])
    assert table.text("ID").tolist() == ["7157", "007", "2024-03-01"]
    assert table.numbers("x")[:2].tolist() == [0.125, 1.234]
    assert table.where(0) == "row 4 of book.xlsx (sheet 'data')"


def test_two_possible_sheets_need_a_choice(workbook):
    path = workbook(one=ROWS, two=ROWS[:2])
    with pytest.raises(ValueError, match="sheet='one'"):
        read_table(path, ["ID"])
    assert len(read_table(path, ["ID"], sheet="two")) == 1
    with pytest.raises(ValueError, match="no sheet 'three'"):
        read_table(path, ["ID"], sheet="three")


def test_a_formula_that_was_never_calculated_is_not_an_empty_cell(workbook):
    table = read_table(workbook(data=[["ID", "x"], [1, "=2*50"]]), ["ID"])
    with pytest.raises(ValueError, match=r"row 2 .*'=2\*50'"):
        table.numbers("x")


@pytest.mark.parametrize(("size", "message"), [(10, "damaged"), (2**26, "expands past")])
def test_broken_and_oversized_workbooks(tmp_path, size, message):
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", " " * size)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / "book.xlsx")
