"""SBML models against closed forms."""

import re

import libsbml
import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc

TIMES = np.arange(5.0)
DERIVED = {"size": 2, "parameters": {"k": 0.5, "supply": 3}, "start": {"A": "supply / k"}}


def test_values_of_the_file_follow_its_initial_assignments(sbml_file):
    system = ppc.read_sbml(sbml_file(**DERIVED))
    assert system.params == {"cell": 2, "k": 0.5, "supply": 3}
    assert system.initial == {"A": 6, "B": 0}
    with pytest.raises(TypeError):
        system.params["k"] = 1


@pytest.mark.parametrize(
    ("old", "new", "name", "expected"),
    [
        (r"(?s)<kineticLaw>.*</kineticLaw>", "", "decay", 2 * TIMES),
        (r'"B" stoichiometry="1"', '"B" id="made"', "made", 16 * (1 - np.exp(-TIMES / 2))),
        (
            r'"B" stoichiometry="1"',
            '"B"',
            "decay.product.B.stoichiometry",
            16 * (1 - np.exp(-TIMES / 2)),
        ),
    ],
)
def test_an_undefined_rate_or_stoichiometry_needs_a_value(
    sbml_file, draw, old, new, name, expected
):
    path = sbml_file()
    path.write_text(re.sub(old, new, path.read_text()))
    with pm.Model(), pytest.raises(ValueError, match=f"no value for {name}.*params"):
        ppc.read_sbml(path).build("system", times=TIMES)
    with pm.Model() as model:
        ppc.read_sbml(path).build("system", times=TIMES, params={name: 2})
    np.testing.assert_allclose(np.ravel(draw(model)["B"]), expected, rtol=1e-4)


def test_initial_assignments_follow_a_prior(sbml_file, draw):
    with pm.Model() as model:
        k = pm.Uniform("k", 0.5, 2)
        built = ppc.read_sbml(sbml_file(**DERIVED)).build("system", times=TIMES, params={"k": k})
    views = {f"{name}_{view}" for name in "AB" for view in ("amount", "concentration")}
    assert set(built) == {"A", "B", "decay", *views}
    prior = draw(model, 20)
    expected = 3 / prior["k"] * np.exp(-prior["k"] * prior["time"] / 2)
    np.testing.assert_allclose(prior["A"], expected, rtol=1e-4)
    np.testing.assert_allclose(prior["A_amount"], 2 * expected, rtol=1e-4)
    np.testing.assert_allclose(prior["decay"], prior["k"] * expected, rtol=1e-4)


def test_overrides_doses_and_dims_work_together(sbml_file, draw):
    with pm.Model(coords={"subject": ["a", "b"]}) as model:
        ppc.read_sbml(sbml_file(**DERIVED)).build(
            "system",
            times=TIMES,
            params={"supply": pm.Data("supply", [1.0, 2.0], dims="subject"), "k": 2},
            initial={"B": 1},
            doses=[ppc.Dose("A", 5, time=3)],
            dims="subject",
        )
    prior = draw(model)
    expected = np.outer([0.5, 1], np.exp(-TIMES)) + 5 * np.exp(3 - TIMES) * (TIMES >= 3)
    np.testing.assert_allclose(prior["A"], expected, rtol=1e-4)
    np.testing.assert_allclose(prior["B"].sel(time=0), 1)


def test_a_growing_compartment_dilutes_and_local_parameters_can_be_set(sbml_file, simulate):
    reactions = {"decay": ("A -> B", "k * A * cell", {"k": 9})}
    path = sbml_file(rules={"cell": "1 + time"}, reactions=reactions)
    solved = simulate(path, TIMES, params={"decay.k": 0.3}, outputs=["A"])
    np.testing.assert_allclose(solved["A"], 8 * np.exp(-0.3 * TIMES) / (1 + TIMES), rtol=1e-6)
    assert "decay" not in solved


def test_a_model_without_states_has_its_rules_as_outputs(sbml_file, simulate):
    path = sbml_file(
        species={},
        reactions={},
        parameters={"y": None, "limit": np.inf},
        functions={"square": "lambda(x, x * x)"},
        rules={"y": "min(square(time), limit)"},
    )
    np.testing.assert_allclose(simulate(path, TIMES)["y"], TIMES**2)


@pytest.mark.parametrize(("level", "version"), [(1, 2), (2, 1), (2, 4), (3, 1)])
def test_every_level_gives_the_same_solution(sbml_file, simulate, level, version):
    path = sbml_file(size=2, reactions={"decay": ("A -> B", "cell * k * A^2")})
    document = libsbml.readSBMLFromFile(str(path))
    assert document.setLevelAndVersion(level, version, False)
    path.write_text(libsbml.writeSBMLToString(document))
    solved = simulate(path, TIMES, outputs=[])
    np.testing.assert_allclose(solved["A"], 8 / (1 + 4 * TIMES), rtol=1e-6)


def test_a_short_pulse_is_not_stepped_over(sbml_file, simulate):
    pulse = "piecewise(1000, time > 50 && time < 50 + k, 0)"
    path = sbml_file(parameters={"k": 0.001}, reactions={"pulse": ("-> B", pulse)})
    assert simulate(path, [100], outputs=[])["B"].item() == pytest.approx(1)


@pytest.mark.parametrize(
    ("parts", "options", "message"),
    [
        ({}, {"params": {"K": 1}}, "no parameter or species 'K'. Did you mean 'k'"),
        ({}, {"params": {"decay": 1}}, "'decay' is a reaction"),
        ({}, {"outputs": ["C"]}, "`outputs` names 'C'"),
        ({"parameters": {"k": None}}, {}, "gives no value for k"),
        (DERIVED, {"units": {"k": "1/h"}}, "initial assignment of 'A'"),
        (DERIVED, {"params": {"k": {"a": 1, "b": 2}}}, "computes a starting value from k"),
    ],
)
def test_build_names_what_is_wrong(sbml_file, parts, options, message):
    system = ppc.read_sbml(sbml_file(**parts))
    with pm.Model(), pytest.raises(ValueError, match=message):
        system.build("system", times=TIMES, **options)


def test_a_variable_named_after_a_dimension_of_the_draws_gets_an_underscore(sbml_file, simulate):
    path = sbml_file(parameters={"k": 0.5, "chain": 2})
    assert simulate(path, [1], outputs=["chain"])["chain_"].item() == 2
