"""How much round-off in the rates scatters each state. No step size can do better."""

from .._workspace import NOISE
from ._lanes import Lanes, Mask, finite, members, spread, where
from ._linking import compiled, inlined
from ._work import Work, evaluate

# The methods' estimates of their error magnify round-off in the rates by about this much.
_ROUND_OFF_GAIN = 4.0
_PROPAGATION_LINKS = 3  # Further down a chain of states, the steps have smoothed it out.


@compiled
def measure_round_off(work: Work, lanes: Mask) -> None:
    """Fill `rounding_error` with the effect of round-off in the rates, and add it to `noise`."""
    evaluate(work, work.round_off, work.y, work.scratch)
    matters = spread(0.0) > 0.0
    for i in range(work.n):
        work.rounding_error[i] = _ROUND_OFF_GAIN * _effect_on_state(work, i, work.scratch[i], lanes)
        matters |= work.rounding_error[i] > 0.01 * work.rtol * abs(work.y[i]) + work.atol[i]
    if members(matters):
        _propagate_round_off(work, matters)
    for i in range(work.n_states):
        work.noise[i] += NOISE * work.rounding_error[i]
    work.noisy = (work.noisy & ~lanes) | matters
    work.unchecked_steps = where(lanes, 0.0, work.unchecked_steps)


@compiled
def _propagate_round_off(work: Work, lanes: Mask) -> None:
    """The rates that read a state which round-off scatters are scattered too."""
    noise, own = work.rate_noise, work.noise_bound  # Free until the step is recorded.
    for i in range(work.n_states):
        noise[i], own[i] = work.noise[i], work.rounding_error[i]
    # Round a fast loop, which damps errors, this estimate would grow with every link.
    for _ in range(1 if work.stepping_stiff else _PROPAGATION_LINKS):
        for i in range(work.n_states):
            work.noise[i] = work.rounding_error[i]
        evaluate(work, work.noise_of_rates, work.y, work.scratch)
        for i in range(work.n_states):
            work.rounding_error[i] = own[i] + _effect_on_state(work, i, work.scratch[i], lanes)
    for i in range(work.n_states):
        work.noise[i] = noise[i]


@inlined
def _effect_on_state(work: Work, i: int, rate: Lanes, lanes: Mask) -> Lanes:
    """How far an error in its rate moves a state in this step. A fast state forgets it."""
    damping = work.damping[i] if work.stepping_stiff else spread(0.0)
    change = rate * work.step / (1.0 + work.step * where(finite(damping), damping, 0.0))
    if work.decaying:
        lanes &= work.inverse[i] == 0.0
    return where(lanes & finite(change), change, 0.0)
