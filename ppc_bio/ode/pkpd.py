"""Pieces of pharmacokinetic and pharmacodynamic models, to compose inside `equations`.

Pieces that own states take `y` and return derivatives by state name, and `combine` adds them up.
The others return one term. All work on plain numbers too.

Examples
--------
>>> from ppc_bio import pkpd
>>> def equations(t, y, p):
...     conc = y.central / p.V
...     effect = pkpd.emax(conc, p.imax, p.ic50)
...     derivatives = pkpd.combine(
...         pkpd.absorption(y, p.ka),
...         pkpd.one_compartment(y, p.CL, p.V),
...         pkpd.indirect_response(y, p.kin, p.kout, effect, kind=1),
...     )
...     return derivatives, {"conc": conc}
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

__all__ = [
    "absorption",
    "combine",
    "emax",
    "friberg",
    "friberg_initial",
    "hill",
    "indirect_response",
    "one_compartment",
    "saturable_elimination",
    "three_compartment",
    "tmdd",
    "two_compartment",
]

type Derivatives = dict[str, Any]

_INDIRECT_KINDS = {1: "I", 2: "II", 3: "III", 4: "IV"}


def combine(*pieces: Mapping[str, Any]) -> Derivatives:
    """Add up pieces' derivatives, state by state.

    Examples
    --------
    >>> combine({"depot": -2.0, "central": 2.0}, {"central": -0.5})
    {'depot': -2.0, 'central': 1.5}
    """
    total: Derivatives = {}
    for piece in pieces:
        for state, term in piece.items():
            total[state] = total[state] + term if state in total else term
    return total


def absorption(y: Any, ka: Any, *, depot: str = "depot", central: str = "central") -> Derivatives:
    """First-order transfer of an amount from `depot` to `central`, with rate constant `ka`.

    Examples
    --------
    >>> absorption({"depot": 100.0}, ka=0.5)
    {'depot': -50.0, 'central': 50.0}
    """
    return {depot: -ka * y[depot], central: ka * y[depot]}


def one_compartment(y: Any, cl: Any, v: Any, *, central: str = "central") -> Derivatives:
    """Linear elimination of the amount in `central`, with clearance `cl` and volume `v`.

    Examples
    --------
    >>> one_compartment({"central": 100.0}, cl=2, v=10)
    {'central': -20.0}
    """
    return {central: -cl / v * y[central]}


def two_compartment(
    y: Any,
    cl: Any,
    v1: Any,
    q: Any,
    v2: Any,
    *,
    central: str = "central",
    peripheral: str = "peripheral",
) -> Derivatives:
    """One compartment of volume `v1`, exchanging at clearance `q` with another of volume `v2`.

    Examples
    --------
    >>> two_compartment({"central": 100.0, "peripheral": 0.0}, cl=2, v1=10, q=1, v2=50)
    {'central': -30.0, 'peripheral': 10.0}
    """
    elimination = one_compartment(y, cl, v1, central=central)
    return combine(elimination, _exchange(y, q, central, v1, peripheral, v2))


def three_compartment(
    y: Any,
    cl: Any,
    v1: Any,
    q2: Any,
    v2: Any,
    q3: Any,
    v3: Any,
    *,
    central: str = "central",
    peripheral: str = "peripheral",
    deep: str = "deep",
) -> Derivatives:
    """Two compartments, and a third of volume `v3` that exchanges with `central` at `q3`.

    Examples
    --------
    >>> amounts = {"central": 100.0, "peripheral": 0.0, "deep": 0.0}
    >>> three_compartment(amounts, cl=2, v1=10, q2=1, v2=50, q3=0.5, v3=200)
    {'central': -35.0, 'peripheral': 10.0, 'deep': 5.0}
    """
    two = two_compartment(y, cl, v1, q2, v2, central=central, peripheral=peripheral)
    return combine(two, _exchange(y, q3, central, v1, deep, v3))


def saturable_elimination(
    y: Any, vmax: Any, km: Any, v: Any, *, central: str = "central"
) -> Derivatives:
    """Michaelis–Menten elimination: at most `vmax`, and half that at concentration `km`.

    Examples
    --------
    >>> saturable_elimination({"central": 100.0}, vmax=8, km=10, v=10)
    {'central': -4.0}
    """
    return {central: -emax(y[central] / v, vmax, km)}


def emax(conc: Any, emax: Any, ec50: Any) -> Any:
    """An effect that rises from 0 towards `emax`, and is half of it at `ec50`.

    Examples
    --------
    >>> emax(5.0, emax=0.8, ec50=5.0)
    0.4
    """
    return emax * conc / (ec50 + conc)


def hill(conc: Any, emax: Any, ec50: Any, n: Any) -> Any:
    """The sigmoid Emax effect, which steepens with the Hill coefficient `n`.

    Examples
    --------
    >>> hill(10.0, emax=1.0, ec50=5.0, n=2)
    0.8
    """
    ratio = (conc / ec50) ** n
    return emax * ratio / (1 + ratio)


def indirect_response(
    y: Any, kin: Any, kout: Any, effect: Any, kind: int | str, *, response: str = "response"
) -> Derivatives:
    """Turnover with production `kin` and loss `kout`, whose baseline is `kin / kout`.

    The fraction `effect` inhibits production (`kind` 1 or "I"), inhibits loss (2), stimulates
    production (3) or stimulates loss (4).

    Examples
    --------
    >>> indirect_response({"response": 24.0}, kin=12, kout=0.5, effect=0.25, kind=1)
    {'response': -3.0}
    """
    numeral = _INDIRECT_KINDS.get(kind, kind) if isinstance(kind, int) else kind
    if numeral not in _INDIRECT_KINDS.values():
        raise ValueError(f"`kind` is {kind!r}. Use 1, 2, 3 or 4, or 'I' to 'IV'.")
    change = 1 - effect if numeral in ("I", "II") else 1 + effect
    production, loss = (kin * change, kout) if numeral in ("I", "III") else (kin, kout * change)
    return {response: production - loss * y[response]}


def tmdd(
    y: Any,
    kel: Any,
    kon: Any,
    koff: Any,
    ksyn: Any,
    kdeg: Any,
    kint: Any,
    *,
    ligand: str = "ligand",
    receptor: str = "receptor",
    bound: str = "complex",
    v: Any = None,
) -> Derivatives:
    """Target-mediated disposition, in concentrations. The receptor's baseline is `ksyn / kdeg`.

    With a volume `v` the ligand is an amount, so it can be the `central` of a PK model.

    Examples
    --------
    >>> levels = {"ligand": 10.0, "receptor": 2.0, "complex": 0.0}
    >>> tmdd(levels, kel=0.1, kon=1, koff=1, ksyn=1, kdeg=0.5, kint=0.2)
    {'ligand': -21.0, 'receptor': -20.0, 'complex': 20.0}
    """
    free = y[ligand] if v is None else y[ligand] / v
    binding = kon * free * y[receptor] - koff * y[bound]
    return {
        ligand: -kel * y[ligand] - (binding if v is None else binding * v),
        receptor: ksyn - kdeg * y[receptor] - binding,
        bound: binding - kint * y[bound],
    }


_FRIBERG_STATES = ("proliferating", "transit1", "transit2", "transit3", "circulating")


def friberg(
    y: Any,
    mtt: Any,
    circ0: Any,
    gamma: Any,
    effect: Any,
    *,
    states: Sequence[str] = _FRIBERG_STATES,
) -> Derivatives:
    """Friberg's model of myelosuppression, from proliferating to circulating cells.

    `mtt` is the mean transit time, `circ0` the baseline count, `gamma` the strength of feedback,
    and `effect` the fraction by which the drug slows proliferation.

    Examples
    --------
    >>> friberg(friberg_initial(5.0), mtt=100, circ0=5.0, gamma=0.2, effect=0.5)["proliferating"]
    -0.1
    """
    first, last = states[0], states[-1]
    rate = (len(states) - 1) / mtt
    growth = (1 - effect) * (circ0 / y[last]) ** gamma
    maturing = {state: rate * (y[before] - y[state]) for before, state in pairwise(states)}
    return {first: rate * y[first] * (growth - 1), **maturing}


def friberg_initial(circ0: Any, *, states: Sequence[str] = _FRIBERG_STATES) -> dict[str, Any]:
    """The initial values at which `friberg` rests without drug.

    Examples
    --------
    >>> friberg_initial(5.0, states=["marrow", "transit", "blood"])
    {'marrow': 5.0, 'transit': 5.0, 'blood': 5.0}
    """
    return dict.fromkeys(states, circ0)


def _exchange(y: Any, q: Any, one: str, volume: Any, other: str, other_volume: Any) -> Derivatives:
    flow = q * (y[one] / volume - y[other] / other_volume)
    return {one: -flow, other: flow}
