import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppc_bio._tables import read_table


@pytest.fixture(scope="session")
def column(write):
    def column(cells, separator="\t", beside="1", **options):
        text = "".join(f"{beside}{separator}{cell}\n" for cell in cells)
        return read_table(write(f"ID{separator}x\n{text}"), ["ID"], **options).numbers("x")

    return column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0.", ".5", "+2", "1e-3", "1D2", "−4", "-inf"], [0, 0.5, 2, 0.001, 100, -4, -np.inf]),
        (["1", ".", "", "NA", "nan", "-"], [1, *[np.nan] * 5]),
        (["0,5", "1,234", "2,5E-01"], [0.5, 1.234, 0.25]),
        (["1.234,5", "7"], [1234.5, 7]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1 234,5", "1'000"], [1234.5, 1000]),
        (["1.234"], [1.234]),
    ],
)
def test_spellings(column, cells, expected):
    np.testing.assert_array_equal(column(cells), expected)


def test_an_ambiguous_mark_is_refused_until_something_settles_it(column):
    with pytest.raises(ValueError, match=r"line 3 .*'1,234'.*decimal="):
        column(["5", "1,234"])
    with pytest.raises(ValueError, match=r"'1\.234'.*decimal="):
        column(["1.234"], ";")
    assert column(["1,234"], decimal=",") == 1.234
    assert column(["1,234"], decimal=".") == 1234
    assert column(["1,234"], beside="0,5") == 1.234
    assert column(["1.234"], ";", beside="0,5") == 1234


@pytest.mark.parametrize("cell", ["5 mg", "<0.1", "1.2.3", "1_000", "#DIV/0!", "0x10", "0,5"])
def test_other_cells_are_refused_by_line_and_value(column, cell):
    with pytest.raises(ValueError, match="line 3") as error:
        column(["0.25", cell])
    assert repr(cell) in str(error.value)


@given(st.lists(st.floats(allow_nan=False), max_size=8), st.sampled_from(".,"))
def test_floats_survive_exactly_under_either_mark(column, values, mark):
    values = [0.5, *values]
    assert column([repr(value).replace(".", mark) for value in values], ";").tolist() == values
