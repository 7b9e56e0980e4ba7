"""Models of the comp package: submodels, external files, and the limits on both."""

import gzip

import numpy as np
import pytest

import ppc_bio as ppc

HEAD = """<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2"
  xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true">"""
FASTER = """<listOfParameters><parameter id="fast" value="2" constant="true">
  <comp:listOfReplacedElements><comp:replacedElement comp:submodelRef="s1" comp:idRef="k"/>
  </comp:listOfReplacedElements></parameter></listOfParameters>"""


def submodels(*references):
    items = (
        f'<comp:submodel comp:id="s{n}" comp:modelRef="{ref}"/>' for n, ref in enumerate(references)
    )
    return f"<comp:listOfSubmodels>{''.join(items)}</comp:listOfSubmodels>"


def with_external(path, source, own=""):
    """Write a model that holds two copies of the one in `source`."""
    path.write_text(f"""{HEAD}<model>{own}{submodels("part", "part")}</model>
      <comp:listOfExternalModelDefinitions>
        <comp:externalModelDefinition comp:id="part" comp:source="{source}"/>
      </comp:listOfExternalModelDefinitions></sbml>""")
    return path


def with_definitions(path, bodies):
    items = (
        f'<comp:modelDefinition id="m{n}">{b}</comp:modelDefinition>' for n, b in enumerate(bodies)
    )
    path.write_text(f"""{HEAD}<model>{submodels("m0")}</model>
      <comp:listOfModelDefinitions>{"".join(items)}</comp:listOfModelDefinitions></sbml>""")
    return path


def test_submodels_from_a_file_beside_the_model(sbml_file, tmp_path, simulate):
    sbml_file()
    solved = simulate(with_external(tmp_path / "outer.xml", "model.xml", FASTER), [1])
    actual = [solved["s0__A"].item(), solved["s1__A"].item()]
    np.testing.assert_allclose(actual, 8 * np.exp([-0.5, -2]), rtol=1e-6)


def test_an_external_file_may_be_compressed_and_have_externals_of_its_own(sbml_file, tmp_path):
    (folder := tmp_path / "my parts").mkdir()
    (folder / "inner.xml.gz").write_bytes(gzip.compress(sbml_file().read_bytes()))
    with_external(folder / "middle.xml", "file:inner.xml.gz")
    system = ppc.read_sbml(with_external(tmp_path / "outer.xml", "my%20parts/middle.xml"))
    assert (len(system.initial), system.initial["s1__s0__A"]) == (8, 8)


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("https://example.invalid/model.xml", NotImplementedError, "nothing is downloaded"),
        ("urn:miriam:biomodels.db:BIOMD0000000001", NotImplementedError, "nothing is downloaded"),
        ("../model.xml", NotImplementedError, "its own folder"),
        ("file://{folder}/model.xml", NotImplementedError, "its own folder"),
        ("absent.xml", FileNotFoundError, "there is no file"),
        ("outer.xml", ValueError, "is its own submodel"),
    ],
)
def test_other_sources_are_refused(sbml_file, tmp_path, source, error, message):
    sbml_file()
    (folder := tmp_path / "below").mkdir()
    with pytest.raises(error, match=message):
        ppc.read_sbml(with_external(folder / "outer.xml", source.format(folder=tmp_path)))


def test_an_external_file_meets_the_same_checks(sbml_file, tmp_path):
    outer = with_external(tmp_path / "outer.xml", "model.xml")
    path = sbml_file(rules={"k": "delay(A, 1)"})
    with pytest.raises(NotImplementedError, match="uses a delay"):
        ppc.read_sbml(outer)
    path.write_text(path.read_text().replace("<sbml", "<!DOCTYPE s><sbml"))
    with pytest.raises(ValueError, match=r"model\.xml has a DOCTYPE"):
        ppc.read_sbml(outer)


@pytest.mark.parametrize(
    ("bodies", "message"),
    [
        ([submodels(*[f"m{n + 1}"] * 10) for n in range(9)] + [""], "past the limit"),
        ([submodels(f"m{n + 1}") for n in range(30)] + [""], "past the limit"),
        ([submodels("m1"), submodels("m0")], "is its own submodel"),
        ([submodels("absent")], "cannot be flattened.*absent"),
    ],
)
def test_bad_nesting_is_refused_with_the_cause(tmp_path, bodies, message):
    with pytest.raises(ValueError, match=message):
        ppc.read_sbml(with_definitions(tmp_path / "nested.xml", bodies))
