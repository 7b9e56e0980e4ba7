"""Every quantity that a model's draws offer by name: its variables and their summaries."""

from collections.abc import Iterable
from functools import partial

from .._contract import is_part, part_name
from . import structure
from ._draws import Draws, Layout
from ._quantity import Quantity
from ._selection import choices_text
from ._trajectories import find_trajectories


class Catalogue:
    """Looks quantities up by name. A variable wins over a summary of the same name."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.trajectories = find_trajectories(layout)
        summaries = structure.summaries(layout)
        summaries += [s for path in self.trajectories.values() for s in path.summaries()]
        self.summaries = {s.name: s for s in summaries if s.name not in layout.variables}
        self.variables = [name for name in layout.variables if not is_part(name)]

    @property
    def automatic(self) -> list[str]:
        return [name for name, summary in self.summaries.items() if summary.automatic]

    def require(self, name: str) -> None:
        if name in self.layout.variables or name in self.summaries:
            return
        owner = name.rpartition(".")[0]
        own = [summary.name for summary in self.summaries.values() if summary.of == owner]
        for block in self.layout.blocks:
            if block.kind == "ode" and block.name == name:
                own = [*block.details["states"], *block.details["outputs"]]
        raise ValueError(
            f"There is no variable or summary named {name!r}. "
            + choices_text(name, own or [*self.variables, *self.summaries])
        )

    def quantity(self, draws: Draws, name: str) -> Quantity:
        self.require(name)
        return draws.memo(("quantity", name), partial(self._compute, draws, name))

    def _compute(self, draws: Draws, name: str) -> Quantity:
        if name in self.summaries:
            return self.summaries[name].compute(draws)
        if name in self.trajectories:
            return self.trajectories[name].quantity(draws)
        return Quantity(draws.labelled(name), bounds=structure.quantity_bounds(draws, name))

    def variable_behind(self, name: str) -> str:
        return self.summaries[name].of if name in self.summaries else name

    def upstream(self, names: Iterable[str]) -> list[str]:
        """The random variables that the named quantities depend on, in the model's order."""
        variables, found = self.layout.variables, set[str]()
        pending = []
        for name in names:
            pending.append(owner := self.variable_behind(name))
            if name in self.summaries:
                # A summary also reads its block's record, such as the background edges.
                pending += [part for part in variables if part.startswith(part_name(owner, ""))]
        while pending:
            parents = variables[name].parents if (name := pending.pop()) in variables else ()
            pending += set(parents) - found
            found.update(parents)
        return [name for name in variables if name in found]
