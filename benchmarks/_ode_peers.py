"""Other solvers, each set up as its documentation advises for many solves of one model.

A peer takes a workload and yields `(method, solver)`. `solver(rtol)` gives a function from
parameters `(draw, parameter)` to values `(draw, time, state)`.
"""

from functools import partial
from unittest.mock import patch

import numba
import numpy as np
import pymc as pm
import sympy
from scipy.integrate import odeint

ATOL_PER_RTOL = 1e-3
# Ours, for a small system.
MAX_STEPS = 100_000


def _expressions(workload):
    y, p = sympy.symbols(workload.states), sympy.symbols(workload.params)
    return y, p, workload.rates(y, p)


def _initial(workload, params):
    return np.stack(np.broadcast_arrays(params[:, 0], *workload.initial(params.T))[1:], axis=-1)


def _one_by_one(workload, interval):
    def solve(params):
        pairs = zip(_initial(workload, params), params, strict=True)
        return np.array([workload.follow(y, lambda y, p=p: interval(y, p)) for y, p in pairs])

    return solve


def heyoka(workload):
    import heyoka as hy

    y, width = hy.make_vars(*workload.states, "unused")[:-1], hy.recommended_simd_size()
    rates = workload.rates(y, [hy.par[k] for k in range(len(workload.params))])
    grid = np.repeat(workload.times[:, None], width, axis=1)

    def solver(rtol):
        system, start = list(zip(y, rates, strict=True)), np.ones((len(y), width))
        taylor = hy.taylor_adaptive_batch(system, start, tol=rtol, fast_math=True)

        def interval(y):
            taylor.set_time(0.0)
            taylor.state[:] = y.T
            return taylor.propagate_grid(grid)[1].transpose(2, 0, 1)

        def solve(params):
            initial, parts = _initial(workload, params), []
            for k in range(0, len(params), width):
                taylor.pars[:] = params[k : k + width].T
                parts.append(workload.follow(initial[k : k + width], interval))
            return np.concatenate(parts)

        return solve

    yield "Taylor", solver


def cyrk(workload):
    from CyRK import nb_diffeq_addr, nbsolve2_ivp

    y, p, rates = _expressions(workload)
    function = numba.njit(sympy.lambdify([*y, *p], tuple(rates), "math", cse=True))
    values = [f"y[{k}]" for k in range(len(y))] + [f"p[{k}]" for k in range(len(p))]
    targets = "".join(f"dy[{k}], " for k in range(len(y)))
    scope = {"function": function}
    exec(f"def diffeq(dy, t, y, p): {targets} = function({', '.join(values)})", scope)
    address = nb_diffeq_addr(scope["diffeq"])
    design = (workload.times, workload.kept, workload.doses or 1, float(workload.amount))

    def solver(method):
        return lambda rtol: (
            lambda params: _cyrk_loop(nbsolve2_ivp)(
                address, method, rtol, _initial(workload, params), params, *design
            )
        )

    for method in ["LSODA"] if workload.stiff else ["LSODA", "Tsit5", "Vern7", "DOP853"]:
        yield method, solver(method)


_loops = {}


def _cyrk_loop(solve):
    def loop(address, method, rtol, initial, params, times, kept, intervals, amount):
        values = np.empty((len(params), intervals * kept, initial.shape[1]))
        for draw in range(len(params)):
            y = initial[draw].copy()
            for k in range(intervals):
                y[0] += amount
                result = solve(
                    address, (0.0, times[-1]), y, method, times,
                    args=params[draw], rtol=rtol, atol=rtol * ATOL_PER_RTOL,
                )  # fmt: skip
                piece = result.y
                values[draw, k * kept : (k + 1) * kept] = piece.T[:kept]
                y = piece[:, -1].copy()
                result.free()
        return values

    return _loops.setdefault(solve, numba.njit(loop))


def pydiffsol(workload):
    import pydiffsol as ds

    class Printer(sympy.printing.StrPrinter):
        def _print_Pow(self, power):
            return f"pow({self._print(power.base)}, {self._print(power.exp)})"

        def _print_Symbol(self, symbol):
            return symbol.name.replace("y", "state")

    rates, text = _expressions(workload)[2], Printer().doprint
    starts = [f"start{k}" for k in range(len(rates))]
    inputs = ", ".join(f"{name} = 1" for name in [*workload.params, *starts])
    states = ", ".join(f"state{k} = {start}" for k, start in enumerate(starts))
    code = f"in_i {{ {inputs} }} u_i {{ {states} }} F_i {{ {', '.join(map(text, rates))} }}"
    ode = ds.Ode(code, matrix_type=ds.nalgebra_dense)

    def solver(method):
        def at(rtol):
            ode.ode_solver, ode.rtol, ode.atol = getattr(ds, method), rtol, rtol * ATOL_PER_RTOL
            return _one_by_one(
                workload, lambda y, p: ode.solve_dense(np.concatenate([p, y]), workload.times).ys.T
            )

        return at

    for method in ["bdf"] if workload.stiff else ["bdf", "tsit45"]:
        yield method, solver(method)


