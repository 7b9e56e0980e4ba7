"""`by=`, `where=` and `allow=` with gene sets, against loops over the sets."""

import numpy as np
import pymc as pm
import pytest

import ppc_bio as ppc
from ppc_bio import Plausible
from ppc_bio.diagnostics import _range_test
from ppc_bio.explain._row_values import RowValues
from ppc_bio.revise._margin_map import MarginMap

GENES = list("hgfedcba")
MEMBERS = {"P": list("abc"), "Q": list("cdef"), "R": ["c"], "S": list("abcdefg"), "T": list("fa")}
SETS = ppc.GeneSets(MEMBERS)


@pytest.fixture(scope="module")
def model():
    with pm.Model(coords={"gene": GENES, "cell": ["T", "B", "NK"]}) as model:
        beta = ppc.PathwayEffects("beta", SETS, 0.7, 0.7)
        pm.Normal("x", beta[:, None], 0.5, dims=("gene", "cell"))
    return model


def outside(report, name="x"):
    return abs(report[name][0]) > 1.5


def each(x, how):
    return [how(x.sel(gene=genes)) for genes in MEMBERS.values()]


def anywhere(x):
    return x.any(x.dims[1:])


def over_a_third(x):
    return x.any("cell").mean("gene") > 1 / 3 + 1e-9


CASES = [
    ({"by": "pathway"}, lambda x: each(x, anywhere)),
    ({"by": "beta_pathway"}, lambda x: each(x, anywhere)),
    ({"where": {"pathway": ["P", "T"]}}, lambda x: [anywhere(x.sel(gene=list("abcf")))]),
    (
        {"by": "pathway", "where": {"beta_pathway": slice("P", "Q")}},
        lambda x: each(x, anywhere)[:2],
    ),
    (
        {"by": "pathway", "where": {"gene": ["d", "g", "h"]}},
        lambda x: [anywhere(x.sel(gene=genes)) for genes in (["d"], ["d", "g"])],
    ),
    (
        {"by": ["cell", "pathway"]},
        lambda x: [own for cell in x.cell for own in each(x.sel(cell=cell), anywhere)],
    ),
    (
        {"by": ["pathway", "gene"], "where": {"pathway": ["P", "R"]}},
        lambda x: [anywhere(x.sel(gene=gene)) for gene in "cbac"],
    ),
    ({"by": "pathway", "allow": {"gene": 1 / 3}}, lambda x: each(x, over_a_third)),
    (
        {"by": "pathway", "allow": {"cell": 0.4}},
        lambda x: each(x, lambda own: own.any("gene").sum("cell") > 1),
    ),
    (
        {"by": ["pathway", "cell"], "allow": {"gene": 0.5}},
        lambda x: [y for own in each(x, lambda own: own.mean("gene") > 0.5) for y in own.T],
    ),
    ({"allow": {"pathway": 0.4, "gene": 1 / 3}}, lambda x: [sum(each(x, over_a_third)) > 2]),
    (
        {"allow": {"pathway": 0.5}, "where": {"pathway": ["P", "Q"]}},
        lambda x: [sum(each(x, anywhere)[:2]) > 1],
    ),
]
CHECKS = [Plausible("x", -1.5, 1.5, **options) for options, _ in CASES]


@pytest.fixture(scope="module")
def report(model):
    return ppc.check(model, CHECKS, draws=300, random_seed=1)


@pytest.mark.parametrize("index", range(len(CASES)))
def test_each_row_has_the_genes_of_its_set(report, index):
    results = report._results
    rows = [row for row in results.rows if row.index == index]
    for row, expected in zip(rows, CASES[index][1](outside(report)), strict=True):
        np.testing.assert_array_equal(results.outcomes(row)["violated"], expected)
        assert 0 < row.count.hits == expected.sum() < 300
        explained = RowValues(results, row).margins(np.arange(300)).overall
        np.testing.assert_array_equal(explained < 0, expected)


