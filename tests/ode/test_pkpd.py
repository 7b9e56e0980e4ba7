import numpy as np
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import expm
from scipy.special import lambertw

import ppc_bio as ppc
from ppc_bio import pkpd

TIMES = np.array([0.5, 2.0, 20.0])


@pytest.fixture
def solve(agreed, value):
    def run(equations, initial, times=TIMES, **options):
        with pm.Model():
            solved = ppc.ODE(
                "x",
                lambda t, y, p: equations(y),
                initial=initial,
                params={},
                times=times,
                **options,
            )
        agreed(next(iter(solved.values())))
        return {name: value(trajectory) for name, trajectory in solved.items()}

    return run


def test_absorption_as_fast_as_elimination(solve):
    solved = solve(
        lambda y: pkpd.combine(pkpd.absorption(y, 0.05), pkpd.one_compartment(y, 1, 20)),
        {"depot": 0, "central": 0},
        doses=[ppc.Dose("depot", 100)],
    )
    assert_allclose(solved["central"][-1] / 20, 1.83940, rtol=1e-5)


@pytest.mark.parametrize("size", [2, 3])
def test_compartments_follow_the_matrix_exponential(solve, size):
    q3 = 0.5 * (size == 3)
    rates = np.array([[-(2 + 4 + q3), 4, q3], [4, -4, 0], [q3, 0, -q3]]) / [10, 30, 80]
    states = ["central", "peripheral", "deep"][:size]
    piece = pkpd.two_compartment if size == 2 else pkpd.three_compartment
    arguments = [2, 10, 4, 30, 0.5, 80][: 2 * size]
    solved = solve(lambda y: piece(y, *arguments), dict.fromkeys(states, 0) | {"central": 1})
    expected = np.array([expm(rates * t)[:size, 0] for t in TIMES]).T
    assert_allclose([solved[state] for state in states], expected, rtol=1e-5)


def test_saturable_elimination_follows_lambert_w(solve):
    solved = solve(lambda y: pkpd.saturable_elimination(y, 8, 2, 10), {"central": 100})
    expected = 10 * 2 * lambertw(5 * np.exp(5 - 0.4 * TIMES)).real
    assert_allclose(solved["central"], expected, rtol=1e-5)


def test_emax_and_hill():
    conc = np.array([0, 3, 6, 1e9])
    assert_allclose(pkpd.emax(conc, 2, 3), [0, 1, 4 / 3, 2])
    assert_allclose(pkpd.hill(conc, 2, 3, 3), [0, 1, 16 / 9, 2])


@pytest.mark.parametrize(
    ("kind", "kin", "kout"), [(1, 9, 0.4), ("II", 12, 0.3), (3, 15, 0.4), ("IV", 12, 0.5)]
)
def test_indirect_responses(solve, kind, kin, kout):
    solved = solve(lambda y: pkpd.indirect_response(y, 12, 0.4, 0.25, kind), {"response": 30})
    expected = kin / kout + (30 - kin / kout) * np.exp(-kout * TIMES)
    assert_allclose(solved["response"], expected, rtol=1e-5)


def test_an_unknown_kind_of_response():
    with pytest.raises(ValueError, match="`kind` is 5"):
        pkpd.indirect_response({"response": 1}, 1, 1, 0, 5)


@pytest.mark.parametrize("volume", [None, 3])
def test_tmdd_conserves_target_and_ligand(solve, volume):
    """With equal loss rates, total target stays at its baseline and total ligand just decays."""
    solved = solve(
        lambda y: pkpd.tmdd(y, kel=0.2, kon=100, koff=1, ksyn=1, kdeg=0.2, kint=0.2, v=volume),
        {"ligand": 100, "receptor": 5, "complex": 0},
    )
    assert_allclose(solved["receptor"] + solved["complex"], 5, rtol=1e-5)
    total = solved["ligand"] + (volume or 1) * solved["complex"]
    assert_allclose(total, 100 * np.exp(-0.2 * TIMES), rtol=1e-5)
    assert solved["complex"][0] > 4.9


@pytest.mark.parametrize("effect", [0, 0.1])
def test_friberg_settles_where_feedback_offsets_the_drug(solve, effect):
    solved = solve(lambda y: pkpd.friberg(y, 125, 5, 0.17, effect), pkpd.friberg_initial(5), [2e4])
    assert_allclose(solved["circulating"], 5 * (1 - effect) ** (1 / 0.17), rtol=1e-5)
