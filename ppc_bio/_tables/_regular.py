"""The fast path: blocks in which every line is one full row, parsed by Arrow."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ._layout import Layout
from ._rows import SPACES


def parse_regular(
    block: str, layout: Layout, floor: int | None
) -> tuple[pa.Table, np.ndarray, int] | None:
    """A block's cells, the positions of their lines and the count of all its lines.

    Returns None unless each line is one full row of data. With `floor`, lines that end in a
    three-digit number below it are left out before they are parsed.
    """
    data = block.encode()
    quoted = b'"' in data
    if not layout.width or (layout.separator == SPACES and b"\t" in data):
        return None
    # Arrow does not take a quote after padding as the start of a quoted cell.
    if quoted and b' "' in data and _has_padding(block, layout.separator):
        return None
    if floor is not None and not quoted and layout.separator != ",":
        buffer, positions, count = _screened(data, layout.separator, floor)
        cells = _parse(buffer, layout, quoted)
        return None if cells is None else (cells, positions, count)
    cells = _parse(pa.py_buffer(data), layout, quoted)
    if cells is None:
        return None
    if quoted and (len(cells) != data.count(b"\n") or cells[-1][-1].as_py().endswith("\n")):
        return None
    return cells, np.arange(len(cells)), len(cells)


def _has_padding(block: str, separator: str) -> bool:
    return block.startswith(" ") or "\n " in block or f"{separator} " in block


def _screened(data: bytes, separator: str, floor: int) -> tuple[pa.Buffer, np.ndarray, int]:
    codes = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(codes == ord("\n"))
    mark, *digits = (codes.take(ends - back, mode="clip") for back in (4, 3, 2, 1))
    hundreds, tens, ones = ((digit - ord("0")).astype(np.int16) for digit in digits)
    low = (mark == ord(separator)) & (hundreds < 10) & (tens < 10) & (ones < 10)
    kept = np.flatnonzero(~(low & (100 * hundreds + 10 * tens + ones < floor)))
    offsets = pa.py_buffer(np.append(0, ends + 1).astype(np.int32))
    lines = pa.Array.from_buffers(pa.binary(), len(ends), [None, offsets, pa.py_buffer(data)])
    lines = lines.take(kept)
    return lines.buffers()[2][: lines.total_values_length], kept, len(ends)


def _parse(buffer: pa.Buffer, layout: Layout, quoted: bool) -> pa.Table | None:
    names = [str(position) for position in range(layout.width)]
    if not len(buffer):
        return pa.table(dict.fromkeys(names, pa.array([], pa.string())))
    try:
        cells = pyarrow.csv.read_csv(
            buffer,
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**30),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator, quote_char=quoted and '"', ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    # Cells that are empty or start with "#" sort before "$".
    first = pc.utf8_trim_whitespace(cells[0])
    suspects = [pc.less(first, "$")]
    if layout.header:
        suspects.append(pc.equal(first, layout.header[0]))
    if layout.separator == SPACES:
        suspects += [pc.equal(column, "") for column in cells.columns[1:]]
    return None if any(pc.any(mask).as_py() for mask in suspects) else cells
