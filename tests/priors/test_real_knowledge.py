import numpy as np
import pymc as pm

import ppc_bio as ppc

STRING = "networks/511145.protein.physical.links.v12.0.txt.gz"


def test_scaled_overlap_gives_every_reactome_gene_one_variance(shared_data, assert_mean):
    sets = ppc.read_gene_sets(shared_data / "genesets/ReactomePathways.gmt")
    with pm.Model() as model:
        ppc.PathwayEffects("beta", sets, 0.8, 0.3)
    report = ppc.check(model, draws=200, random_seed=1)
    beta = report["beta"][0].values
    assert_mean((beta**2).mean(axis=1), 0.73)
    expected = (sets.membership @ beta.T).T / sets.membership.sum(axis=1)
    np.testing.assert_allclose(report["beta.pathway_mean"][0], expected, atol=1e-12)


def test_edges_follow_string_scores(shared_data, assert_mean):
    net = ppc.read_network(shared_data / STRING)
    with pm.Model() as model:
        ppc.Edges("edges", net, p=net["score"] / 10, background_p=1e-4)
    report = ppc.check(model, draws=200, random_seed=1)
    pairs = 3043 * 3042 // 2
    assert_mean(
        report["edges.density"][0] * pairs, net["score"].sum() / 10 + 1e-4 * (pairs - 42_658)
    )
    assert "4,628,403 candidate" in " ".join(repr(report).split())


def test_an_mrf_on_string_meets_when_weak_and_is_bounded_when_not(shared_data):
    net = ppc.read_network(shared_data / STRING, min_score=0.4)
    reports = []
    for logit_p, coupling in ((-3, 0.01), (-8, 0.3)):
        with pm.Model() as model:
            ppc.MRF("active", net, logit_p, coupling)
        reports.append(
            ppc.check(model, ppc.Plausible("active.count", upper=20), draws=20, random_seed=1)
        )
    assert reports[0].failures.empty
    assert len(reports[1].failures) == reports[1].table.unknown.item() == 20


def test_collectri_effects_through_hallmark_genes(shared_data, assert_mean):
    sets = ppc.read_gene_sets(shared_data / "genesets/h.all.v7.5.1.symbols.gmt")
    layers = ppc.read_cross_layer(shared_data / "links/collectri.csv")
    with pm.Model() as model:
        ppc.PathwayEffects("beta", sets, 0.8, 0.3)
        links = ppc.Links("links", layers, p=0.1)
        ppc.LinkEffects("effect", links, 1.0, 0.5, layers["sign"])
    total = ppc.check(model, draws=100, random_seed=1)["effect"][0].sum("gene")
    signs = layers["sign"][np.isin(layers["target"], sets.genes)]
    assert_mean(total, 0.1 * 0.5 * np.sqrt(2 / np.pi) * signs.sum())
