"""Each channel's extremes, area and first negative time, from the dense output.

Within a step the states and their rates are polynomials already. Outputs are sampled and fitted,
in pieces as long as one polynomial can follow. A polynomial can have an extremum (a *turn*) only
where the Bernstein coefficients of its slope (its *hull*) change sign, which is quick to rule out.
"""

import numpy as np

from .._workspace import DENSE_TERMS, NODES
from ._clock import shortest_step
from ._decay import area_of_decay
from ._explicit import END
from ._lanes import Lanes, Mask, finite, larger, members, smaller, spread, where
from ._linking import compiled, inlined
from ._polynomials import (
    DEGREE,
    POSITIONS,
    misfit,
    output_hull,
    output_mean,
    output_powers,
    state_hull,
    state_mean,
    state_powers,
)
from ._sampling import (
    bound_states,
    is_rate_noisy,
    mend_sample,
    rises_steeply,
    sample,
    sample_exactly,
    sample_rates,
    snap,
    snap_state,
    starts_low,
    starts_transient,
)
from ._work import Rows, Work, call, evaluate, is_wanted

# Round-off in samples grows by about this much in their hull.
_HULL_GAIN = 100.0
_SPIKE = 1e3  # As a multiple of an output's size at the ends of the step.
# A channel's `peak_phase`: on a plateau that it has approached, rising, fallen from its peak, or
# within noise of the value that it started at or jumped to.
_PLATEAU, _RISING, _FALLEN, _FLAT = -1.0, 0.0, 1.0, 2.0


@compiled
def open_step(work: Work, taken: Mask, with_rates: bool) -> None:
    """Find the turns of the states and their rates, and add the step to the states' summaries."""
    n, hull, start, width = work.n, work.hull, spread(0.0), spread(1.0)
    for i in range(n):
        state_hull(work.dense + i, n, hull, 1, 1.0)
        first, last = snap_state(work, i, work.y[i]), snap_state(work, i, work.y_new[i])
        # A steady decay and its rate have no turns.
        decays = work.decaying and members(~(work.inverse[i] == 0.0)) != 0
        curved = taken & (work.inverse[i] == 0.0) if decays else taken
        _find_turns(work, i, hull, DENSE_TERMS, 0.002 * work.noise_bound[i], curved, start, width)
        _open(work, i, first, last, taken)
        climbs = _open_rate(work, i, decays, curved, taken) if with_rates else taken
        if is_wanted(work.out_auc):
            _note_peak(work, i, first, climbs, taken, start, width)
            _summarise(work, i, first, _mean(work, i), taken, start, width)


@inlined
def _mean(work: Work, i: int) -> Lanes:
    mean = work.y[i] + state_mean(work.dense + i, work.n)
    if work.decaying and members(~(work.inverse[i] == 0.0)):
        mean = where(work.inverse[i] == 0.0, mean, area_of_decay(work, i))
    return mean


@inlined
def _open_rate(work: Work, i: int, decays: bool, curved: Mask, taken: Mask) -> Mask:
    """The same for a state's rate, given the state's `hull`. Returns where it ends positive."""
    hull, inverse, rate = work.hull, 1.0 / work.step, work.n + work.n_outputs + i
    exact, last = ~(work.step > 0.0) | ~is_rate_noisy(work, i), hull[DENSE_TERMS - 1] * inverse
    if decays:
        last *= where(work.inverse[i] == 0.0, 1.0, work.y_new[i] * work.inverse[i])
    last = snap(work, rate, where(exact, work.stages[END * work.n + i], last))
    if work.follows_rates:
        first = hull[0] * inverse
        first = where(exact | starts_transient(work, i, first), work.slope[i], first)
        for k in range(DENSE_TERMS - 1):
            hull[k] = hull[k + 1] - hull[k]
        slight = 0.01 * work.noise_bound[rate] * work.step + 1e-3 * work.rtol * abs(work.dense[i])
        _find_turns(work, rate, hull, DENSE_TERMS - 1, slight, curved, spread(0.0), spread(1.0))
        _open(work, rate, snap(work, rate, first), last, taken)
    return last > 0.0


@compiled
def may_tie_peaks(work: Work, taken: Mask) -> bool:
    """Whether a state is flat or may have jumped, so that the time of its peak needs its rate."""
    flat = taken & ~taken
    for i in range(work.n if is_wanted(work.out_auc) else 0):
        flat |= (work.peak_phase[i] == _FLAT) | (larger(work.y[i], 0.0) > work.best[i])
    return members(flat & taken) != 0


