"""The two readers. They import what they need when called, so that the extra stays optional."""

import os
from collections.abc import Collection, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._provenance import records_reading
from .._recording import records_call

if TYPE_CHECKING:
    import pymc as pm

    from ._system import SBMLSystem


@records_reading
def read_sbml(path: str | os.PathLike[str]) -> "SBMLSystem":
    """Read an SBML model as a system of equations.

    Parameters
    ----------
    path : path
        An SBML file of any level, compressed or not.

    Returns
    -------
    SBMLSystem
        It has the file's ``params`` and ``initial`` values, and ``build`` solves it inside a
        PyMC model, with priors in place of any of them.

    Raises
    ------
    NotImplementedError
        For a delay, an algebraic rule, a fast reaction, a package other than comp, or events in
        random order. The message names the feature. It is a ``ValueError`` too.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import pymc as pm, ppc_bio as ppc
    >>> path = pathlib.Path(tempfile.mkdtemp(), "decay.xml")
    >>> _ = path.write_text('''
    ... <sbml xmlns="http://www.sbml.org/sbml/level2/version4" level="2" version="4"><model>
    ...   <listOfParameters>
    ...     <parameter id="k" value="0.5"/> <parameter id="x" value="10" constant="false"/>
    ...   </listOfParameters>
    ...   <listOfRules><rateRule variable="x"><math xmlns="http://www.w3.org/1998/Math/MathML">
    ...     <apply><times/><cn>-1</cn><ci>k</ci><ci>x</ci></apply>
    ...   </math></rateRule></listOfRules>
    ... </model></sbml>''')
    >>> system = ppc.read_sbml(path)
    >>> dict(system.params), dict(system.initial)
    ({'k': 0.5}, {'x': 10.0})
    >>> with pm.Model():
    ...     system.build("decay", times=[0, 1, 2], params={"k": pm.LogNormal("k")})
    {'x': x}
    """
    _require("read_sbml", "libsbml")
    from ._description import describe
    from ._dynamics import Dynamics
    from ._system import SBMLSystem

    return SBMLSystem(Dynamics(describe(Path(path).expanduser())))


@records_call
def read_petab(
    yaml: str | os.PathLike[str],
    nominal: bool = False,
    *,
    priors: Mapping[str, Any] | None = None,
    times: Any = None,
    outputs: Collection[str] = (),
    rtol: float | None = None,
    atol: Any = None,
    max_steps: int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> "pm.Model":
    """Read a PEtab problem, version 1 or 2, as a PyMC model.

    Parameters
    ----------
    yaml : path
        The problem's YAML file.
    nominal : bool
        Fix the estimated parameters at their nominal values.
    priors : mapping, optional
        In place of the table's entry for a parameter: a number, or a distribution such as
        ``pm.LogNormal.dist(0, 1)`` or one of PreliZ, which the table's bounds do not truncate.
    times : array_like, optional
        Times at which to keep the states, beside those of the measurements.
    outputs : collection of str
        What to keep over time beside the species and states: any identifier of the SBML model,
        or a species as ``<id>_amount`` or ``<id>_concentration``.
    rtol, atol, max_steps
        The solver's settings, as in `ODE`. ``rtol`` is 1e-6, or 1e-8 for the single solve at
        the nominal values, since a fitted optimum is often a sensitive point.
    encoding, decimal : str, optional
        The tables' text encoding and decimal mark, where an error asks for them.

    Returns
    -------
    pymc.Model
        It has a variable for each estimated parameter, on the linear scale; each state over
        ``(condition, time)``; ``simulation``, the noise-free value of each measurement row; and
        ``observation``, the noise model, with the measurements as its data.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import ppc_bio as ppc
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> files = {
    ...     "problem.yaml": '''{format_version: 2.0.0, parameter_files: [p.csv],
    ...         observable_files: [o.csv], measurement_files: [m.csv],
    ...         model_files: {m: {language: sbml, location: m.xml}}}''',
    ...     "p.csv": "parameterId,lowerBound,upperBound,estimate\\nk,0,2,true",
    ...     "o.csv": "observableId,observableFormula,noiseFormula\\nsignal,x,0.1",
    ...     "m.csv": "observableId,time,measurement\\nsignal,1,0.9",
    ...     "m.xml": '''<sbml xmlns="http://www.sbml.org/sbml/level2" level="2" version="1">
    ...         <model><listOfParameters><parameter id="k"/>
    ...         <parameter id="x" value="0" constant="false"/></listOfParameters><listOfRules>
    ...         <rateRule variable="x"><math xmlns="http://www.w3.org/1998/Math/MathML">
    ...         <ci>k</ci></math></rateRule></listOfRules></model></sbml>''',
    ... }
    >>> _ = [(folder / name).write_text(text) for name, text in files.items()]
    >>> model = ppc.read_petab(folder / "problem.yaml")
    >>> model.free_RVs, model.observed_RVs, model.named_vars_to_dims["x"]
    ([k], [observation], ('condition', 'time'))
    """
    _require("read_petab", "libsbml", "petab")
    from ._petab._files import read_files
    from ._petab._model import build_model

    files = read_files(Path(yaml).expanduser(), encoding, decimal)
    return build_model(
        files,
        nominal=nominal,
        priors=priors or {},
        times=times,
        outputs=[outputs] if isinstance(outputs, str) else outputs,
        rtol=(1e-8 if nominal else 1e-6) if rtol is None else rtol,
        atol=atol,
        max_steps=max_steps,
    )


def _require(reader: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise ImportError(
            f"{reader} needs {' and '.join(missing)}, which the extra ppc_bio[sbml] brings. "
            'Install it from the project\'s folder with: pip install ".[sbml]"'
        )