def test_margins_are_those_of_each_set(model):
    margin_map = MarginMap.of(model, [CHECKS[0], CHECKS[7]], seed=1)
    draws, _ = margin_map.draws(
        np.random.default_rng(0).normal(size=(50, margin_map.prior.dimension))
    )
    room = each((1.5 - abs(draws.labelled("x"))).min("cell"), lambda own: np.sort(own, axis=1))
    expected = [own[:, 0] for own in room] + [own[:, own.shape[1] // 3] for own in room]
    np.testing.assert_allclose(margin_map.margins(draws).overall, np.transpose(expected))


def test_a_block_with_leading_dimensions():
    with pm.Model(coords={"cell": ["T", "B"], "gene": GENES}) as model:
        ppc.PathwayEffects("x", SETS, 0.7, 0.7, dims=("cell", "gene"))
    report = ppc.check(model, [CHECKS[5], CHECKS[7]], draws=200, random_seed=1)
    expected = [*CASES[5][1](outside(report)), *CASES[7][1](outside(report))]
    assert report.table.violations.tolist() == [own.sum() for own in expected]


def test_a_function_may_drop_and_reorder_genes(model):
    check = Plausible(lambda d: d.beta.sel(gene=list("dab")), -1.5, 1.5, by="pathway", label="f")
    report = ppc.check(model, [check], draws=200, random_seed=1)
    x = outside(report, "beta")
    assert report.table.violations.to_dict() == {
        f"f [pathway={name}]": anywhere(x.sel(gene=list(genes))).sum()
        for name, genes in {"P": "ab", "Q": "d", "S": "abd", "T": "a"}.items()
    }
    assert set(report.explain("f [pathway=P]").worst["gene"]) == {"a", "b"}


def test_pathway_also_names_the_dimension_of_the_sets(model):
    check = Plausible("beta.pathway_mean", upper=1, where={"pathway": "Q"})
    report = ppc.check(model, [check], draws=200, random_seed=1)
    means = report["beta"].sel(gene=MEMBERS["Q"]).mean("gene")
    assert report.table.violations.item() == (means > 1).sum()


def test_declared_sets_serve_other_variables_and_a_failed_gene_only_its_sets():
    with pm.Model(coords={"gene": GENES}) as model:
        z = pm.Normal("z", dims="gene")
        pm.Deterministic("y", pm.math.sqrt(z + np.where(np.array(GENES) == "d", 0, 9)), dims="gene")
    check = Plausible("y", upper=9, by="pathway")
    report = ppc.check(model, [check], structure={"z": SETS}, draws=100, random_seed=1)
    failed = int((report["z"].sel(gene="d") < 0).sum())
    assert report.table.unknown.tolist() == [0, failed, 0, failed, 0]


def test_saved_reports_explain_and_plot_the_genes_of_a_row(report, tmp_path):
    report.save(tmp_path / "report.nc")
    loaded = ppc.load(tmp_path / "report.nc")
    assert set(loaded.explain(0).worst["gene"]) == set("abc")
    expected = np.quantile(report["x"].sel(gene=MEMBERS["T"]), 0.5, method="nearest")
    plots = loaded.plot(row=4, kind="forest", backend="none")
    assert plots.viz["point_estimate"]["artist"].values[0]["x"] == pytest.approx([expected])
    plots = loaded.plot("beta", coords={"pathway": "T"}, backend="none")
    assert len(plots.viz["point_estimate"]["artist"].values[0]["x"]) == 2


def test_a_gene_in_no_set_is_no_route_to_a_violation():
    with pm.Model(coords={"gene": GENES}) as model:
        pm.Normal("z", 0, np.where(np.array(GENES) == "h", 3, 1), dims="gene")
    check = Plausible("z", upper=4.5, by="pathway")
    rare = ppc.tail_probability(model, check, structure={"z": SETS}, random_seed=1, cores=1)
    assert rare.probability == pytest.approx(7 * 3.398e-6, rel=0.3)


def test_several_collections_go_by_their_own_names():
    with pm.Model(coords={"gene": GENES}) as model:
        ppc.PathwayEffects("one", SETS)
        ppc.PathwayEffects("same", SETS)
        pm.Normal("x", dims="gene")
        assert len(ppc.check(model, Plausible("x", 0, by="pathway"), draws=5).table) == 5
        ppc.PathwayEffects("other", ppc.GeneSets({"U": ["a", "h"], "V": ["d"]}))
    with pytest.raises(
        ValueError, match="Name one: 'one_pathway', 'same_pathway', 'other_pathway'"
    ):
        ppc.check(model, Plausible("x", 0, by="pathway"))
    assert len(ppc.check(model, Plausible("other", 0, by="pathway"), draws=5).table) == 2
    check = Plausible("one", 0, by=["other_pathway", "one_pathway"])
    report = ppc.check(model, check, draws=50, random_seed=1)
    below = (report["one"][0] < 0).sum("draw")
    assert report.table.violations.tolist() == below.sel(gene=list("aaadd")).values.tolist()


@pytest.mark.parametrize(
    ("check", "message"),
    [
        (Plausible("x", 0, where={"pathway": "Z"}), "finds nothing at pathway='Z'.*'P', 'Q'"),
        (Plausible("x", 0, by="pathway", where={"gene": "h"}), "No element"),
        (Plausible(lambda d: d.x.mean("gene"), 0, by="pathway"), "has no gene sets"),
        (Plausible("beta", 0, by="pathway", where={"gene": ["a", "c"]}, quantile=0.5), "several"),
        (Plausible("x", 0, by="pathway", allow={"cell": 0.1}), "51 members.*limit is 50"),
    ],
)
def test_refusals(model, check, message, monkeypatch):
    monkeypatch.setattr(_range_test, "MAX_MEMBERS", 50)
    with pytest.raises(ValueError, match=message):
        ppc.check(model, check, draws=5)


@pytest.mark.parametrize(
    ("quantity", "where", "message"),
    [
        ("beta", {"pathway": ["P", "Q"], "gene": ["a"]}, "names 'Q', but 'beta' has none"),
        (lambda d: d.beta.sel(gene=["a"]), {"pathway": ["P", "Q"]}, "names 'Q'"),
        (lambda d: d.beta.sel(gene=MEMBERS["P"] + MEMBERS["Q"]), None, "repeat a gene"),
        (lambda d: d.beta.assign_coords(gene=range(8)), None, "none of its genes"),
    ],
)
def test_no_named_set_is_dropped_and_no_gene_counts_twice(model, quantity, where, message):
    with pytest.raises(ValueError, match=message):
        ppc.check(model, Plausible(quantity, -1, 1, by="pathway", where=where), draws=5)
