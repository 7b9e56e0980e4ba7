"""What every kind of block offers, and its description as JSON."""

import json
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import msgspec
import numpy as np

from .._contract import part_name
from .._provenance import Call

if TYPE_CHECKING:
    from ._membership import Membership
    from ._quantity import Quantity, Summary
    from ._schema import Annotations, Draws, Schema

_KINDS: dict[str, type["Block"]] = {}


class BlockFailure(NamedTuple):
    """Draws that failed for one reason, with the time and the individual of each where known."""

    positions: np.ndarray
    variable: str
    reason: str
    times: np.ndarray | None = None
    individuals: np.ndarray | None = None


@dataclass(frozen=True, kw_only=True)
class Block:
    """What a block says of itself. A subclass sets `kind`, adds fields, and overrides what it has.

    Saved draws hold the kind and the fields, so a field that is added later needs a default, and
    one that is renamed needs its old name in `stored_as`.

    `notes` are sentences that every report repeats. A `declared` block describes a variable that
    the user built. `checksums` are those of the labels that its recorded positions refer to.
    `call` is filled in by `records_call`.
    """

    kind: ClassVar[str]
    stored_as: ClassVar[Mapping[str, str]] = {}
    # The summaries that a report plots unasked. For `indicators` they stand for the variable too.
    default_plots: ClassVar[tuple[str, ...]] = ()
    indicators: ClassVar[bool] = False

    name: str
    notes: tuple[str, ...] = ()
    declared: bool = False
    checksums: dict[str, int] = field(default_factory=dict)
    call: Call | None = field(default=None, compare=False, repr=False)

    def __init_subclass__(cls) -> None:
        cls.stored_as = {"checksums": "fingerprints", **cls.stored_as}
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    def to_json(self) -> str:
        fields = {self.stored_as.get(k, k): v for k, v in msgspec.to_builtins(self).items()}
        del fields["name"]
        return json.dumps({"kind": self.kind, "notes": fields.pop("notes"), "details": fields})

    @staticmethod
    def from_json(name: str, description: str) -> "Block":
        stored = json.loads(description)
        if (kind := _KINDS.get(stored["kind"])) is None:
            raise ValueError(
                f"{name!r} is a block of kind {stored['kind']!r}, which this ppc_bio does not "
                "know. Upgrade ppc_bio."
            )
        names = {key: own for own, key in kind.stored_as.items()}
        fields = {names.get(key, key): value for key, value in stored["details"].items()}
        return msgspec.convert(fields | {"name": name, "notes": stored["notes"]}, kind)

    def part(self, part: str) -> str:
        return part_name(self.name, part)

    @property
    def internal_variables(self) -> tuple[str, ...]:
        """Random variables that only encode its own, and so are no parameters."""
        return ()

    @property
    def display_names(self) -> Mapping[str, str]:
        """Other names, by variable, that checks accept and reports show."""
        return {}

    @property
    def settings(self) -> Mapping[str, str]:
        """What a reviewer needs besides its call, such as what a default came to."""
        return {}

    def is_drawn(self, schema: "Schema") -> bool:
        """Whether the draws hold it. If not, none of the methods below is called."""
        return self.name in schema.variables

    def require_unchanged(self, draws: "Draws") -> None:
        """Refuse draws that were cut or reordered, so that the record no longer describes them."""
        found = checksums({dim: draws.schema.coords.get(dim, ()) for dim in self.checksums})
        for dim in () if self.declared else found:
            if found[dim] != self.checksums[dim]:
                raise self._relabelled(dim)

    def _relabelled(self, dim: str) -> ValueError:
        return ValueError(
            f"The labels along {dim!r} are not those that {self.name!r} was built with, so its "
            "summaries would be wrong. Check the whole draws, and select with where=."
        )

    def summaries(self, schema: "Schema") -> Iterable["Summary"]:
        return ()

    def failures(self, draws: "Draws") -> Iterable[BlockFailure]:
        """Those that its record shows, whichever sampler made the draws.

        This only lists them. A check is unknown where the variable or summary that it reads is NaN.
        """
        return ()

    def readers(self, schema: "Schema") -> Mapping[str, Callable[["Draws"], "Quantity"]]:
        """How to read each variable of which its record knows the bounds or the extremes."""
        return {}

    def add_annotations(self, schema: "Schema", annotations: "Annotations") -> None:
        """Add the labels that follow from the block and are not stored."""

    def gene_sets(self, schema: "Schema") -> "Membership | None":
        """Its sets, if checks can select and group genes by them."""
        return None

    def units_of(self, quantity: str) -> str:
        return ""


@dataclass(frozen=True, kw_only=True)
class GeneBlock(Block):
    """A block with a value for each gene along `gene_dim`."""

    gene_dim: str = ""


def checksums(labels: Mapping[str, Any]) -> dict[str, int]:
    return {dim: zlib.crc32(ascii(list(as_text(names))).encode()) for dim, names in labels.items()}


def as_text(labels: Sequence[Any] | np.ndarray) -> np.ndarray:
    """Labels as an array of Python strings, so that Entrez numbers match their own text."""
    return np.array([str(label) for label in labels], dtype=object)
