"""The channels at any point of the last step, with round-off around zero removed."""

from ._lanes import Lanes, larger, smaller, where
from ._linking import compiled
from ._work import Rows, Work, evaluate


@compiled
def measure_blur(work: Work, stiff: bool) -> None:
    """Fill `blur` with how far each channel may be off in this step."""
    n, first_rate = work.n, work.n + work.n_outputs * work.copies
    for i in range(n):
        work.blur[i] = work.noise[i]
    if work.n_outputs:
        evaluate(work, work.blur_outputs, work.ahead, work.blur + n)
        for c in range(n, n + work.n_outputs):
            work.blur[c] = where(work.blur[c] < 1e300, work.blur[c], 0.0)
    if work.wants_rates:
        blur = work.blur + first_rate
        evaluate(work, work.blur_rates, work.ahead, blur)
        for i in range(n):
            blur[i] = larger(0.0, blur[i])
            if stiff:
                blur[i] = smaller(blur[i], work.noise[i] / work.step)


@compiled
def sample(work: Work, at: Lanes, channels: Rows, stiff: bool, exact: bool) -> None:
    """Fill `channels`, whose time is set, at the share `at` of the step.

    An `exact` sample takes each switch as written, and any other takes this stretch's side of it.
    """
    n, dense, rest = work.n, work.dense, 1.0 - at
    for i in range(n):
        inner = dense[3 * n + i]
        if not stiff:
            inner += at * (dense[4 * n + i] + rest * (dense[5 * n + i] + at * dense[6 * n + i]))
        inner = dense[n + i] + at * (dense[2 * n + i] + rest * inner)
        value = work.y[i] + at * (dense[i] + rest * inner)
        channels[i] = where((value < 0.0) & (value >= -work.blur[i]), 0.0, value)
    if work.n_outputs:
        evaluate(work, work.exact_outputs if exact else work.outputs, channels, channels + n)
        for c in range(n, n + work.n_outputs):
            value = channels[c]
            channels[c] = where((value < 0.0) & (value >= -work.blur[c]), 0.0, value)
    if not work.wants_rates:
        return
    rates, blur = channels + (n + work.n_outputs), work.blur + (n + work.n_outputs)
    evaluate(work, work.exact_rates if exact else work.rates, channels, rates)
    inverse, both = 1.0 / work.step, at * rest
    for i in range(n):
        rate = rates[i]
        if stiff:
            # Fast reactions magnify the states' error, which the polynomial's own slope escapes.
            inner = dense[n + i] + at * dense[2 * n + i] + 2.0 * both * dense[3 * n + i]
            slope = (dense[i] + (rest - at) * inner + both * dense[2 * n + i]) * inverse
            rate = where(blur[i] * work.step > 0.999 * work.noise[i], slope, rate)
        rates[i] = where(abs(rate) <= blur[i], 0.0, rate)
