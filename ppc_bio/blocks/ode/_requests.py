"""Requests for what a model's own solve does not record, and a further solve can."""

import hashlib
import re
from dataclasses import dataclass
from typing import NamedTuple

from ..._contract import part_name


class TimeSpan(NamedTuple):
    """Time beside the output at `position`. With equal ends it is both sides of one instant.

    It is `enclosed` by the interval that ends at that output, unless it reaches past the end of
    the solve or back before a reset.
    """

    position: int
    opens: float
    closes: float
    enclosed: bool


class ExtremesRequest(NamedTuple):
    """For a variable or its rate over some spans, by default each output's interval.

    The answer is a record over (3, *the other axes, span): the lowest, highest and last value.
    """

    variable: str
    rate: bool = False
    spans: tuple[TimeSpan, ...] = ()

    @property
    def name(self) -> str:
        """Equal requests have one name, so a report's draws can answer them again."""
        asked = repr((self.rate, [tuple(span) for span in self.spans]))
        digest = hashlib.blake2b(asked.encode(), digest_size=8).hexdigest()
        return part_name(self.variable, f"look_{digest}" if self.spans else "extremes")


class Window(NamedTuple):
    """It opens after a dose at `start` and closes before one at `stop`.

    Without a `start` it opens with the solve, and without a `stop` it ends with the last output.
    """

    start: float | None = None
    stop: float | None = None

    def __str__(self) -> str:
        """As it ends the name of a summary."""
        ends = ("" if end is None else repr(end + 0.0).removesuffix(".0") for end in self)
        return "" if self == Window() else f"[{':'.join(ends)}]"

    @classmethod
    def parse(cls, text: str) -> "Window | None":
        number = r"(-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)?"
        if not (ends := re.fullmatch(rf"(?:\[ *{number} *: *{number} *\])?", text)):
            return None
        return cls(*(None if end is None else float(end) for end in ends.groups()))


@dataclass(frozen=True)
class BeforeRequest:
    """For a variable just before each output. The answer is over (*the other axes, time)."""

    variable: str

    @property
    def name(self) -> str:
        return part_name(self.variable, "before")


@dataclass(frozen=True)
class CumulativeAreaRequest:
    """For a variable's area up to each output. The answer is over (*the other axes, time)."""

    variable: str

    @property
    def name(self) -> str:
        return part_name(self.variable, "cumulative_auc")


@dataclass(frozen=True)
class WindowRequest:
    """For a variable's summaries over a window. `WindowRecord` reads the answer."""

    variable: str
    window: Window

    @property
    def name(self) -> str:
        return part_name(self.variable, f"window{self.window}")


type Request = ExtremesRequest | BeforeRequest | CumulativeAreaRequest | WindowRequest
