"""Write api.md from the docstrings. A test fails when the two differ."""

import inspect
from pathlib import Path

import ppc_bio as ppc
from ppc_bio.explain import Rule
from ppc_bio.ode.events import EventTable
from ppc_bio.report import Comparison
from ppc_bio.report.calibration import Calibration
from ppc_bio.report.explanation import Explanation
from ppc_bio.report.subset import Subset

SECTIONS = {
    "Checking": "check Plausible sample_prior_predictive Report load compare",
    "Revising": "calibrate restrict tail_probability",
    "Knowledge": "GeneSets Network CrossLayer read_gene_sets read_network read_cross_layer",
    "Priors": "PathwayEffects Edges Links LinkEffects MRF NetworkEffects Loadings Precision",
    "ODEs": "ODE Dose read_events accelerate read_sbml read_petab",
}
RETURNED = [Calibration, Subset, Explanation, Rule, Comparison, EventTable]


def signature(function):
    full = inspect.signature(function)
    plain = [p.replace(annotation=p.empty) for p in full.parameters.values() if p.name != "self"]
    return str(full.replace(parameters=plain, return_annotation=full.empty))


def summary(item):
    return " ".join(inspect.getdoc(item).split("\n\n")[0].split())


def members(cls):
    for name, member in inspect.getmembers(cls):
        if not name.startswith("_") and hasattr(member, "__get__") and member.__doc__:
            call = signature(member) if callable(member) else ""
            yield f"- `.{name}{call}`: {summary(member)}"


def entry(name, item, call=True):
    lines = [f"### `{name}`", ""]
    if call:
        lines += [f"`{name}{signature(item)}`", ""]
    lines += [summary(item), ""]
    if inspect.isclass(item) and (listed := list(members(item))):
        lines += [*listed, ""]
    return lines


def page():
    lines = [
        "# API reference",
        "",
        "`help(ppc.check)`, or `ppc.check?` in a notebook, gives each argument and an example.",
        "`python docs/write_api.py` writes this page from the docstrings.",
        "",
    ]
    for title, names in SECTIONS.items():
        lines += [f"## {title}", ""]
        for name in names.split():
            lines += entry(f"ppc.{name}", getattr(ppc, name), call=name != "Report")
    lines += ["## PK/PD pieces", ""]
    for name in ppc.pkpd.__all__:
        piece = getattr(ppc.pkpd, name)
        lines += [f"- `ppc.pkpd.{name}{signature(piece)}`: {summary(piece)}"]
    lines += ["", "## Returned objects", ""]
    for cls in RETURNED:
        lines += entry(cls.__name__, cls, call=False)
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
