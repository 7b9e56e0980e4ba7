"""The YAML file of a problem, and the tables that it lists."""

from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import yaml

from ..._tables import Table, read_table
from .._description import Description, describe
from .._document import read_text
from .._errors import UnsupportedError
from .._symbols import TIME
from ._formulas import FormulaParser
from ._table import PetabTable

MAX_YAML_CHARACTERS = 100_000
MAX_YAML_NESTING = 20

_NESTING_STEPS = {
    yaml.SequenceStartEvent: 1,
    yaml.MappingStartEvent: 1,
    yaml.SequenceEndEvent: -1,
    yaml.MappingEndEvent: -1,
}
_REQUIRED_COLUMNS = {
    "parameter": ("parameterId", "estimate"),
    "observable": ("observableId", "observableFormula", "noiseFormula"),
    "measurement": ("observableId", "measurement", "time"),
    "condition": ("conditionId",),
    "experiment": ("experimentId", "time", "conditionId"),
    "mapping": ("petabEntityId", "modelEntityId"),
}


@dataclass(frozen=True)
class ProblemFiles:
    """A problem's model, and its tables by kind. `aliases` gives the model's name for a name."""

    version: int
    model: Description
    tables: dict[str, list[PetabTable]]
    aliases: dict[str, str]


def read_files(path: Path, encoding: str | None, decimal: str | None) -> ProblemFiles:
    """Read every file of a problem."""
    version, entries = _read_yaml(path)
    model = describe(_model_path(path, entries))
    aliases = {} if "time" in model else {"time": TIME}
    parser = FormulaParser(model.graph, aliases)
    tables = {
        kind: [
            PetabTable(_read_table(file, kind, encoding, decimal), parser)
            for file in _paths(path, entries, kind)
        ]
        for kind in _REQUIRED_COLUMNS
    }
    for kind in "parameter", "observable", "measurement":
        if not tables[kind]:
            raise ValueError(f"{path.name} lists no {kind} table. A PEtab problem needs one.")
    for table in tables["mapping"]:
        pairs = zip(table.identifiers("petabEntityId"), table.text("modelEntityId"), strict=True)
        aliases |= {name: model_name for name, model_name in pairs if model_name}
    return ProblemFiles(version, model, tables, aliases)


def _read_yaml(path: Path) -> tuple[int, dict[str, Any]]:
    text = read_text(path, MAX_YAML_CHARACTERS)
    try:
        steps = (_NESTING_STEPS.get(type(event), 0) for event in yaml.parse(text, yaml.BaseLoader))
        if any(depth > MAX_YAML_NESTING for depth in accumulate(steps)):
            raise ValueError(f"{path.name} nests past the limit of {MAX_YAML_NESTING} deep.")
        # Every value is read as text, so no tag in the file can build an object.
        entries = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise ValueError(f"{path.name} is not a PEtab problem's YAML file: {error}") from None
    if not isinstance(entries, dict) or not isinstance(entries.get("format_version"), str):
        raise ValueError(
            f"{path.name} has no format_version. Expected the YAML file of a PEtab problem."
        )
    version = entries["format_version"].partition(".")[0]
    if version not in ("1", "2"):
        raise UnsupportedError(f"{path.name} is PEtab version {version}; only 1 and 2 are read.")
    for name, extension in _section(path, entries, "extensions", dict).items():
        if not isinstance(extension, dict) or extension.get("required") not in ("false", "False"):
            raise UnsupportedError(
                f"{path.name} needs the PEtab extension {name!r}, which is not supported."
            )
    if problems := _section(path, entries, "problems", list):
        if len(problems) > 1 or not isinstance(problems[0], dict):
            raise UnsupportedError(
                f"{path.name} must list one problem: multiple models are not supported."
            )
        entries |= problems[0]
    return int(version), entries


def _section[T](path: Path, entries: dict[str, Any], key: str, kind: type[T]) -> T:
    section = entries.get(key) or kind()
    if not isinstance(section, kind):
        raise ValueError(f"{key} in {path.name} must be a {'list' if kind is list else 'mapping'}.")
    return section


def _model_path(path: Path, entries: dict[str, Any]) -> Path:
    paths = _paths(path, entries, "sbml")
    for name, model in _section(path, entries, "model_files", dict).items():
        if not isinstance(model, dict) or not isinstance(language := model.get("language"), str):
            raise ValueError(f"Model {name!r} in {path.name} needs a location and a language.")
        if language.lower() != "sbml":
            raise UnsupportedError(f"The model language {language!r} is not supported; SBML is.")
        paths.append(_locate(path, model.get("location")))
    if len(paths) > 1:
        raise UnsupportedError(f"{path.name} lists multiple models, which is not supported.")
    if not paths:
        raise ValueError(f"{path.name} lists no SBML model. A PEtab problem needs one.")
    return paths[0]


def _paths(path: Path, entries: dict[str, Any], kind: str) -> list[Path]:
    names = entries.get(f"{kind}_files") or entries.get(f"{kind}_file") or []
    paths = [_locate(path, name) for name in (names if isinstance(names, list) else [names])]
    if len(set(paths)) < len(paths):
        raise ValueError(f"{path.name} lists one {kind} file twice. Remove the repeat.")
    return paths


def _locate(path: Path, name: object) -> Path:
    if not isinstance(name, str):
        raise ValueError(f"{path.name} has an entry that is not a file name where one is expected.")
    if "://" in name:
        raise UnsupportedError(
            f"{path.name} lists the URL {name!r}, and nothing is downloaded. Save the file beside "
            "it and list its name."
        )
    if not (file := path.parent / name.replace("\\", "/")).is_file():
        raise FileNotFoundError(f"{path.name} lists {name!r}, but there is no file {file}.")
    return file


def _read_table(path: Path, kind: str, encoding: str | None, decimal: str | None) -> Table:
    required = _REQUIRED_COLUMNS[kind]
    table = read_table(path, required, encoding=encoding, decimal=decimal)
    if missing := [name for name in required if table.find(name) is None]:
        raise ValueError(
            f"{table.name} is listed as the {kind} table but has no column {', '.join(missing)}."
        )
    return table
