"""The channels at any point of the last step, with round-off around zero removed."""

from typing import Any

from ._lanes import Lanes, larger, smaller, where
from ._linking import compiled
from ._work import Rows, Work, evaluate

# The slope of a step's polynomial is off by up to this many times its error, over the step size.
_SLOPE_ERROR = 20.0


@compiled
def measure_blur(work: Work) -> None:
    """Fill `blur` with how far each channel may be off in this step."""
    n = work.n
    for i in range(n):
        work.blur[i] = work.noise[i]
    if work.n_outputs:
        evaluate(work, work.blur_outputs, work.ahead, work.blur + n)
        for c in range(n, n + work.n_outputs):
            work.blur[c] = where(work.blur[c] < 1e300, work.blur[c], 0.0)
    if work.wants_rates:
        blur, inverse = work.blur + (n + work.n_outputs), 1.0 / work.step
        evaluate(work, work.blur_rates, work.ahead, work.rate_blur)
        for i in range(n):
            own = larger(0.0, _SLOPE_ERROR * abs(work.dense_error[i]) * inverse)
            blur[i] = own + larger(0.0, smaller(work.rate_blur[i], work.noise[i] * inverse))


@compiled
def snap(work: Work, c: int, value: Lanes) -> Lanes:
    """Zero in place of a negative value, or of any rate, that cannot be told from zero."""
    most = work.blur[c] if c >= work.n + work.n_outputs * work.copies else 0.0 * work.blur[c]
    return where((value <= most) & (value >= -work.blur[c]), 0.0, value)


@compiled
def sample(work: Work, at: Lanes, channels: Rows, outputs: Any) -> None:
    """Fill in the states and outputs of `channels`, whose time is set, at a share of the step."""
    n, dense, rest = work.n, work.dense, 1.0 - at
    for i in range(n):
        inner = dense[4 * n + i] + rest * (dense[5 * n + i] + at * dense[6 * n + i])
        inner = dense[n + i] + at * (dense[2 * n + i] + rest * (dense[3 * n + i] + at * inner))
        channels[i] = snap(work, i, work.y[i] + at * (dense[i] + rest * inner))
    if work.n_outputs:
        evaluate(work, outputs, channels, channels + n)
        for c in range(n, n + work.n_outputs):
            channels[c] = snap(work, c, channels[c])


@compiled
def sample_rates(work: Work, at: Lanes, channels: Rows) -> None:
    """Add the rates to a sample."""
    n, dense, first = work.n, work.dense, work.n + work.n_outputs
    evaluate(work, work.exact_rates, channels, channels + first)
    inverse, both = 1.0 / work.step, at * (1.0 - at)
    for i in range(n):
        rate = channels[first + i]
        if work.stepping_stiff:
            # Fast reactions magnify the states' error, which the polynomial's own slope escapes.
            inner = dense[n + i] + at * dense[2 * n + i] + 2.0 * both * dense[3 * n + i]
            slope = (dense[i] + (1.0 - 2.0 * at) * inner + both * dense[2 * n + i]) * inverse
            rate = where(work.rate_blur[i] * work.step > 4.0 * work.noise[i], slope, rate)
        channels[first + i] = snap(work, first + i, rate)
