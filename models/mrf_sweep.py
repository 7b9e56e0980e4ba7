"""Gene selection on a network, as its coupling is swept through the tipping point.

With mean degree k, the prior tips from nearly empty to nearly full around a coupling of
-2 logit_p / k, and near there its mean describes neither state.

Usage: python models/mrf_sweep.py [network file]. Without a file, the network is generated.
"""

import sys

import pymc as pm

import ppc_bio as ppc

LOGIT_P = -3.0
# Couplings, as multiples of the tipping point.
STEPS = (0, 0.4, 0.8, 0.9, 1, 1.1, 1.2, 1.6)


def generated_network(genes=24):
    """Made-up genes with six neighbours each, few enough to draw exactly at any coupling."""
    return ppc.Network(
        [(f"g{k}", f"g{(k + step) % genes}") for k in range(genes) for step in (1, 4, 10)]
    )


def knowledge(path=None):
    return ppc.read_network(path) if path else generated_network()


def tipping_point(net):
    return -LOGIT_P * len(net.nodes) / len(net)


def build(net=None, coupling=None):
    net = knowledge() if net is None else net
    with pm.Model() as model:
        ppc.MRF("active", net, LOGIT_P, tipping_point(net) if coupling is None else coupling)
    return model


checks = [
    ppc.Plausible(
        "active.fraction", upper=0.5, tolerate=0.05, rationale="most genes do not respond"
    ),
]

if __name__ == "__main__":
    paths = sys.argv[1:2]
    net = knowledge(*paths)
    print(f"Network: {paths[0] if paths else 'generated, not real biology'}\n")
    couplings = [round(step * tipping_point(net), 4) for step in STEPS]
    reports = {c: ppc.check(build(net, c), checks, draws=1000, random_seed=1) for c in couplings}
    print(ppc.compare(reports))
    middle = couplings[STEPS.index(1)]
    print(f"\nAt the tipping point, coupling = {middle}:\n\n{reports[middle]}")
