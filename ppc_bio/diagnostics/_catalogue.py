"""Every quantity that a model's draws offer by name: its variables and their summaries."""

from collections.abc import Iterable
from functools import partial

from .._contract import PART_SEPARATOR, is_part, split_summary
from .._messages import choices_text
from ..blocks import Draws, OdeBlock, Quantity, Schema, Summary
from ..blocks._count_matrices import count_summaries, matrix_needs
from ..blocks._explained import EXPLAINED, EXPLAINED_NEEDS, explained_summary
from ..blocks.ode import TIMES, Trajectory
from ._exposures import Exposures


class _Summaries(dict[str, Summary]):
    """It lists the summaries that need no further record, and finds the others by their names."""

    def __init__(self, listed: Iterable[Summary], exposures: Exposures) -> None:
        super().__init__((s.name, s) for s in listed if s.name not in exposures.schema.variables)
        self._exposures = exposures

    def __missing__(self, name: str) -> Summary:
        if (summary := self._unlisted(name)) is None:
            raise KeyError(name)
        return summary

    def _unlisted(self, name: str) -> Summary | None:
        if exposure := self._exposures.find(name):
            return exposure.summary
        schema, (owner, _, suffix) = self._exposures.schema, name.rpartition(".")
        explained = suffix == EXPLAINED and name not in schema.variables
        return explained_summary(schema, owner) if explained else None

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or self._unlisted(str(name)) is not None


class Catalogue:
    """Looks quantities up by name. A variable wins over a summary of the same name."""

    def __init__(self, schema: Schema) -> None:
        self.schema, blocks = schema, schema.drawn_blocks
        self.variables = [name for name in schema.variables if not is_part(name)]
        solves = schema.blocks_of(OdeBlock)
        time_dims = {"time", *(block.time_dim for block in solves if not block.table)}
        self.trajectories = {
            name: Trajectory(name, schema)
            for name in self.variables
            if time_dims.intersection(schema.variables[name].dims[-1:])
        }
        for block in solves:
            self.trajectories |= block.trajectories(schema)
        summaries = [summary for block in blocks for summary in block.summaries(schema)]
        summaries += count_summaries(schema)
        summaries += [s for t in self.trajectories.values() if not t.block for s in t.summaries()]
        self.exposures = Exposures(schema, self.trajectories)
        self.summaries = _Summaries(summaries, self.exposures)
        self._readers = {name: read for b in blocks for name, read in b.readers(schema).items()}
        self._positions = {name: position for position, name in enumerate(schema.variables)}
        self._parts: dict[str, list[str]] = {}
        for name in filter(is_part, schema.variables):
            self._parts.setdefault(name.rpartition(PART_SEPARATOR)[0], []).append(name)

    @property
    def automatic(self) -> list[str]:
        return [name for name, summary in self.summaries.items() if summary.automatic]

    def on_request(self, name: str) -> bool:
        """Whether it is a summary that a function is given only once it has looked for it."""
        costly = name in self.summaries and self.summaries[name].costly
        return costly or self.exposures.find(name) is not None

    def __contains__(self, name: str) -> bool:
        return name in self.schema.variables or name in self.summaries

    def require(self, name: str) -> None:
        if name in self:
            return
        owner = self.schema.resolve(split_summary(name)[0])
        own = [summary.name for summary in self.summaries.values() if summary.of == owner]
        own += self.exposures.names(owner)
        own += [each for each in [f"{owner}.{EXPLAINED}"] if each in self.summaries]
        own += [q for b in self.schema.blocks_of(OdeBlock) if b.name == name for q in b.quantities]
        suffix = name.rpartition(".")[2] if owner in self.schema.variables else ""
        needs = EXPLAINED_NEEDS if suffix == EXPLAINED else matrix_needs(suffix)
        raise ValueError(
            f"There is no variable or summary named {name!r}. "
            + (needs and f"It needs {needs}. ")
            + choices_text(
                name, map(self.schema.display, own or [*self.variables, *self.summaries])
            )
        )

    def quantity(self, draws: Draws, name: str) -> Quantity:
        self.require(name)
        return draws.memo(("quantity", name), partial(self._read, draws, name))

    def _read(self, draws: Draws, name: str) -> Quantity:
        read = self.summaries[name].compute if name in self.summaries else self._readers.get(name)
        return read(draws) if read else Quantity(draws.labelled(name))

    def variable_behind(self, name: str) -> str:
        return self.summaries[name].of if name in self.summaries else name

    def units(self, name: str) -> str:
        """Those of a variable, of a summary or of "time"; "" if none are known."""
        owner, suffix, _ = split_summary(name)
        path = self.trajectories.get(owner) if name in self.summaries else None
        if path and path.block and suffix in TIMES and "time" in path.block.units:
            return path.block.units["time"]  # The trajectory itself need have none.
        return next(filter(None, (block.units_of(name) for block in self.schema.blocks)), "")

    def in_model_order(self, names: Iterable[str]) -> list[str]:
        return sorted(self._positions.keys() & set(names), key=self._positions.__getitem__)

    def upstream(self, names: Iterable[str]) -> list[str]:
        """The random variables that the named quantities depend on, in the model's order."""
        variables, found = self.schema.variables, set[str]()
        pending = []
        for name in names:
            pending.append(owner := self.variable_behind(name))
            if name in self.summaries:
                # A summary also reads its block's record, such as the background edges.
                pending += self._parts.get(owner, ())
        while pending:
            parents = variables[name].parents if (name := pending.pop()) in variables else ()
            pending += set(parents) - found
            found.update(parents)
        return self.in_model_order(found)
