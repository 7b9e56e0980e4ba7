"""The saved form of provenance. A field that is added later needs a default."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class SourceFile:
    """A file's name without its folder, and the checksum and size of its bytes as stored."""

    name: str
    sha256: str
    size: int


@dataclass(frozen=True)
class Provenance:
    """The `files` behind an object, the call that read them, and the `changes` made since.

    `digest` is that of the object's contents after the last of those, or None if it is not known.
    """

    files: tuple[SourceFile, ...] = ()
    read_by: str = ""
    changes: tuple[str, ...] = ()
    digest: int | None = None


@dataclass(frozen=True)
class Input:
    """Knowledge, an event table or an SBML system, as it described itself."""

    name: str
    description: str
    provenance: Provenance


@dataclass(frozen=True)
class FunctionSource:
    """A function's `source`, or why it is `missing`, and the outside `values` that it reads."""

    name: str
    source: str = ""
    missing: str = ""
    values: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Call:
    """The call that made a block. `defaults` names the `arguments` that were left as they are.

    `inputs` and `functions` are among the arguments, and it read the `files` itself. `priors`
    has the formula of each random variable that it made, and "" for each Deterministic, so that a
    later change shows.
    """

    function: str
    arguments: dict[str, str] = field(default_factory=dict)
    defaults: tuple[str, ...] = ()
    inputs: tuple[Input, ...] = ()
    functions: tuple[FunctionSource, ...] = ()
    files: tuple[SourceFile, ...] = ()
    priors: dict[str, str] = field(default_factory=dict)

    def text(self) -> str:
        """On one line, with the arguments that were given."""
        given = (f"{k}={text}" for k, text in self.arguments.items() if k not in self.defaults)
        return f"{self.function}({', '.join(given)})"
