"""A PEtab table, whose cells hold numbers, names, formulas or lists of those."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..._tables import Table, name_key
from .._symbols import Node
from ._formulas import IDENTIFIER, FormulaParser


@dataclass(frozen=True)
class PetabTable:
    """A table whose columns are asked for by their PEtab names. An absent column is empty."""

    cells: Table
    parser: FormulaParser

    def __len__(self) -> int:
        return len(self.cells)

    def where(self, row: int) -> str:
        return self.cells.where(row)

    def text(self, name: str) -> list[str]:
        column = self.cells.find(name)
        cells = [""] * len(self) if column is None else self.cells.text(column)
        # R and pandas write these for an empty cell.
        return ["" if cell in ("NA", "NaN", "nan") else cell for cell in cells]

    def identifiers(self, name: str) -> list[str]:
        cells = self.text(name)
        for row, cell in enumerate(cells):
            if not IDENTIFIER.fullmatch(cell):
                raise ValueError(
                    f"{name} on {self.where(row)} is {cell[:60]!r}. Expected an identifier: "
                    "letters, digits and underscores, with no digit first."
                )
        return cells

    def choices(self, name: str, allowed: Collection[str], default: str = "") -> list[str]:
        """Keywords in any letter case, as `allowed` spells them."""
        spellings = {name_key(word): word for word in allowed} | {"": default}
        cells = self.text(name)
        for row, cell in enumerate(cells):
            if name_key(cell) not in spellings:
                raise ValueError(
                    f"{name} on {self.where(row)} is {cell[:60]!r}. Expected one of "
                    f"{', '.join(allowed)}."
                )
        return [spellings[name_key(cell)] for cell in cells]

    def numbers(self, name: str, required: bool = False) -> list[float]:
        column = self.cells.find(name)
        values = np.full(len(self), np.nan) if column is None else self.cells.numbers(column)
        if required and np.isnan(values).any():
            row = int(np.isnan(values).argmax())
            raise ValueError(f"{name} on {self.where(row)} needs a number.")
        return values.tolist()

    def formulas(self, name: str) -> list[Node]:
        """One number, name or formula for each row."""
        cells = self.lists(name)
        for row, cell in enumerate(cells):
            if len(cell) != 1:
                raise ValueError(f"{name} on {self.where(row)} needs one number, name or formula.")
        return [cell[0] for cell in cells]

    def lists(self, name: str) -> list[list[Node]]:
        """The entries of each cell, which semicolons separate."""
        cells: list[list[Node]] = [[] for _ in range(len(self))]
        if (column := self.cells.find(name)) is None:
            return cells
        pieces = [cell.split(";") for cell in self.cells.text(column)]
        rows = np.repeat(np.arange(len(self)), [len(cell) for cell in pieces])
        texts = [piece.strip() for cell in pieces for piece in cell]
        numbers = self._numbers_among(column, rows, texts)
        for position, (row, text) in enumerate(zip(rows.tolist(), texts, strict=True)):
            if position not in numbers:
                cells[row].append(self.parser.parse(text, self.where(row)))
            elif not math.isnan(numbers[position]):
                cells[row].append(self.parser.graph.constant(numbers[position]))
        return cells

    def _numbers_among(self, column: str, rows: np.ndarray, texts: list[str]) -> dict[int, float]:
        """The texts that are numbers or empty, read with the decimal mark of the whole table."""
        entries = self.cells.take(rows)
        cells = pa.array(texts, pa.string())
        entries = replace(
            entries, cells=entries.cells.set_column(entries.columns.index(column), column, cells)
        )
        positions = np.flatnonzero(~entries.non_numbers(column))
        values = entries.take(positions).numbers(column)
        return dict(zip(positions.tolist(), values.tolist(), strict=True))