def roadrunner(workload):
    import libsbml
    import roadrunner as rr

    document = libsbml.SBMLDocument(3, 2)
    model = document.createModel()
    for name in [*workload.states, *workload.params]:
        parameter = model.createParameter()
        parameter.setId(name)
        parameter.setValue(1)
        parameter.setConstant(name in workload.params)
    for state, rate in zip(workload.states, _expressions(workload)[2], strict=True):
        rule = model.createRateRule()
        rule.setVariable(state)
        rule.setMath(libsbml.parseL3Formula(str(rate).replace("**", "^")))
    runner = rr.RoadRunner(libsbml.writeSBMLToString(document))
    runner.timeCourseSelections = workload.states
    runner.integrator.maximum_num_steps = MAX_STEPS
    ids, times = runner.model.getGlobalParameterIds(), workload.times.tolist()
    places = np.array([ids.index(name) for name in [*workload.states, *workload.params]], np.int32)

    def interval(y, p):
        runner.model.setGlobalParameterValues(places, np.concatenate([y, p]))
        return np.asarray(runner.simulate(times=times))

    def solver(rtol):
        runner.integrator.relative_tolerance = rtol
        runner.integrator.absolute_tolerance = rtol * ATOL_PER_RTOL
        return _one_by_one(workload, interval)

    yield "CVODE", solver


def diffrax_solve(workload, rtol, **options):
    """One draw's solve as a JAX function of its parameters."""
    import diffrax as dx
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    term = dx.ODETerm(lambda t, y, p: jnp.stack(workload.rates(y, p)))
    options |= {
        "saveat": dx.SaveAt(ts=workload.times),
        "stepsize_controller": dx.PIDController(rtol, rtol * ATOL_PER_RTOL),
        "max_steps": MAX_STEPS,
    }
    method = dx.Kvaerno5() if workload.stiff else dx.Tsit5()

    def solve(p):
        def interval(y, _):
            y = y.at[0].add(workload.amount)
            piece = dx.diffeqsolve(term, method, 0, workload.times[-1], None, y, p, **options).ys
            return piece[-1], piece[: workload.kept]

        start = jnp.array(workload.initial(p))
        return jax.lax.scan(interval, start, length=workload.doses or 1)[1].reshape(-1, len(start))

    return solve


def diffrax(workload):
    import jax

    def solver(rtol):
        solve = jax.jit(jax.vmap(diffrax_solve(workload, rtol)))
        return lambda params: np.asarray(solve(params))

    yield ("Kvaerno5" if workload.stiff else "Tsit5"), solver


def at_tolerance(rtol):
    """A context in which `pm.ode` solves to this tolerance. It has no setting for that."""
    options = {"rtol": rtol, "atol": rtol * ATOL_PER_RTOL, "mxstep": MAX_STEPS}
    return patch("scipy.integrate.odeint", partial(odeint, **options))


def stock(workload):
    """`pm.ode`, which always solves for the sensitivities too."""
    sizes = {"n_states": len(workload.states), "n_theta": len(workload.params)}
    ode = pm.ode.DifferentialEquation(
        lambda y, t, p: workload.rates(y, p), workload.times[1:], **sizes
    )

    def solver(rtol):
        def interval(y, p):
            with at_tolerance(rtol):
                return np.vstack([y, ode._simulate(y, p)[0]])

        return _one_by_one(workload, interval)

    yield "LSODA", solver


def peers_for(workload):
    """The peers that stand a chance. Taylor series cannot take on the stiffest problems."""
    if len(workload.states) >= 20:
        return {"libRoadRunner": roadrunner, "CyRK": cyrk}
    peers = {"CyRK": cyrk, "pydiffsol": pydiffsol, "libRoadRunner": roadrunner, "diffrax": diffrax}
    if workload.name in ("biomarker", "TMDD", "Friberg"):
        peers["pm.ode"] = stock
    return peers if workload.name == "Robertson" else {"heyoka": heyoka, **peers}
