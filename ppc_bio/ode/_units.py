"""Units of measure."""

from typing import Any

from ._tracing import Traced
from .engine._schedule import Field
from .engine._system import System


class Units:
    def __init__(self, declared: Any) -> None:
        self.labels: dict[str, str] = {}

    def magnitude(self, name: str, given: Any) -> Any:
        return given

    def time_magnitude(self, given: Any, what: str) -> Any:
        return given

    def dose_field(self, field: Field, state: str, given: Any, what: str, name: str) -> Any:
        return given, 1.0

    def convert(self, traced: Traced) -> System:
        return traced.system
