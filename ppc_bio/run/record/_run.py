"""The description of a run. It holds data alone: a report makes its sentences from them."""

import json
from dataclasses import dataclass, field, is_dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..._contract import Dependence, VariableInfo
from ..._provenance import Call, FunctionSource
from ...diagnostics._mixing import Mixing
from ...diagnostics._variance import VarianceSplit
from ...diagnostics.time import TimeCoverage, TimeLimitation
from .._origin import Definition
from ._migration import FORMAT_VERSION, migrated
from ._verification import Verification


@dataclass(frozen=True)
class QuantileRange:
    """The range that the user stated for the quantile at `level`, and its `label`."""

    level: float
    label: str
    lower: float | None
    upper: float | None


@dataclass(frozen=True)
class CheckRecord:
    """A check as it was run.

    Its quantity is kept under `name` and depends on `parameters`. `selected` has the positions
    that `where` chose along each dimension that it narrowed, and `times` the times checked.
    `coverage` says which time between them it covers, and `limit` what keeps it from seeing all.
    In `solver_error_rows` some draws are unknown because the solver's error could decide them.
    A check with a `quantile` tests one bound of that range. `counted_sets` names the gene sets of
    which `allow` excuses a share. `call` describes the check's function, if it has one.
    """

    name: str
    label: str
    formula: str
    lower: float | None
    upper: float | None
    tolerate: float
    rationale: str
    allow: dict[str, float]
    dims: list[str]
    selected: dict[str, list[int]]
    levels: list[dict[str, Any]]
    time_dim: str | None
    times: list[int | float]
    reads: list[str]
    parameters: list[str]
    coverage: TimeCoverage
    limit: TimeLimitation
    solver_error_rows: list[int] = field(default_factory=list)
    quantile: QuantileRange | None = None
    call: Call | None = None
    counted_sets: dict[str, list[str]] = field(default_factory=dict)

    @property
    def labels(self) -> tuple[str, ...]:
        """Its own label, and that of the quantile's range which it is a part of."""
        return (self.label, self.quantile.label) if self.quantile else (self.label,)

    @property
    def limits(self) -> tuple[float, float]:
        """The bounds, infinite where there is none."""
        return (
            -np.inf if self.lower is None else self.lower,
            np.inf if self.upper is None else self.upper,
        )


@dataclass(frozen=True)
class FailureCount:
    variable: str
    reason: str
    draws: int


@dataclass(frozen=True)
class EarlierRun:
    """How many `draws` it had, and the labels of the checks `failing` on them."""

    draws: int
    failing: list[str]


class SavedText(NamedTuple):
    """The sentences of a report from before format 3, which lacks the data to make them again."""

    findings: list[str]
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    """`draws` of those `requested` were finished. They came in `chains` of equal length.

    `foreign` draws come from another sampler, and may pass a failure off as a number unless they
    were `audited`. `potentials` says of each whether it was "prior" or "ignore". Up to `flagged`
    violating draws of each check were kept apart. `summaries` says what each one kept is.

    A run with a `sequential_tail` chose its number of draws as it went, so each end of an interval
    may miss only that often. Draws with `effective_draws` are a subset of the prior, and are worth
    that many independent ones. Their `definitions` let another model run them: it then holds
    their random variables, but for those `drawn_anew`.

    A posterior has its `mixing`, and its chains take turns among the draws, where a prior's lie
    end to end. In a new scenario, `changed` names what was otherwise in the fit.

    `functions` are those that the formulas name. Where the `model_is_claimed`, it was given beside
    draws made before. A small copy has the sentences on what is `implied`, as it lacks the draws
    to make them again. The draws that a report kept, checked again, may be only `part_of` its run.
    """

    draws: int
    requested: int
    chains: int = 1
    seed: int | None
    versions: dict[str, str]
    foreign: bool
    audited: bool
    potentials: dict[str, str]
    acceptance: float | None
    flagged: int
    variables: dict[str, VariableInfo]
    booleans: list[str]
    dependence: dict[str, Dependence] | None
    parameters: list[str]
    noisy: list[str]
    summaries: dict[str, str]
    checks: list[CheckRecord]
    failures: list[FailureCount]
    verification: Verification
    variance: dict[str, VarianceSplit]
    sequential_tail: float | None = None
    effective_draws: float | None = None
    definitions: dict[str, Definition] = field(default_factory=dict)
    drawn_anew: list[str] | None = None
    mixing: Mixing | None = None
    changed: list[str] = field(default_factory=list)
    potential_terms: dict[str, VariableInfo] = field(default_factory=dict)
    functions: list[FunctionSource] = field(default_factory=list)
    model_is_claimed: bool = False
    implied: list[str] | None = None
    part_of: EarlierRun | None = None
    saved_text: SavedText | None = None

    @property
    def partial(self) -> bool:
        return self.draws < self.requested

    @property
    def group(self) -> str:
        return "posterior" if self.mixing else "prior"

    @property
    def distribution(self) -> str:
        """The word for what the draws describe."""
        return self.group if self.effective_draws is None else "subset"

    @property
    def efficiency(self) -> float:
        """How many independent draws each of these is worth; of a posterior, at the least."""
        if self.mixing:
            return self.mixing.effective_draws / self.requested
        return (self.effective_draws or self.draws) / self.draws

    @property
    def failed_draws(self) -> int:
        return sum(failure.draws for failure in self.failures)

    def to_json(self) -> str:
        # Unlike strict JSON, the standard library's holds NaN and infinity.
        return json.dumps(self, default=_plain)

    @classmethod
    def from_json(cls, text: str, version: int = FORMAT_VERSION) -> "RunRecord":
        return msgspec.convert(migrated(json.loads(text), version), cls)


def _plain(value: Any) -> Any:
    """A label that JSON has no type for, such as a date, becomes text."""
    if is_dataclass(value):
        return vars(value)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
