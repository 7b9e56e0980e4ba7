"""An SBML file without the parts that cannot change a simulation."""

import re
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

_DRAWING = re.compile(r"/(layout|render|groups)/|projects\.eml\.org/bcb/sbml")
_ELEMENTS = {
    "notes",
    "annotation",
    "message",
    "listOfUnitDefinitions",
    "listOfCompartmentTypes",
    "listOfSpeciesTypes",
    "listOfModifiers",
}
_ATTRIBUTES = re.compile(
    r"metaid|sboTerm|units|(substance|time|volume|area|length|extent|spatialSize)Units"
    r"|(compartment|species)Type|outside|charge"
)


def strip_descriptions(text: str) -> str:
    """The file without notes, annotations, units and drawings. Every line keeps its number."""
    parser, parts = expat.ParserCreate(), list[str]()
    drawing_prefixes: set[str] = set()
    line, depth_left_out = 1, 0

    def is_drawing(name: str) -> bool:
        prefix, _, rest = name.partition(":")
        return bool(rest) and (rest if prefix == "xmlns" else prefix) in drawing_prefixes

    def write(part: str) -> None:
        nonlocal line
        parts.append(part)
        line += part.count("\n")

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth_left_out
        name = tag.rpartition(":")[2]
        drawn = [k for k, uri in attributes.items() if "xmlns" in k and _DRAWING.search(uri)]
        drawing_prefixes.update(key.partition(":")[2] for key in drawn)
        if depth_left_out or name in _ELEMENTS or is_drawing(tag) or "xmlns" in drawn:
            depth_left_out += 1
            return
        if name == "reaction":  # Required, but only the rate law decides the direction.
            attributes["reversible"] = "true"
        kept = (
            f" {key}={quoteattr(value)}"
            for key, value in attributes.items()
            if not (is_drawing(key) or _ATTRIBUTES.fullmatch(key.removeprefix("sbml:")))
        )
        write("\n" * (parser.CurrentLineNumber - line) + f"<{tag}{''.join(kept)}>")

    def end(tag: str) -> None:
        nonlocal depth_left_out
        if depth_left_out:
            depth_left_out -= 1
        else:
            write(f"</{tag}>")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda data: None if depth_left_out else write(escape(data))
    parser.Parse(text, True)
    return "".join(parts)
