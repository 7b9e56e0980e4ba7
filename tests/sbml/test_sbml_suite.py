"""The SBML Test Suite: each case passes, or is refused for a feature that it has."""

import io
import re
import tarfile
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest

import ppc_bio as ppc
from ppc_bio._contract import SolveStatus

# What a refusal must name, by the tag of a case that explains it.
FEATURES = {
    "AlgebraicRule": "algebraic rule",
    "CSymbolDelay": "delay",
    "FastReaction": "fast reaction",
    "RandomEventExecution": "order is random",
    "comp:ExternalModelDefinition": "there is no file",  # The archive lacks the external files.
    "fbc": "package 'fbc'",
}
DECLARE_AN_UNUSED_PACKAGE = {"01822", "01823"}
# Their event fires infinitely often on the way to one instant, which fails the draw.
ZENO = {"00374", "00748"}
QUICK_PASSES = ["00001", "00310", "00979", "01015", "00950", "01822", "00026", "00967", "01124"]
QUICK_REFUSALS = ["00040", "00871", "00937", "00952", "01186", "01588"]


class Suite:
    def __init__(self, folder, scratch, simulate):
        self.scratch, self.simulate = scratch, simulate
        index = pd.read_csv(folder / "index.tsv", sep="\t", dtype=str, index_col="case").fillna("")
        self.tags = index.componentTags + "," + index.testTags + "," + index.packagesPresent
        self.files = defaultdict(dict)
        with tarfile.open(folder / "sbml-semantic.tar.gz") as archive:
            for member in archive:
                if found := re.search(r"(\d{5})-(sbml|settings|results)", member.name):
                    self.files[found[1]][found[2]] = archive.extractfile(member).read()

    def outcome(self, case):
        """Whether a case passes or is refused for a feature that it has, or what went wrong."""
        path = self.scratch / f"{case}.xml"
        path.write_bytes(self.files[case]["sbml"])
        try:
            system = ppc.read_sbml(path)
        except (NotImplementedError, FileNotFoundError) as error:
            if case in DECLARE_AN_UNUSED_PACKAGE:
                return str(error)
            words = [word for tag, word in FEATURES.items() if tag in self.tags[case]]
            return "refused" if any(word in str(error) for word in words) else str(error)
        return self._compare(case, path, system)

    def _compare(self, case, path, system):
        lines = self.files[case]["settings"].decode().splitlines()
        settings = dict(line.replace(" ", "").split(":") for line in lines if ":" in line)
        start, duration = float(settings["start"]), float(settings["duration"])
        times = np.linspace(start, start + duration, int(settings["steps"]) + 1)
        expected = pd.read_csv(io.BytesIO(self.files[case]["results"]), skipinitialspace=True)
        absolute, relative = float(settings["absolute"]), float(settings["relative"])
        solved = self.simulate(path, times, rtol=1e-6)
        if case in ZENO and solved["system@status"] == SolveStatus.ENDLESS_EVENTS:
            return "refused"
        for name, column in zip(
            settings["variables"].split(","), expected.columns[1:], strict=True
        ):
            views = [
                f"{name}_{v}" for v in ("amount", "concentration") if name in settings[v].split(",")
            ]
            key = next((key for key in (*views, f"{name}_", name) if key in solved.data_vars), None)
            actual = system.params[name] if key is None else solved[key].values
            wanted = expected[column].to_numpy(float)
            if not np.allclose(actual, wanted, relative, absolute, equal_nan=True):
                return f"{name} is off by {np.max(np.abs(actual - wanted)):g}"
        return "pass"


@pytest.fixture(scope="module")
def suite(shared_data, tmp_path_factory, simulate):
    return Suite(shared_data / "sbml-suite", tmp_path_factory.mktemp("suite"), simulate)


@pytest.mark.parametrize("case", QUICK_PASSES)
def test_sample_passes(suite, case):
    assert suite.outcome(case) == "pass"


@pytest.mark.parametrize("case", QUICK_REFUSALS)
def test_sample_is_refused_by_name(suite, case):
    assert suite.outcome(case) == "refused"


@pytest.mark.conformance
@pytest.mark.parametrize("hundred", range(19))
def test_whole_suite(suite, hundred):
    """A case can be refused only for one of FEATURES, so every other has to pass."""
    cases = [case for case in suite.tags.index if int(case) // 100 == hundred]
    outcomes = {case: suite.outcome(case) for case in cases}
    assert cases
    assert {case: text for case, text in outcomes.items() if text not in ("pass", "refused")} == {}
