"""Checks of a posterior, on chains whose law is known."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import signal, stats

import ppc_bio as ppc
from ppc_bio.diagnostics import Count
from ppc_bio.diagnostics._mixing import efficiency, mixing_of, slow_elements


def chains(rho=0.0, shape=(4, 1000), seed=0):
    """Stationary autoregressions, each draw a standard normal."""
    noise = np.random.default_rng(seed).normal(size=shape)
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=1)


def fit(dims=None, coords=None, **groups):
    return az.from_dict(groups, dims=dims, coords=coords)


def posterior(**values):
    return fit(posterior=values)


def words(thing):
    return " ".join(str(thing).split())


def covers(row, truth):
    # Three standard errors, since a test must not miss once in twenty.
    return abs(row.probability - truth) < 3.3 * row.mcse


def metropolis(law, step, runs, rng):
    at, draws = law.rvs(size=(runs, 4), random_state=rng), []
    for _ in range(1000):
        proposed = at + step * rng.normal(size=at.shape)
        accepted = np.log(rng.random(at.shape)) < law.logpdf(proposed) - law.logpdf(at)
        draws.append(at := np.where(accepted, proposed, at))
    return np.stack(draws, axis=2)


@pytest.mark.parametrize("kind", ["autoregression", "heavy tails"])
def test_intervals_cover_on_autocorrelated_chains(kind):
    if kind == "autoregression":
        law, runs = stats.norm, [chains(0.9, seed=seed) for seed in range(300)]
    else:
        law, runs = stats.t(3), metropolis(stats.t(3), 1.5, 300, np.random.default_rng(1))
    covered, naive = [], []
    for run in runs:
        mixing = mixing_of([("x", run)], 0)
        if mixing.chains_agree and mixing.long_enough:
            for truth in (0.5, 0.1, 0.02, 0.002):
                hits = run > law.isf(truth)
                worth = efficiency(hits, mixing.effective_draws / run.size)
                for found, own in ((covered, worth), (naive, 1)):
                    low, high = Count(hits.sum(), 0, run.size, efficiency=own).interval
                    found.append(low <= truth <= high)
    assert len(covered) > 4 * 250
    assert np.reshape(covered, (-1, 4)).mean(axis=0).min() > 0.925
    assert np.mean(naive) < 0.7


def test_each_row_has_the_effective_size_of_its_own_indicator():
    x = np.stack([chains(0.8), chains(0, seed=1), chains(0.5, seed=2)], axis=2)
    tree = fit(posterior={"x": x}, dims={"x": ["gene"]}, coords={"gene": ["a", "b", "c"]})
    table = ppc.check(tree, ppc.Plausible("x", upper=0.5, by="gene", tolerate=0.5)).table
    sizes = np.minimum([az.ess((x > 0.5)[..., at] * 1.0, method="mean") for at in range(3)], 4000)
    np.testing.assert_allclose(table.effective_draws, sizes)
    np.testing.assert_allclose(table.probability, (x > 0.5).mean(axis=(0, 1)))
    np.testing.assert_allclose(table.mcse**2, table.probability * (1 - table.probability) / sizes)


def test_no_violation_in_slow_chains_is_weak_evidence():
    check = ppc.Plausible("x", upper=6, tolerate=0.005)
    assert ppc.check(posterior(x=chains(0)), check).ok
    slow = ppc.check(posterior(x=chains(0.9)), check)
    assert slow.table.verdict.item() == "undecided"
    assert slow.table.effective_draws.item() < 400


def one_chain_apart(x):
    return x + (np.arange(4) == 3)[:, None] * 2.0


UNMIXED = {
    "one chain elsewhere": (one_chain_apart(chains()), "NOT MIXED"),
    "one chain wider": (chains() * np.array([1, 1, 1, 6])[:, None], "NOT MIXED"),
    "a drift in a single chain": (chains()[:1] + np.linspace(0, 4, 1000), "NOT MIXED"),
    "each stuck at its start": (np.repeat(chains()[:, :1], 1000, axis=1), "NOT MIXED"),
    "too few draws": (chains()[:, :20], "CHAINS"),
    "a single draw": (chains()[:, :1], "TOO SHORT"),
}


@pytest.mark.filterwarnings("ignore:Found chain dimension")
@pytest.mark.parametrize(("other", "title"), UNMIXED.values(), ids=UNMIXED)
def test_chains_that_have_not_mixed_decide_nothing(other, title):
    tree = posterior(x=chains(shape=other.shape, seed=5), other=other)
    checks = [ppc.Plausible("x", upper=9), ppc.Plausible("x", upper=-9, tolerate=0.5)]
    report = ppc.check(tree, checks)
    assert report.table.verdict.tolist() == ["undecided"] * 2
    assert title in str(report)
    assert ppc.check(report, checks).table.verdict.tolist() == ["undecided"] * 2


def test_one_unmixed_element_is_found_among_thousands():
    x = chains(shape=(4, 200, 3000))
    assert ppc.check(posterior(x=x), ppc.Plausible("x", upper=9)).ok
    x[..., 1234] = one_chain_apart(x[..., 1234])
    assert "disagree about x[1234]" in words(ppc.check(posterior(x=x), ppc.Plausible("x", upper=9)))
    x[..., 77] *= np.array([1, 1, 1, 6])[:, None]
    assert {77, 1234} <= {*slow_elements(x)}


def test_parameters_that_look_mixed_can_hide_an_outcome_that_has_not():
    x = chains()
    tree = posterior(x=x, y=x * np.array([1, 1, 1, -1])[:, None])
    checks = [ppc.Plausible(lambda d: d["x"] * d["y"], lower=0), ppc.Plausible("x", upper=9)]
    assert ppc.check(tree, checks).table.verdict.tolist() == ["undecided", "pass"]


def test_a_divergence_decides_nothing():
    diverging = np.zeros((4, 1000), bool)
    tree = fit(posterior={"x": chains()}, sample_stats={"diverging": diverging})
    check = ppc.Plausible("x", upper=9)
    assert ppc.check(tree, check).ok
    diverging[2, 7] = True
    report = ppc.check(fit(posterior={"x": chains()}, sample_stats={"diverging": diverging}), check)
    for own in (report, ppc.check(report, check)):
        assert own.table.verdict.item() == "undecided"
        assert "1 of the transitions diverged" in words(own)


def test_a_parameter_that_never_moved_is_stuck():
    with pm.Model() as model:
        pm.Normal("x"), pm.Normal("still")
    tree = posterior(x=chains(), still=np.zeros((4, 1000)))
    assert not ppc.check(tree, ppc.Plausible("x", upper=9), model=model).ok


def decay(dose=100, times=(1, 2, 4), observed=None, data=False):
    with pm.Model() as model:
        k = pm.LogNormal("k", 0, 3)
        dose = pm.Data("dose", float(dose)) if data else dose
        solved = ppc.ODE(
            "pk",
            lambda t, y, p: {"depot": -2 * p.k * y.depot, "C": 2 * p.k * y.depot - p.k * y.C},
            initial={"depot": dose, "C": 0},
            params={"k": k},
            times=times,
        )
        pm.LogNormal("y", pm.math.log(solved["C"]), 0.2, observed=observed, dims="time")
    return model


@pytest.fixture(scope="module")
def decay_fit():
    """log k is normal with mean -1 and sd 0.3."""
    k = np.exp(-1 + 0.3 * chains(0.5))
    left = np.exp(-k[..., None] * [1, 2, 4])
    return fit(
        posterior={"k": k, "C": 200 * (left - left**2)},
        observed_data={"y": np.array([40.0, 50, 35])},
        dims={"C": ["time"], "y": ["time"]},
        coords={"time": [1, 2, 4]},
    )


def test_the_model_shows_what_happens_between_outputs(decay_fit):
    # The peak is half of the dose whatever the rate, and falls between the outputs.
    model, check = decay(observed=[40, 50, 35]), ppc.Plausible("C", upper=49.99)
    report = ppc.check(decay_fit, check, model=model, random_seed=1)
    assert report.table.probability.item() > 0.995
    assert str(report).startswith("Posterior predictive check: 1 fail")
    assert "prior" not in str(report) + str(report.explain())
    assert report.idata["observed_data"]["y"].values.tolist() == [40, 50, 35]
    noise = np.log(report["y"] / report["C"])
    assert stats.kstest(noise.values.ravel(), stats.norm(0, 0.2).cdf).pvalue > 0.001
    np.testing.assert_array_equal(report["k"], decay_fit["posterior"]["k"])


def test_a_new_scenario_is_one_call(decay_fit):
    # The rate at which C(10) is 20 after a dose of 300.
    rate = -np.log((1 - np.sqrt(1 - 4 * 20 / 600)) / 2) / 10
    check = ppc.Plausible("C.final", upper=20, tolerate=0.1)
    report = ppc.check(decay_fit, check, model=decay(300, [5, 10]), random_seed=1)
    assert report.table.violations.item() == (decay_fit["posterior"]["k"] < rate).sum()
    assert covers(report.table.iloc[0], stats.norm(-1, 0.3).cdf(np.log(rate)))
    assert "check of a new scenario" in str(report)
    assert "differs from the fit in C" in words(report)


def test_the_fits_data_are_no_observations_of_a_new_scenario(decay_fit):
    stale = ppc.check(decay_fit, model=(higher := decay(300, observed=[40, 50, 35])))
    assert "observed_data" not in stale.idata.children
    assert "observed_data" not in ppc.check(stale, model=higher).idata.children
    own = ppc.check(decay_fit, model=decay(300, observed=[120, 150, 99]))
    assert "observed_data" in own.idata.children


def subjects(labels="abc", weights=(0.0, 0.0, 0.0), name="eta"):
    with pm.Model(coords={"subject": list(labels)}) as model:
        mu, weight = pm.Normal("mu", 50), pm.Data("weight", np.array(weights), dims="subject")
        eta = pm.Normal(name, mu + weight, 2, dims="subject")
        level = pm.Deterministic("level", 2 * eta, dims="subject")
        pm.Normal("y", level, 1, observed=np.zeros(len(labels)), dims="subject")
    return model


@pytest.fixture(scope="module")
def subjects_fit():
    return fit(
        posterior={"mu": chains(), "eta": 0.1 * chains(shape=(4, 1000, 3), seed=1) + [1, 2, 3]},
        constant_data={"weight": np.zeros(3)},
        dims={"eta": ["subject"], "weight": ["subject"]},
        coords={"subject": list("abc")},
    )


def test_new_subjects_are_drawn_from_the_fitted_population(subjects_fit):
    check = ppc.Plausible("level", upper=4, by="subject", tolerate=0.5)
    fitted = ppc.check(subjects_fit, check, model=subjects(), random_seed=1)
    assert fitted.table.probability.round(1).tolist() == [0, 0.5, 1]
    model = subjects("xy", [0.0, 3.0])
    new = ppc.check(subjects_fit, check, model=model, redraw="eta", random_seed=1)
    for (_, row), weight in zip(new.table.iterrows(), (0, 3), strict=True):
        assert covers(row, stats.norm(weight, np.sqrt(5)).sf(2))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: subjects("abcd", [0.0] * 4), r"has shape \(3,\).*redraw=\['eta'\]"),
        (lambda: subjects("cba"), "other labels"),
        (lambda: subjects(weights=[0.0, 0.0, 1.0]), "depends on 'weight'"),
        (lambda: subjects(name="left_out"), "no draws of 'left_out'"),
        (decay, "holds none"),
    ],
)
def test_fitted_values_are_never_misplaced_or_replaced_by_the_prior(subjects_fit, model, message):
    with pytest.raises(ValueError, match=message):
        ppc.check(subjects_fit, model=model())


def test_priors_that_cannot_be_drawn_play_no_part():
    with pm.Model() as model:
        flat = pm.Flat("flat", shape=2, transform=pm.distributions.transforms.ordered)
        dense = pm.CustomDist("dense", flat[0], logp=lambda x, mu: -((x - mu) ** 2))
        pm.Potential("penalty", -(dense**2))
        pm.Deterministic("total", flat.sum() + dense)
        pm.CustomDist("y", dense, logp=lambda x, mu: -abs(x - mu), observed=1.0)
    tree = posterior(flat=np.sort(chains(shape=(4, 1000, 2))), dense=chains(seed=1))
    with pytest.warns(UserWarning, match="'y' has a density but no way to draw"):
        report = ppc.check(tree, ppc.Plausible("total", upper=1, tolerate=0.5), model=model)
    assert covers(report.table.iloc[0], stats.norm(0, np.sqrt(3)).sf(1))
    assert report.failures.empty


def test_a_potential_on_what_is_simulated_is_not_left_out_unasked(subjects_fit):
    with subjects() as model:
        pm.Potential("positive", pm.math.switch(model["eta"] > 0, 0, -np.inf))
    ppc.check(subjects_fit, model=model)
    with pytest.raises(ValueError, match="'positive' depends on 'eta'"):
        ppc.check(subjects_fit, model=model, redraw=["eta"])


def test_failures_are_counted_and_placed_in_their_chains():
    with pm.Model() as model:
        pm.Poisson("y", pm.Normal("rate") + 3, observed=1)
    rate = chains()
    report = ppc.check(posterior(rate=rate), ppc.Plausible("y", lower=0), model=model)
    places = sorted(report.failures[["chain", "draw"]].values.tolist())
    assert places == np.argwhere(rate < -3).tolist() != []
    assert report.table.unknown.item() == len(places)


def test_little_memory_keeps_every_chain_and_changes_no_count(subjects_fit, tmp_path):
    check = ppc.Plausible("y", upper=4, by="subject", tolerate=0.3)
    options = {"model": subjects(), "random_seed": 1}
    whole = ppc.check(subjects_fit, check, cores=2, **options)
    report = ppc.check(subjects_fit, check, memory="50kB", cores=1, **options)
    pd.testing.assert_frame_equal(report.table, whole.table)
    kept = report["eta"]
    assert kept.sizes["chain"] == 4 < kept.sizes["draw"] < 1000
    np.testing.assert_array_equal(kept, subjects_fit["posterior"]["eta"][:, : kept.sizes["draw"]])
    report.save(tmp_path / "report.nc")
    loaded = ppc.load(tmp_path / "report.nc")
    assert (str(loaded), str(loaded.explain())) == (str(report), str(report.explain()))
    xr.testing.assert_identical(loaded["y"], report["y"])
    assert {"posterior", "posterior_predictive"} <= {*loaded.idata.children}
    assert "prior" not in loaded.idata.children
    flagged = loaded.idata["flagged"]
    places = {"chain": flagged["from_chain"].variable, "draw": flagged["from_draw"].variable}
    np.testing.assert_array_equal(flagged["mu"], subjects_fit["posterior"]["mu"].isel(places))
    assert ppc.check(whole.idata.sel(chain=[1, 3]), check).table.draws.tolist() == [2000] * 3


@pytest.mark.parametrize("sampler", ["nutpie", "pymc", "metropolis", "smc"])
def test_any_sampler_gives_the_conjugate_answer(sampler):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 1), 1, observed=[1.0, 2.0, 3.0])
        options = {"chains": 2, "cores": 1, "random_seed": 1, "progressbar": False}
        if sampler == "smc":
            idata = pm.sample_smc(1500, **options)
        elif sampler == "metropolis":
            idata = pm.sample(2500, step=pm.Metropolis(), **options)
        else:
            idata = pm.sample(tune=300, nuts_sampler=sampler, **options)
    checks = [
        ppc.Plausible("mu", upper=2, tolerate=0.3),
        ppc.Plausible(lambda d: d["y"].mean("y_dim_0"), upper=2, tolerate=0.4),
    ]
    after = ppc.check(idata, checks, model=model, random_seed=1)
    assert after.ok
    assert covers(after.table.iloc[0], stats.norm(1.5, 0.5).sf(2))
    assert covers(after.table.iloc[1], stats.norm(1.5, np.sqrt(1 / 4 + 1 / 3)).sf(2))
    both = ppc.compare({"prior": ppc.check(model, checks), "posterior": after})
    assert both.table.effective_draws["prior"].tolist() == [4000, 4000]


def test_neighbours_in_a_chain_are_no_evidence_against_a_parameter():
    with pm.Model() as model:
        cause, idle = pm.Normal("cause"), pm.Normal("idle", shape=35)
        pm.Normal("y", cause + 0 * idle.sum(), 0.7, observed=0.0)
    blamed = []
    for seed in range(15):
        slow = chains(0.88, (4, 1000, 36), seed)
        tree = posterior(cause=slow[..., 0], idle=slow[..., 1:])
        why = ppc.check(tree, ppc.Plausible("y", upper=1.5), model=model, random_seed=1).explain(0)
        blamed += why.ranking.query("importance > 0").index.tolist()
    assert blamed == ["cause"] * 15


def test_a_fixed_parameter_is_a_new_scenario(subjects_fit):
    fixed, check = pm.do(subjects(), {"mu": 10.0}), ppc.Plausible("eta", upper=10, by="subject")
    with pytest.raises(ValueError, match="'eta' depends on 'mu'"):
        ppc.check(subjects_fit, check, model=fixed)
    report = ppc.check(subjects_fit, model=pm.do(subjects(), {"eta": np.zeros(3)}))
    assert "in a new scenario" in str(ppc.compare({"fixed": report, "again": report}))
    with pytest.raises(ValueError, match="nothing is left of the posterior"):
        ppc.check(subjects_fit, model=fixed, redraw="eta")
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a") + pm.Normal("b"), observed=0.0)
    with pytest.raises(ValueError, match=r"use pm\.do"):
        ppc.check(posterior(a=chains(), b=chains(seed=1)), model=pm.observe(model, {"a": 1.0}))


@pytest.mark.filterwarnings("ignore:Data in y contains missing")
@pytest.mark.parametrize("latent", ["z", "y_unobserved"])
def test_a_fitted_value_is_not_paired_with_simulated_data(latent):
    with pm.Model() as model:
        mu = pm.Normal("mu")
        if latent == "z":
            y = pm.Normal("y", mu, 1, observed=3.0)
            pm.Deterministic("gap", pm.Normal("z", y, np.sqrt(0.02), shape=1)[0] - y)
        else:
            y = pm.MvNormal("y", [mu, mu], [[1, 0.99], [0.99, 1]], observed=np.array([3, np.nan]))
            pm.Deterministic("gap", y[1] - y[0])
    tree = posterior(mu=chains(), **{latent: 3 + 0.14 * chains(shape=(4, 1000, 1), seed=1)})
    check = ppc.Plausible("gap", upper=0.2)
    with pytest.raises(ValueError, match=f"'{latent}' was fitted given"):
        ppc.check(tree, check, model=model)
    report = ppc.check(tree, check, model=model, redraw=latent, random_seed=1)
    assert covers(report.table.iloc[0], stats.norm(0, np.sqrt(0.02)).sf(0.2))
    assert f"with {latent} drawn anew" in words(report)


def test_copies_of_draws_add_nothing():
    def size(x):
        report = ppc.check(posterior(x=x), ppc.Plausible("x", upper=0, tolerate=0.9))
        return report.table.effective_draws.item()

    x = chains(0.5)
    for copied in (np.tile(x, (3, 1)), np.tile(x, (1, 3))):
        assert size(copied) == pytest.approx(size(x), rel=0.15)
    assert size(np.random.default_rng(1).choice(chains()[0, :200], (4, 1000))) < 210
    # Staying put is autocorrelation, and coming back to a discrete state is no copy.
    assert size(np.repeat(x, 2, axis=1)) == pytest.approx(size(x), rel=0.15)
    assert size((chains() > 0) * 1.0) > 3500


def test_every_fitted_element_must_have_mixed(subjects_fit):
    check, eta = ppc.Plausible("mu", upper=9), subjects_fit["posterior"]["eta"]
    apart, stuck = subjects_fit.copy(), subjects_fit.copy()
    apart["posterior/eta"] = eta + eta["chain"]
    stuck["posterior/eta"] = eta.where(eta["subject"] != "b", 0)
    with pm.Model() as without:
        pm.Normal("mu")
    assert ppc.check(subjects_fit, check, model=without).ok
    assert not ppc.check(apart, check, model=without).ok
    assert not ppc.check(apart, check, model=subjects(), redraw="eta").ok
    assert "For eta[b] the chains" in words(ppc.check(stuck, check, model=subjects()))


def test_fractions_are_no_draws_of_a_discrete_variable():
    with pm.Model() as model:
        pm.Bernoulli("on", 0.5)
    with pytest.raises(ValueError, match="not whole numbers"):
        ppc.check(posterior(on=stats.norm.cdf(chains())), model=model)


@pytest.mark.parametrize("doses", [[1e-9, 1e-9], [1, 1000]], ids=["molar", "the lowest arm"])
def test_a_change_in_small_values_is_a_new_scenario(doses):
    def arms(doses):
        with pm.Model() as model:
            level = pm.Deterministic("level", pm.LogNormal("F") * np.array(doses))
            pm.LogNormal("y", pm.math.log(level), 0.1, observed=[1, 1])
        return model

    # Like nutpie's own result, this has no observed_data to tell whose the model's data are.
    tree = posterior(F=np.exp(chains()), level=np.exp(chains())[..., None] * doses)
    assert len(ppc.check(tree, model=arms(doses)).observed) == 2
    report = ppc.check(tree, model=arms([2 * doses[0], doses[1]]))
    assert report.observed.empty
    with pytest.raises(ValueError, match="no data of its own"):
        report.plot("y", observed=True)


def test_data_that_the_fit_did_not_store_are_not_taken_for_unchanged(subjects_fit):
    with pytest.raises(ValueError, match="'weight', which the fit did not store"):
        ppc.check(subjects_fit.drop_nodes("constant_data"), model=subjects())


def test_a_variational_approximation_gets_no_verdict():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("x"), 0.1, observed=3.0)
        idata = pm.ADVI().approx.sample(1000, random_seed=1)
    # The posterior lies near 3, and the untrained approximation near 0.
    report = ppc.check(idata, ppc.Plausible("x", upper=2, tolerate=0.05), model=model)
    assert report.table.verdict.item() == "undecided"
    assert "variational approximation" in words(report)
    assert not ppc.check(report, ppc.Plausible("x", upper=10)).ok


def test_fitted_indicators_without_labels_stay_with_their_candidates(monkeypatch):
    monkeypatch.setattr("ppc_bio.blocks.graph._record.MAX_LABELLED_CANDIDATES", 2)

    def model_of(pairs):
        with pm.Model() as model:
            ppc.Edges("edges", ppc.Network(pairs, nodes=list("ABCD")), p=0.5)
        return model

    pairs = [("A", "B"), ("A", "C"), ("C", "D")]
    drawn = ppc.sample_prior_predictive(200, model_of(pairs), random_seed=1)
    idata = xr.DataTree.from_dict(
        {"posterior": drawn["prior"].dataset, "constant_data": drawn["constant_data"].dataset}
    )
    assert ppc.check(idata, model=model_of(pairs))["edges"].shape == (1, 200, 3)
    with pytest.raises(ValueError, match="other pairs of nodes"):
        ppc.check(idata, model=model_of([*pairs[:2], ("B", "D")]))
