"""Models of the comp package, flattened by libSBML from files that lie beside them."""

import tempfile
from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

import libsbml

from ._errors import UnsupportedError

MAX_FILES = 100
MAX_ELEMENTS = 30_000
MAX_SUBMODEL_DEPTH = 20

type _Documents = dict[Path, libsbml.SBMLDocument]


def flatten(
    document: libsbml.SBMLDocument, path: Path, read: Callable[[Path], libsbml.SBMLDocument]
) -> None:
    """Replace the model by one without submodels. `read` opens each file that it refers to."""
    documents = {path: document}
    for file in (files := [path]):
        for external in _externals(documents[file]):
            if (source := _locate(external, file)) not in documents:
                files.append(source)
                if len(files) > MAX_FILES:
                    raise ValueError(
                        f"{path.name} draws on more than the limit of {MAX_FILES} files."
                    )
                documents[source] = read(source)
    _check_size(documents, path)
    # libSBML opens external files itself, so it is given only copies of those that were checked.
    with tempfile.TemporaryDirectory() as folder:
        copies = {file: Path(folder, f"{number}.xml") for number, file in enumerate(files)}
        for file in files:
            for external in _externals(documents[file]):
                external.setSource(copies[_locate(external, file)].name)
                external.unsetMd5()
            libsbml.writeSBMLToFile(documents[file], str(copies[file]))
        document.setLocationURI(f"file:{copies[path]}")
        document.getErrorLog().clearLog()
        options = libsbml.ConversionProperties()
        options.addOption("flatten comp", True)
        options.addOption("performValidation", False)
        options.addOption("abortIfUnflattenable", "none")
        if document.convert(options) != libsbml.LIBSBML_OPERATION_SUCCESS:
            errors = map(document.getError, range(document.getNumErrors()))
            reasons = " ".join(word for error in errors for word in error.getMessage().split())
            raise ValueError(f"The submodels of {path.name} cannot be flattened: {reasons[:1000]}")


def _externals(document: libsbml.SBMLDocument) -> list[libsbml.ExternalModelDefinition]:
    plugin = document.getPlugin("comp")
    return list(plugin.getListOfExternalModelDefinitions()) if plugin else []


def _locate(external: libsbml.ExternalModelDefinition, path: Path) -> Path:
    source = external.getSource()
    name = unquote(source.removeprefix("file:"))
    # Windows paths split at either kind of slash.
    written = PureWindowsPath(name)
    if ":" in name or written.anchor or ".." in written.parts:
        raise UnsupportedError(
            f"{path.name} has the external model {source!r}, but only files in its own folder or "
            "below are read, and nothing is downloaded. Save it there and give that as its source."
        )
    if not (file := path.parent.joinpath(*written.parts)).is_file():
        raise FileNotFoundError(
            f"{path.name} has the external model {source!r}, but there is no file {file}."
        )
    return file


def _definitions(documents: _Documents) -> Iterator[tuple[tuple, int, list[tuple]]]:
    """Each model by file and id, its own elements, and the models that it holds."""
    for file, document in documents.items():
        plugin, main = document.getPlugin("comp"), document.getModel()
        yield (file, ""), 0, [(file, main.getId() or "@main")]
        for model in [main, *(plugin.getListOfModelDefinitions() if plugin else ())]:
            parts = model.getPlugin("comp")
            held = (
                [(file, each.getModelRef()) for each in parts.getListOfSubmodels()] if parts else []
            )
            yield (file, model.getId() or "@main"), model.getListOfAllElements().getSize(), held
        for external in _externals(document):
            yield (file, external.getId()), 0, [(_locate(external, file), external.getModelRef())]


def _check_size(documents: _Documents, path: Path) -> None:
    """A few lines can nest submodels without end, or double them at every level."""
    sizes, holds, depths = dict[tuple, int](), dict[tuple, list[tuple]](), dict[tuple, int]()
    for key, size, held in _definitions(documents):
        sizes[key], holds[key] = sizes.get(key, 0) + size, holds.get(key, []) + held
    try:
        order = list(TopologicalSorter(holds).static_order())
    except CycleError as error:
        raise ValueError(f"A model in {error.args[1][0][0].name} is its own submodel.") from None
    for key in order:
        sizes[key] = sizes.get(key, 1) + sum(sizes[part] for part in holds.get(key, ()))
        depths[key] = 1 + max((depths[part] for part in holds.get(key, ())), default=-1)
        if sizes[key] > MAX_ELEMENTS or depths[key] > MAX_SUBMODEL_DEPTH:
            raise ValueError(
                f"The submodels of {path.name} are past the limit of {MAX_ELEMENTS:,} elements in "
                f"all, or of {MAX_SUBMODEL_DEPTH} deep."
            )
