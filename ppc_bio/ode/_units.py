"""The units that a user declares, and the conversions of values and doses that follow."""

import re
from collections.abc import Collection, Mapping
from functools import cache
from tokenize import TokenError
from typing import Any

from ._tracing import known_names
from .engine import Field

_DOSE_KEYS = ("dose", "doses", "amount", "AMT")


@cache
def registry() -> Any:
    """Pint's units, and the things that biologists count."""
    import pint  # Slow to load, and most models declare no units.

    units = pint.UnitRegistry()
    counted = ("cell = [cell]", "copy = [copy] = _ = copies", "IU = [activity_unit]")
    for definition in (*counted, "@alias week = wk"):
        units.define(definition)
    return units


def factor(source: Any, target: Any, what: str) -> float:
    """What turns a number in unit `source` into one in `target`."""
    if source.dimensionality != target.dimensionality:
        raise ValueError(
            f"{what} is in {text_of(source)}, which cannot be converted to {text_of(target)}. "
            f"Correct `units`, or convert it yourself, with a volume or a molar mass."
        )
    return float(f"{(1.0 * source / target).m_as(''):.15g}")  # 1000, not 1000.0000000000001.


def text_of(unit: Any) -> str:
    """A unit as messages and axis labels show it."""
    text = f"{unit:~P}".replace("\N{GREEK SMALL LETTER MU}", "\N{MICRO SIGN}")
    text = re.sub(r"\bd(?![A-Za-z])", "day", text)
    return re.sub(r"\b([dmµnpf]?)l\b", r"\1L", text) or "dimensionless"


class Units:
    """Declared units by name. With none declared, every value passes through unchanged."""

    def __init__(self, declared: Mapping[str, Any] | None) -> None:
        self.given = dict(declared or {})
        if self.given and "time" not in self.given:
            raise ValueError("`units` has no unit of time. Add one, as in units={'time': 'hour'}.")
        self.by_name = {name: _parsed(text, name) for name, text in self.given.items()}
        self._dose_factors: dict[str, float] = {}

    def __bool__(self) -> bool:
        return bool(self.given)

    def check_names(self, names: Collection[str]) -> None:
        """Refuse a unit for something that the ODE does not have."""
        for name in self.given:
            if name not in (*names, "time", *_DOSE_KEYS):
                raise ValueError(
                    f"`units` names {name!r}, which is no state, parameter or output. "
                    f"{known_names(name, ['time', 'dose', *names])}"
                )

    def magnitude(self, name: str, given: Any) -> Any:
        """A value in the unit declared for `name`. A Pint quantity declares its own."""
        if not (self and hasattr(given, "magnitude")):
            return given
        own = _parsed(given.units, name)
        return given.magnitude * factor(own, self.by_name.setdefault(name, own), repr(name))

    def dose_factor(self, state: str) -> float:
        """What turns a dose's amount into the unit of its state."""
        if state not in self._dose_factors:
            key = next((key for key in _DOSE_KEYS if key in self.by_name), None)
            what = f"The dose into {state!r}"
            converted = factor(self.by_name[key], self._state(state), what) if key else 1.0
            self._dose_factors[state] = converted
        return self._dose_factors[state]

    def dose_field(
        self, field: Field, state: str, given: Any, what: str, name: str = ""
    ) -> tuple[Any, float]:
        """A field's magnitude, and its factor into the units of the state and of time.

        Its unit is its own, or that declared for `name`, or else follows from "dose" and "time".
        """
        own = self.by_name.get(name)
        if self and hasattr(given, "magnitude"):
            given, own = given.magnitude, _parsed(given.units, what)
        if own is None:
            return given, self.dose_factor(state) if field in (Field.AMOUNT, Field.RATE) else 1.0
        target = self.by_name["time"]
        if field in (Field.AMOUNT, Field.RATE):
            target = self._state(state) / target if field == Field.RATE else self._state(state)
        elif field == Field.BIOAVAILABILITY:
            target = registry().dimensionless
        return given, factor(own, target, what)

    def _state(self, state: str) -> Any:
        if state not in self.by_name:
            raise ValueError(f"The dose into {state!r} has a unit. Give {state!r} one in `units`.")
        return self.by_name[state]


def _parsed(text: Any, name: str) -> Any:
    """A unit from its text, which may hold a number, as 10^9/L does."""
    import pint

    units = registry()
    written = re.sub(r"^(/|per )", "1/", str(text).strip()) or "1"
    written = re.sub(r"(?<=[A-Za-z])(?<!\de)(?<!\dE)-(?=\d)", "^-", written)  # As in h-1.
    try:
        quantity = units.Quantity(units.parse_expression(written))
    except (pint.PintError, ValueError, SyntaxError, AssertionError, TokenError) as error:
        raise ValueError(
            f"The unit of {name!r} is {text!r}, which Pint cannot read ({error}). Write it as "
            f"in 'mg/L', '1/hour' or 'nM'."
        ) from None
    if quantity.magnitude == 1:
        return quantity.units
    scale = f"x{float(quantity.magnitude):g}".replace("+", "").replace("-", "m").replace(".", "_")
    if scale not in units:
        units.define(f"{scale} = {float(quantity.magnitude)!r}")
    return units.Unit(scale) * quantity.units
