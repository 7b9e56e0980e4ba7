"""The options that all plots share. Their names are ArviZ's wherever it has one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

import numpy as np
from arviz_base import rcParams
from arviz_base.labels import BaseLabeller

from ..._messages import choices_text
from ._axis import Scale
from ._visuals import TEXT_VISUALS, VISUALS

BACKENDS = ("matplotlib", "plotly", "none")
QUANTILES = (0.05, 0.5, 0.95)


@dataclass(frozen=True)
class Options:
    """docs/reports.md describes each."""

    coords: Mapping[str, Any] = field(default_factory=dict)
    ci_probs: Sequence[float] = (0.5, 0.9)
    num_samples: int = 20
    across: str | None = None
    observed: bool | None = None
    x: str | None = None
    by: str | Sequence[str] | None = None
    bins: int | Sequence[float] | None = None
    lloq: float | str | None = None
    quantiles: Sequence[float] = QUANTILES
    scale: Scale | None = None
    max_rows: int = 25
    max_panels: int = 12
    title: str = ""
    labeller: Any = field(default_factory=BaseLabeller)
    visuals: Mapping[str, Mapping[str, Any] | bool] = field(default_factory=dict)
    col_wrap: int | None = None
    figure_kwargs: Mapping[str, Any] = field(default_factory=dict)
    backend: str = field(default_factory=lambda: rcParams["plot.backend"])

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        for name in given:
            require_choice("plot option", name, [option.name for option in fields(cls)])
        return cls(**{name: value for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        require_choice("backend", self.backend, BACKENDS)
        require_choice("scale", self.scale or "linear", ("linear", "log", "symlog"))
        for name in ("coords", "visuals", "figure_kwargs"):
            if not isinstance(getattr(self, name), Mapping):
                raise TypeError(f"{name}={getattr(self, name)!r} is not a dictionary. Give one.")
        if not isinstance(self.across, str | None):
            raise TypeError(f'across={self.across!r} is not a name. Give one, such as "subject".')
        for name in self.visuals:
            require_choice("visual", name, [*VISUALS, *TEXT_VISUALS])
        for name, least in {
            "num_samples": 0,
            "max_rows": 1,
            "max_panels": 1,
            "col_wrap": 1,
        }.items():
            value = getattr(self, name)
            if value is not None and (not isinstance(value, Integral) or int(value) < least):
                raise ValueError(f"{name}={value!r} is not a whole number of at least {least}.")
        if np.shape(self.ci_probs) != (2,) or not 0 < self.ci_probs[0] < self.ci_probs[1] <= 1:
            raise ValueError(
                f"ci_probs={self.ci_probs!r} is not two rising probabilities. Try (0.5, 0.9)."
            )
        self._validate_vpc()

    def _validate_vpc(self) -> None:
        keys = self.by if isinstance(self.by, list | tuple) else [self.by or ""]
        levels = _rising(self.quantiles)
        for name, valid, expected in (
            ("x", isinstance(self.x, str | None), 'a label, such as "time_after_dose"'),
            ("by", all(isinstance(key, str) for key in keys), "a label, or a list of labels"),
            (
                "bins",
                int(self.bins) > 0
                if isinstance(self.bins, Integral)
                else self.bins is None or len(_rising(self.bins)),
                "a number of bins, or their rising edges",
            ),
            (
                "lloq",
                np.isfinite(float(self.lloq))
                if isinstance(self.lloq, Real)
                else isinstance(self.lloq, str | None),
                "a number, or the label that holds one for each observation",
            ),
            (
                "quantiles",
                len(levels) and levels[0] >= 0 and levels[-1] <= 1,
                f"rising probabilities, such as {QUANTILES}",
            ),
        ):
            if not valid or isinstance(getattr(self, name), bool):
                raise ValueError(f"{name}={getattr(self, name)!r} is not valid. Give {expected}.")

    @property
    def shapes_a_vpc(self) -> bool:
        """Whether any option was given that only a visual predictive check has."""
        given = (self.x, self.by, self.bins, self.lloq)
        return self.quantiles is not QUANTILES or any(option is not None for option in given)

    @property
    def levels(self) -> np.ndarray:
        """The five quantiles that two central intervals and the median need, in rising order."""
        inner, outer = self.ci_probs
        return 0.5 + np.array([-outer, -inner, 0, inner, outer]) / 2

    @property
    def interval_labels(self) -> list[str]:
        return [f"central {100 * prob:g}%" for prob in self.ci_probs]

    @property
    def across_labels(self) -> list[str]:
        """For the lowest of `levels`, the median and the highest, taken `across` a dimension."""
        low, *_, high = (f"{100 * level:.4g}%" for level in self.levels)
        return [f"{name} across {self.across}" for name in (low, "median", high)]

    def shows(self, visual: str) -> bool:
        return self.visuals.get(visual) is not False

    def name(self, variable: str, display: str = "") -> str:
        """The labeller may know a variable by its own name or by its `display` name."""
        label = str(self.labeller.var_name_to_str(variable))
        return self.name(display) if display and label == variable else label


def _rising(given: Any) -> np.ndarray:
    """The numbers of a list, or none unless they rise."""
    listed = isinstance(given, Iterable) and all(isinstance(value, Real) for value in given)
    values = np.array(list(given) if listed else [], float)
    return values if (np.diff(values, prepend=-np.inf) > 0).all() else values[:0]


def require_choice(what: str, given: Any, choices: Iterable[str]) -> None:
    if given not in (choices := list(choices)):
        raise ValueError(f"There is no {what} {given!r}. {choices_text(str(given), choices, 40)}")


def quantity_names(quantity: Any, var_names: Any, row: int | str | None = None) -> list[str]:
    given = [value for value in (quantity, var_names, row) if value is not None]
    if len(given) > 1:
        raise ValueError("Give only one of a quantity, var_names= and row=.")
    if not given or row is not None:
        return []
    names: list[Any] = list(given[0]) if isinstance(given[0], list | tuple) else given
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError(
            f'{given[0]!r} does not name a quantity. Give a name such as "C", a list of names, or '
            "row= for a row of the table."
        )
    return names