@compiled
def follow_outputs(work: Work, start: Lanes, width: Lanes, active: Mask) -> Mask:
    """Like `open_step`, for the outputs over a piece of the step. Returns the lanes that take it.

    Those are where it fits, where no shorter piece would, and where the pieces have run out.
    """
    n, stride = work.n, work.n + work.n_outputs + 1
    steep = rises_steeply(work, active)
    for node in range(DEGREE, -1, -1):  # Last the start, where the noise of a decay is largest.
        at = start + width * POSITIONS[node]
        work.samples[node * stride - 1] = work.y[-1] + at * work.step
        sample(work, at, work.samples + node * stride, work.outputs)
        if work.crossing and members(steep):
            mend_sample(work, at, work.samples + node * stride, steep)
    watched = active & (work.sharp_outputs | (work.negative[0] > 0.0))
    watching = work.outputs_may_hide and members(watched) != 0
    if watching:
        bound_states(work, start, width)
        evaluate(work, work.hidden_outputs, work.ranges, work.scratch)
    shortest = (width <= 1e-13) | ~(width * work.step > 10.0 * shortest_step(work))
    # A ratio or a logarithm of states that start from zero is undefined at that instant alone.
    opening = (start == 0.0) & (work.elapsed == 0.0)
    fits = active
    for c in range(n, stride - 1):
        hidden = where(watched, work.scratch[c - n], 0.0) if watching else spread(0.0)
        fits &= _fits(work, c, larger(0.0, hidden), active, opening & (width < 1e-3))
    taken = fits | (active & (shortest | (work.pieces_left < 0.0)))
    if members(steep & taken) and not work.crossing:
        _disown_spikes(work, steep & taken)
    for c in range(n, stride - 1):
        values, fitted = work.samples + c, work.misfit[c] <= work.allowed[c]
        hull, slight = work.output_hulls + (c - n) * DEGREE, 0.001 * work.allowed[c]
        _find_turns(work, c, hull, DEGREE, slight, taken & fitted, start, width)
        _open(work, c, values[0], values[DEGREE * stride], taken)
        middle = values[DEGREE // 2 * stride]
        unresolved = taken & (~(middle == middle) | (~fits & ~shortest & ~fitted))
        if members(unresolved):
            _mark_unresolved(work, c, unresolved)
        if not is_wanted(work.out_auc):
            continue
        # A pole has no area.
        pole = (width < 1e-6) & (work.misfit[c] * width * work.step > 1e-4 * abs(work.area[c]))
        mean = where(pole & shortest & ~opening & ~fitted, np.nan, output_mean(values, stride))
        # A ratio that starts as 0 / 0 has an area all the same, unless it grows towards the start.
        removable = opening & ~(values[0] == values[0]) & (abs(values[stride]) <= 2.0 * abs(middle))
        mean = where(removable, middle, mean)
        _note_peak(work, c, values[0], taken & ~taken, taken, start, width)
        _summarise(work, c, values[0], mean, taken, start, width)
    return taken


@compiled
def _disown_spikes(work: Work, lanes: Mask) -> None:
    """Leave an output unknown if it soars where a rising state's polynomial strays to zero.

    A ratio of two such states has a pole there, which the true states do not have.
    """
    n, stride, first, last = work.n, work.n + work.n_outputs + 1, work.scratch, work.sample
    for node in range(1, NODES):
        channels, strays = work.samples + node * stride, lanes & ~lanes
        for i in range(n):
            strays |= lanes & starts_low(work, i) & (channels[i] <= 0.0)
        if not members(strays):
            continue
        evaluate(work, work.outputs, work.y, first)
        evaluate(work, work.outputs, work.y_new, last)
        for j in range(work.n_outputs):
            most = larger(larger(work.noise_bound[n + j], abs(first[j])), abs(last[j]))
            _mark_unresolved(work, n + j, strays & (abs(channels[n + j]) > _SPIKE * most))


@compiled
def follow_multiples(work: Work) -> bool:
    """`follow_outputs` for a linear system's whole step, if each is a multiple of one state.

    They turn where their states do. `followed` keeps the lanes whose factors are positive.
    """
    n, stride, summaries = work.n, work.n + work.n_outputs + 1, is_wanted(work.out_auc)
    ones, first, last = work.samples, work.samples + stride, work.samples + 2 * stride
    turns, means = work.samples + 3 * stride, work.samples + 5 * stride
    for i in range(n):
        ones[i], first[i], last[i] = spread(1.0), work.y[i], work.y_new[i]
        turns[i], turns[stride + i] = work.turn[2 * i], work.turn[2 * i + 1]
    for i in range(n if summaries else 0):
        means[i] = _mean(work, i)
    for point in range(6 if summaries else 5):
        evaluate(work, work.outputs, ones + point * stride, ones + (point * stride + n))
    taken, start, width = work.followed, spread(0.0), spread(1.0)
    for c in range(n, stride - 1):
        taken &= (ones[c] > 0.0) & (ones[c] < 1e100)
    for c in range(n, stride - 1):
        for k in range(2):
            work.turn[2 * c + k] = turns[k * stride + c]
            work.turn_at[2 * c + k] = work.turn_at[2 * work.multiple_of[c - n] + k]
        _open(work, c, first[c], last[c], taken)
        if summaries:
            _note_peak(work, c, first[c], taken & ~taken, taken, start, width)
            _summarise(work, c, first[c], means[c], taken, start, width)
    work.followed = taken
    return True


@compiled
def _fits(work: Work, c: int, hidden: Lanes, active: Mask, first_instant: Mask) -> Mask:
    """Whether an output's samples tell its area and its extremes.

    Sets its `misfit`, what is `allowed`, and its hull.
    """
    values, stride = work.samples + c, work.n + work.n_outputs + 1
    size, least, odd = spread(0.0), spread(np.inf), spread(0.0)
    rises = falls = size > 0.0
    for node in range(NODES):
        value = values[node * stride]
        size, least = larger(size, abs(value)), smaller(least, abs(value))
        odd += where(finite(value), 0.0, 1.0)
        if node:
            change = value - values[(node - 1) * stride]
            rises, falls = rises | (change > 0.0), falls | (change < 0.0)
    work.size[c] = where(active & (size < np.inf), larger(work.size[c], size), work.size[c])
    # A step ends just past a switch, which can leave a remainder just across zero.
    last, before = values[DEGREE * stride], values[(DEGREE - 1) * stride]
    across = ((last < 0.0) & (before > 0.0)) | ((last > 0.0) & (before < 0.0))
    overshot = across & (abs(last) < 1e-10 * work.size[c])
    values[DEGREE * stride] = where(overshot, 0.0, last)
    tolerance, floor = 10.0 * work.rtol, 2.0 * work.noise_bound[c]
    # A trough is placed as accurately as its own depth asks for.
    allowed = tolerance * where(rises & falls, smaller(size, 1e3 * least), size) + floor
    work.allowed[c], work.misfit[c] = allowed, misfit(values, stride) + hidden
    hull, close = work.output_hulls + (c - work.n) * DEGREE, work.misfit[c] <= allowed
    output_hull(values, stride, hull, 1, 1.0)
    if members(active & rises & falls):
        turns = _count_turns(hull, allowed + _HULL_GAIN * work.misfit[c])
        close &= (turns <= 2.0) | ~(rises & falls)
    # Far below its peak, an output that only rises or only falls needs no fit.
    faint = ~(rises & falls) & (work.misfit[c] <= 0.01 * tolerance * work.size[c])
    faint &= hidden <= 10.0 * size
    return close | faint | (odd == NODES) | ((odd > 0.0) & first_instant)


@compiled
def _mark_unresolved(work: Work, c: int, lanes: Mask) -> None:
    """Leave an output's extremes and summaries unknown, if it is undefined or cannot be fitted."""
    work.unresolved[c] = where(lanes, 1.0, work.unresolved[c])
    work.best[c] = where(lanes, np.inf, work.best[c])
    work.best_time[c] = where(lanes, np.nan, work.best_time[c])
    work.area[c] = where(lanes, np.nan, work.area[c])
    never = lanes & (work.negative_time[c] == np.inf)
    work.negative_time[c] = where(never, np.nan, work.negative_time[c])


@compiled
def _count_turns(hull: Rows, slight: Lanes) -> Lanes:
    turns, heading = spread(0.0), spread(0.0)
    for k in range(DEGREE):
        clear = abs(hull[k]) > slight
        turns += where(clear & (hull[k] * heading < 0.0), 1.0, 0.0)
        heading = where(clear, hull[k], heading)
    return turns


@compiled
def _load_powers(work: Work, c: int) -> int:
    """Put a channel's polynomial in `powers`, and return its degree."""
    n, powers, first_rate = work.n, work.powers, work.n + work.n_outputs
    if n <= c < first_rate:
        output_powers(work.samples + c, first_rate + 1, powers, 1, 1.0)
        return DEGREE
    state_powers(work.dense + (c if c < n else c - first_rate), n, powers, 1, 1.0)
    if c < n:
        powers[0] = work.y[c]
        return DENSE_TERMS
    inverse = 1.0 / work.step
    for k in range(DENSE_TERMS):
        powers[k] = (k + 1) * inverse * powers[k + 1]
    return DENSE_TERMS - 1


@compiled
def _value_at(powers: Rows, degree: int, position: Lanes) -> Lanes:
    value = powers[degree]
    for k in range(degree - 1, -1, -1):
        value = value * position + powers[k]
    return value


@inlined
def _find_turns(
    work: Work,
    c: int,
    hull: Rows,
    terms: int,
    slight: Lanes,
    chosen: Mask,
    start: Lanes,
    width: Lanes,
) -> None:
    """Note a channel's first and last turn, or NaN. Slopes below `slight` are not worth it."""
    low = high = hull[0]
    for k in range(1, terms):
        low, high = smaller(low, hull[k]), larger(high, hull[k])
    work.turn_at[2 * c] = work.turn_at[2 * c + 1] = np.nan
    turning = chosen & (low < -slight) & (high > slight)
    if members(turning):
        _locate_turns(work, c, hull, terms, turning, start, width)


@compiled
def _locate_turns(
    work: Work, c: int, hull: Rows, terms: int, turning: Mask, start: Lanes, width: Lanes
) -> None:
    powers = work.powers
    first = last = spread(np.nan)
    for k in range(terms - 1):
        crosses = (hull[k] > 0.0) ^ (hull[k + 1] > 0.0)
        last = where(crosses, k + hull[k] / (hull[k] - hull[k + 1]), last)
        first = where(first == first, first, last)
    degree = _load_powers(work, c)
    for turn in range(2 * c, 2 * c + 2):
        position = (first if turn == 2 * c else last) * (1.0 / (terms - 1))
        # Newton's method. Wherever it ends, that is a value which the channel takes.
        for _ in range(3):
            slope, bend = degree * powers[degree], spread(0.0)
            for k in range(degree - 1, 0, -1):
                bend = bend * position + slope
                slope = slope * position + k * powers[k]
            move = larger(-0.25, smaller(0.25, slope / bend))
            position = larger(0.0, smaller(1.0, position - move))
        value = snap(work, c, _value_at(powers, degree, position))
        if work.n <= c < work.n + work.n_outputs:  # The fit's error must not cross zero either.
            most = work.allowed[c] * work.resting[c - work.n]
            value = where((value <= most) & (value >= -work.allowed[c]), 0.0, value)
        elif c >= work.n:
            value = _true_rate(work, c, position, value, turning)
        if work.crossing and c < work.n + (0 if work.differences else work.n_outputs):
            value = _true_trough(work, c, start + width * position, value, turning)
        work.turn[turn], work.turn_at[turn] = (
            value,
            where(turning, start + width * position, np.nan),
        )
        turning &= last > first
        if not members(turning):
            return


@inlined
def _true_trough(work: Work, c: int, at: Lanes, value: Lanes, turning: Mask) -> Lanes:
    """Read a linear system's turn exactly, where it is too deep for the polynomial's digits."""
    deep = turning & (abs(value) < 1e3 * work.noise_bound[c])
    if not members(deep):
        return value
    work.sample[-1] = work.y[-1] + at * work.step
    work.offset = where(deep, work.elapsed + at * work.step, np.nan)
    call(work, work.read_turn)
    return where(deep, work.sample[c], value)


@compiled
def _true_rate(work: Work, c: int, at: Lanes, value: Lanes, turning: Mask) -> Lanes:
    """Evaluate a rate's extremum from the equations, where the polynomial's slope is too rough."""
    record = (value < work.low[c]) | (value > work.high[c])
    mean = work.dense[c - work.n - work.n_outputs] / work.step
    rough = (work.noise_bound[c] > 100.0 * work.rtol * abs(value)) | (abs(value) < 0.1 * abs(mean))
    doubtful = turning & record & (work.logged | rough) & ~(value == 0.0)
    if not members(doubtful):
        return value
    work.sample[-1] = work.y[-1] + at * work.step
    if work.crossing:
        sample_exactly(work, where(doubtful, work.elapsed + at * work.step, np.nan), work.read_turn)
    else:
        sample(work, at, work.sample, work.outputs)
        sample_rates(work, at, work.sample)
    return where(doubtful, work.sample[c], value)


@inlined
def _open(work: Work, c: int, first: Lanes, last: Lanes, taken: Mask) -> None:
    work.low[c] = where(taken, smaller(work.low[c], first), work.low[c])
    work.high[c] = where(taken, larger(work.high[c], first), work.high[c])
    work.closing[c] = last


@inlined
def _higher(top: Lanes, top_at: Lanes, value: Lanes, at: Lanes) -> tuple[Lanes, Lanes]:
    higher = (at == at) & ~(value <= top) & (value == value)
    return where(higher, value, top), where(higher, at, top_at)


@inlined
def _note_peak(
    work: Work, c: int, first: Lanes, climbs: Mask, taken: Mask, start: Lanes, width: Lanes
) -> None:
    """Keep the time of a channel's maximum. It `climbs` where its rate is known to be positive."""
    top, top_at, last, noise = first, start, work.closing[c], work.noise_bound[c]
    top, top_at = _higher(top, top_at, work.turn[2 * c], work.turn_at[2 * c])
    top, top_at = _higher(top, top_at, work.turn[2 * c + 1], work.turn_at[2 * c + 1])
    top, top_at = _higher(top, top_at, last, start + width)
    jumped = taken & (first > work.best[c] + noise)
    best, phase = where(jumped, first, work.best[c]), where(jumped, _FLAT, work.peak_phase[c])
    # Of peaks that only noise tells apart the first counts, but a rise may be as slow as it likes.
    tied = (phase == _FALLEN) | ((phase == _FLAT) & ~climbs)
    better = taken & (top > best + where(tied, noise, 0.0))
    # Noise also hides a rise along a plateau to a stop.
    plateau = taken & (phase < _FALLEN) & (top - smaller(first, last) <= noise)
    plateau &= (last >= best - noise) & (~(first == last) | (phase == _PLATEAU))
    best, to_stop = where(better, top, best), plateau & work.stopping
    time = work.y[-1] + where(to_stop, start + width, where(better, top_at, start)) * work.step
    work.best[c], work.best_time[c] = (
        best,
        where(jumped | better | to_stop, time, work.best_time[c]),
    )
    phase = where(plateau, _PLATEAU, where(better, _RISING, phase))
    work.peak_phase[c] = where(taken & (last < best - noise), _FALLEN, phase)


@inlined
def _summarise(
    work: Work, c: int, first: Lanes, mean: Lanes, taken: Mask, start: Lanes, width: Lanes
) -> None:
    """Add a piece of the step to a channel's area, and look for its first negative value."""
    work.area[c] += where(taken & (work.step > 0.0), width * work.step * mean, 0.0)
    dips = (work.turn[2 * c] < 0.0) | (work.turn[2 * c + 1] < 0.0)
    dips |= (first < 0.0) | (work.closing[c] < 0.0)
    chosen = dips & taken & (work.negative_time[c] == np.inf)
    if members(chosen):
        _note_negative(work, c, first, chosen, start, width)


@compiled
def _note_negative(
    work: Work, c: int, first: Lanes, chosen: Mask, start: Lanes, width: Lanes
) -> None:
    negative_at = where(work.closing[c] < 0.0, start + width, np.inf)
    for turn in range(2 * c, 2 * c + 2):
        earlier = (work.turn[turn] < 0.0) & (work.turn_at[turn] < negative_at)
        negative_at = where(earlier, work.turn_at[turn], negative_at)
    negative_at = where(first < 0.0, start, negative_at)
    crossing = chosen & (negative_at < np.inf)
    if members(crossing):
        degree, left, right = _load_powers(work, c), spread(0.0), (negative_at - start) / width
        for _ in range(32):
            middle = 0.5 * (left + right)
            below = _value_at(work.powers, degree, middle) < 0.0
            left, right = where(below, left, middle), where(below, middle, right)
        time = work.y[-1] + (start + width * left) * work.step
        work.negative_time[c] = where(crossing, time, work.negative_time[c])


@inlined
def _with_turn(
    work: Work, turn: int, at: Lanes, chosen: Mask, low: Lanes, high: Lanes
) -> tuple[Lanes, Lanes]:
    passed = chosen & (work.turn_at[turn] <= at)
    value = where(passed, work.turn[turn], np.nan)
    work.turn_at[turn] = where(passed, np.nan, work.turn_at[turn])
    return smaller(low, value), larger(high, value)


@inlined
def carry_extremes(
    work: Work, first: int, stop: int, at: Lanes, values: Rows, chosen: Mask
) -> None:
    """Carry some channels' extremes to the share `at` of the step, where they have `values`."""
    for c in range(first, stop):
        low, high = smaller(work.low[c], values[c]), larger(work.high[c], values[c])
        # Which lanes have passed a turn is too hard to foresee for a branch to pay.
        low, high = _with_turn(work, 2 * c, at, chosen, low, high)
        low, high = _with_turn(work, 2 * c + 1, at, chosen, low, high)
        work.low[c] = where(chosen, low, work.low[c])
        work.high[c] = where(chosen, high, work.high[c])
