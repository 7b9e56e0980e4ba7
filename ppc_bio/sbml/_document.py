"""Opening an SBML file within limits, and refusing by name what cannot be translated."""

from pathlib import Path
from xml.parsers import expat

import libsbml

from .._tables import read_blocks
from ._composition import flatten
from ._errors import UnsupportedError
from ._stripping import strip_descriptions

MAX_CHARACTERS = 50_000_000
MAX_NESTING = 200
MAX_OPERANDS = 5000

# Layout, render and groups only describe how to draw a model.
_PACKAGES = {"core", "comp", "l3v2extendedmath", "layout", "render", "groups"}
# An empty list hides nothing. After any other error libSBML may have left part of the model out.
_EMPTY_LISTS = {
    libsbml.EmptyListElement,
    libsbml.EmptyListInReaction,
    libsbml.EmptyListInKineticLaw,
}


def read_text(path: Path, limit: int) -> str:
    """The text of a file, compressed or not, of at most `limit` characters."""
    blocks, size = [], 0
    for block in read_blocks(path, None):
        blocks.append(block)
        size += len(block)
        if size > limit:
            raise ValueError(f"{path.name} holds more than the limit of {limit:,} characters.")
    return "".join(blocks)


def read_document(path: Path) -> libsbml.SBMLDocument:
    """A document with a model that the translation covers. Its elements live as long as it does."""
    document = _read_file(path)
    parts = document.getModel().getPlugin("comp")
    if parts and parts.getNumSubmodels():
        flatten(document, path, _read_file)
    _refuse_features(document.getModel(), path.name)
    return document


def _read_file(path: Path) -> libsbml.SBMLDocument:
    text = read_text(path, MAX_CHARACTERS).lstrip()
    _check_shape(text, path.name)
    if text.startswith("<?xml"):
        # The text is decoded by now, whatever encoding it declares.
        text = text.partition("?>")[2]
    document = _parse(text)
    if _errors(document):
        # Published files have faults in their notes and drawings, which do no harm.
        document = _parse(strip_descriptions(text))
    _refuse_packages(document, path.name)
    _check_errors(document, path.name)
    return document


def _parse(text: str) -> libsbml.SBMLDocument:
    return libsbml.readSBMLFromString('<?xml version="1.0" encoding="UTF-8"?>' + text)


def _errors(document: libsbml.SBMLDocument) -> list[libsbml.SBMLError]:
    logged = map(document.getError, range(document.getNumErrors()))
    return [
        e for e in logged if e.isFatal() or (e.isError() and e.getErrorId() not in _EMPTY_LISTS)
    ]


def _check_shape(text: str, name: str) -> None:
    """Refuse what would overflow libSBML's stack, or expand without bound, before it sees it."""
    child_counts = [0]

    def start(tag: str, _: dict[str, str]) -> None:
        if len(child_counts) == 1 and tag.rpartition(":")[2] != "sbml":
            raise ValueError(f"{name} is not SBML: it starts with <{tag}> and not <sbml>.")
        child_counts[-1] += 1
        child_counts.append(0)
        if len(child_counts) > MAX_NESTING:
            raise ValueError(f"{name} nests its elements past the limit of {MAX_NESTING} deep.")

    def end(tag: str) -> None:
        if child_counts.pop() > MAX_OPERANDS and tag.rpartition(":")[2] == "apply":
            raise ValueError(
                f"{name} has an operation with more than the limit of {MAX_OPERANDS:,} operands."
            )

    def doctype(*_: object) -> None:
        raise ValueError(f"{name} has a DOCTYPE, which SBML does not use. Remove it.")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.StartDoctypeDeclHandler = doctype
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise ValueError(f"{name} is not an SBML file: its XML is broken ({error}).") from None


def _refuse_packages(document: libsbml.SBMLDocument, name: str) -> None:
    packages = {document.getPlugin(i).getPackageName() for i in range(document.getNumPlugins())}
    # Tools declare packages that a model never uses, so it is their elements that count.
    if packages - _PACKAGES:
        packages = {element.getPackageName() for element in document.getListOfAllElements()}
    for i in range(document.getNumUnknownPackages()):
        if document.getPackageRequired(document.getUnknownPackageURI(i)):
            packages.add(document.getUnknownPackagePrefix(i))
    if refused := sorted(packages - _PACKAGES):
        raise UnsupportedError(
            f"{name} uses the SBML package {', '.join(map(repr, refused))}, which is not "
            "supported. Only core and comp models are."
        )


def _check_errors(document: libsbml.SBMLDocument, name: str) -> None:
    for error in _errors(document)[:1]:
        message = " ".join(error.getMessage().split())
        raise ValueError(f"Line {error.getLine()} of {name} is not valid SBML: {message}")
    if document.getModel() is None:
        raise ValueError(f"{name} holds no SBML model.")


def _refuse_features(model: libsbml.Model, name: str) -> None:
    if any(rule.isAlgebraic() for rule in model.getListOfRules()):
        raise UnsupportedError(
            f"{name} has an algebraic rule, which is not supported. Solve it for one variable "
            "and write that as an assignment rule."
        )
    for reaction in model.getListOfReactions():
        if reaction.isSetFast() and reaction.getFast():
            raise UnsupportedError(
                f"{reaction.getId()!r} in {name} is a fast reaction, which is not supported. "
                "Give it large rate constants and remove the attribute."
            )
