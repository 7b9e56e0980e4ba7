"""`calibrate`: check the prior, search for the least change, and certify it on fresh draws."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
from pytensor.graph.basic import Variable

from ..._arrays import dense
from ..._bambi import BambiModel, as_pymc, is_bambi
from ..._internals import BaseModel
from ...blocks import Draws
from ...diagnostics import Plausible
from ...report import Report
from ...report.calibration import Calibration, CalibrationRecord, Change, ObstacleKind
from ...run._check import as_checks, check
from ...sampling import Hyperparameter, Potentials, ProgressBar, resolve_seed, with_hyperparameters
from ...sampling._hyperparameters import Free, Key
from .._margin_map import MarginMap
from ._aims import SMALLEST_TOLERANCE, Aims
from ._bambi_priors import BambiPriors
from ._freed import IN_ORDER
from ._scoring import FixedSample
from ._search import search
from ._space import Space
from ._statements import statements_of
from ._survey import Survey

# A variable with more elements is drawn from a seed: inverting thousands of CDFs is slow.
MOST_NORMALS = 500
# How many times the search's own draws the certificate may take.
PATIENCE = 16
MOST_BEFORE = 10**6
# A row forced a change if it gave this share of the push.
LEAST_PUSH = 0.15
# The progress bar is half full after this many steps.
USUAL_STEPS = 4


def calibrate(
    model: BaseModel | BambiModel,
    checks: Plausible | Iterable[Plausible],
    free: Free,
    *,
    random_seed: Any = None,
    structure: Mapping[str, Any] | None = None,
    potentials: Potentials = None,
    potential_bound: float = 0.0,
    cores: int | None = None,
    executor: Executor | None = None,
    progressbar: bool = True,
    memory: int | str = "200 MB",
) -> Calibration:
    """Find the least change to some hyperparameters under which every check passes.

    The new prior is rounded, and then checked on fresh draws. `ok` is that check's verdict.
    Ctrl-C ends the search at its best so far, which is then checked too.

    Take the ranges from knowledge. Ranges read off the data that you will fit use those data twice.

    Parameters
    ----------
    model
        A PyMC or Bambi model. It is left as it is.
    checks
        The plausible ranges, as for `check`.
    free
        Variables whose constant parameters may all move, or `pm.Data`. ``{"kin": ["sigma"]}``
        frees only some.
    random_seed, structure, potentials, potential_bound, cores, executor, progressbar, memory
        As for `check`.

    Examples
    --------
    >>> import pymc as pm, ppc_bio as ppc
    >>> with pm.Model() as model:
    ...     effect = pm.Normal("effect", 0, 2)
    >>> small = ppc.Plausible("effect", -1, 1, tolerate=0.05)
    >>> fit = ppc.calibrate(model, [small], free=["effect"], random_seed=1)
    >>> fit.ok, fit.changes.new.round(1).tolist()
    (True, [0.0, 0.5])
    """
    checks, seed = as_checks(checks), resolve_seed(random_seed)
    if bambi := BambiPriors(model, free) if is_bambi(model) else None:
        model, free = as_pymc(model, checks), bambi.free
    search_seed, fresh_seed = np.random.SeedSequence(seed).generate_state(2).tolist()
    prior = {"structure": structure, "potentials": potentials, "potential_bound": potential_bound}
    running = {"cores": cores, "executor": executor, "progressbar": progressbar, "memory": memory}
    checked: Callable[..., Report] = partial(check, checks=checks, **prior, **running)  # type: ignore[arg-type]
    margin_map = MarginMap.of(model, checks, seed, free=free, most_normals=MOST_NORMALS, **prior)  # type: ignore[arg-type]
    _require_countable(margin_map)
    sample = FixedSample(margin_map, search_seed, cores, executor)
    typical = partial(_typical, model, sample.pilot)
    space_of = partial(Space.of, model, typical=typical)
    space = space_of(margin_map.prior.hyperparameters)

    report = before = checked(model, random_seed=seed)
    sample.acceptance = before._results.run.acceptance or 1
    progress = _Progress(progressbar)
    surveys = [_survey(space, sample, margin_map, before, progress.show)]
    # With more draws an undecided prior may pass as it is.
    if not (before.ok or before.partial or (before.table.verdict == "fail").any()):
        most = min(2 * surveys[0].draws, MOST_BEFORE)
        report = checked(model, random_seed=seed, draws="auto", max_draws=most)
    interrupted = report.partial
    if not (report.ok or interrupted):
        try:
            search(surveys[0])
            for other in _other_spaces(surveys[0], margin_map.prior.hyperparameters, space_of):
                search(survey := _survey(other, sample, margin_map, before, progress.show))
                surveys.append(survey)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            progress.close()
    survey = min(
        surveys,
        key=lambda each: (
            len(each.obstacles),
            0 if each.obstacles else each.space.distance(each.point),
        ),
    )
    if interrupted:
        survey.point = survey.space.rounded(survey.point, 0.01 * survey.space.units(survey.point))
    moved = {change[:2]: change for change in _changes(survey)}
    changes = [moved.get(k.key) or Change(*k.key, k.old, k.old, None, []) for k, _ in space.knobs]
    statements = statements_of(model, changes)
    if bambi:
        new, changes, statements = bambi.revised(changes, statements)
    else:
        new = with_hyperparameters(model, survey.space.values(survey.point))
    if survey.point.any():
        patience = {} if interrupted else {"draws": "auto", "max_draws": PATIENCE * survey.draws}
        report = checked(new, random_seed=fresh_seed, **patience)
    record = CalibrationRecord(
        changes=changes,
        statements=statements,
        distance=max(0, float(survey.space.distances(survey.point[None], softness=0)[0])),
        obstacles=survey.obstacles,
        interrupted=interrupted,
    )
    return Calibration(record, new, before, report)


def _require_countable(margin_map: MarginMap) -> None:
    for row in margin_map.requirements:
        if 0 < min(row.check.tolerate, 1 - row.check.tolerate) < SMALLEST_TOLERANCE:
            raise ValueError(
                f"{row.label!r} tolerates a share of {row.check.tolerate:g}, but counting can "
                f"certify no share within {SMALLEST_TOLERANCE:g} of 0 or 1. Tolerate more, and "
                "estimate the far tail of the result with ppc.tail_probability."
            )


def _typical(model: BaseModel, pilot: Draws, variable: Variable) -> np.ndarray:
    if variable in model.data_vars:
        return variable.get_value()
    values = np.ma.masked_invalid(dense(pilot.raw(str(variable.name))).astype(float))
    return np.ma.filled(np.ma.median(values, axis=0), 1)


def _survey(
    space: Space,
    sample: FixedSample,
    margin_map: MarginMap,
    before: Report,
    show: Callable[[str], None],
) -> Survey:
    rows, table = margin_map.requirements, before.table
    tolerate = np.array([row.check.tolerate for row in rows], float)
    at_stake = (table.violations + table.unknown).to_numpy() > tolerate / 2 * table.draws.to_numpy()
    return Survey(
        space,
        sample,
        Aims(tolerate, at_stake, sample.cost),
        np.array([row.number for row in rows]),
        np.array([np.isfinite(row.check.limits).all() for row in rows]),
        table.unknown.to_numpy() > 0,
        show,
    )


def _other_spaces(
    first: Survey, free: Mapping[Key, Hyperparameter], space_of: Callable[..., Space]
) -> Iterator[Space]:
    """Those in which a search may do better than the `first`."""
    bounded = {name for name, parameter in free if parameter in ("lower", "upper")}
    edges = {key: own for key, own in free.items() if key[0] not in bounded or key[1] in IN_ORDER}
    # The bulk of a truncated prior answers first, though only its bounds can settle a hard row.
    if len(edges) < len(free) and (first.obstacles or first.began_violated.any()):
        yield space_of(edges)
    short = any(each.kind != ObstacleKind.UNBOUNDED for each in first.obstacles.values())
    if short and (bounded or any(parameter == "value" for _, parameter in free)):
        yield space_of(free, signed=True)


def _changes(survey: Survey) -> Iterator[Change]:
    knobs = survey.space.knobs
    for knob, at in knobs:
        own = survey.point[at]
        # A move that no row asked for makes another of its variable cheaper.
        family = [place for other, place in knobs if other.key[0] == knob.key[0] and own.any()]
        rows = _forcing(survey, [at]) or _forcing(survey, family)
        move = ("*" if knob.link == "log" else "+", knob.tidy_settings(own)[0])
        yield Change(
            *knob.key, knob.old, knob.tidy_value(own), move if knob.together else None, rows
        )


def _forcing(survey: Survey, places: list[slice]) -> list[int]:
    """The rows that pushed those coordinates to where they are, the strongest first."""
    pushes = sum((survey.pushes[:, at] @ survey.point[at] for at in places), 0.0 * survey.numbers)
    by_check = np.bincount(survey.numbers, pushes.clip(min=0))
    strong = (by_check >= LEAST_PUSH * by_check.sum())[survey.numbers] & (pushes > 0)
    return [row for row in np.argsort(-pushes, kind="stable").tolist() if strong[row]]


class _Progress:
    """The number of steps is not known, so the bar approaches its end without reaching it."""

    def __init__(self, enabled: bool) -> None:
        self._bar, self._steps = ProgressBar(100, enabled), 0

    def show(self, caption: str) -> None:
        self._steps += 1
        done = 100 * self._steps // (self._steps + USUAL_STEPS)
        self._bar.show(done, f"Calibrating, step {self._steps}: {caption}")

    def close(self) -> None:
        self._bar.close(100, f"Calibrated in {self._steps} steps")
