"""A sample of curated BioModels against libRoadRunner."""

import pytest

from benchmarks import biomodels

pytestmark = pytest.mark.conformance

SAMPLE = [1, 7, 10, 56, 101, 149, 161, 301, 535, 613, 814]


@pytest.fixture(scope="module")
def paths(shared_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("biomodels")
    return biomodels.extract(shared_data / "biomodels.tar.xz", SAMPLE, folder)


@pytest.mark.parametrize("number", SAMPLE)
def test_every_species_agrees(paths, number):
    outcome, detail = biomodels.compare(paths[number], biomodels.reference(paths[number]))
    assert outcome == "agrees", detail
