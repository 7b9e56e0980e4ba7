"""Each call loads only what it needs, as a new process waits for every import."""

import subprocess
import sys
from pathlib import Path

import pytest

SAVED = Path(__file__).parent / "report" / "saved"
SLOW = {"ppc_bio.ode", "numba", "scipy.integrate", "scipy.stats", "sklearn", "matplotlib"}
CHECK = """
import pymc as pm
with pm.Model() as model:
    pm.NegativeBinomial("y", mu=pm.LogNormal("mean", 3), alpha=3, observed=range(100))
result = ppc.check(model, [ppc.Plausible("y", upper=30)])
"""


@pytest.mark.parametrize(
    ("code", "unneeded"),
    [
        (CHECK, SLOW),
        (f"result = ppc.load({str(max(SAVED.glob('*.nc')))!r})", SLOW | {"pymc"}),
        ("result = ppc.read_gene_sets('sets.gmt')", SLOW | {"pymc", "xarray"}),
    ],
    ids=["check", "load", "reader"],
)
def test_a_call_and_its_display_leave_slow_modules_alone(code, unneeded, tmp_path):
    (tmp_path / "sets.gmt").write_text("set\tabout\tA\tB\n")
    script = f"import sys, ppc_bio as ppc\n{code}\nrepr(result)\nprint(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert "ppc_bio" in loaded.split()
    assert not unneeded.intersection(loaded.split())
