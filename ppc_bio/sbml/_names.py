"""The names that a file gives its quantities, beside their identifiers."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm

from .._messages import first_few
from .._recording import record_names
from ..ode import Dose
from ..ode.events import EventTable
from ._dynamics import Dynamics

_OPTIONS_BY_QUANTITY = "atol units lag bioavailability infusion_rate infusion_duration"


class NameIndex:
    """Finds the identifier that a user means. An identifier wins over a name spelt the same."""

    def __init__(self, dynamics: Dynamics) -> None:
        description, views = dynamics.description, dynamics.species_views()
        self._description, self._cutoffs = description, dynamics.cutoffs
        names = dict(description.names)
        for view in views:
            species, _, measure = view.rpartition("_")
            if species in description.names:
                names[view] = f"{names[species]}_{measure}"
        self._names = {
            key: name
            for key, name in names.items()
            if name not in description and name not in views
        }
        self._identifiers = defaultdict(list)
        for key, name in self._names.items():
            self._identifiers[name].append(key)

    def record(self, variables: Mapping[str, str]) -> None:
        """Give their names to these variables of the current model, listed by identifier."""
        model = pm.modelcontext(None)
        prefix = model.prefix and f"{model.prefix}::"
        named = {variables[key]: self._names[key] for key in variables if key in self._names}
        record_names({model.name_for(own): prefix + name for own, name in named.items()})

    def identifier(self, key: Any) -> Any:
        """What is no name comes back as it is, to be refused where its role is known."""
        found = self._identifiers.get(key, [self._cutoffs.get(key, key)])
        if len(found) > 1:
            raise ValueError(
                f"{self._description.name} gives the name {key!r} to "
                f"{first_few(map(self._with_compartment, found), 30)}. Use one of these ids."
            )
        return found[0]

    def _with_compartment(self, key: str) -> str:
        if (species := self._description.species.get(key)) is None:
            return key
        return f"{key} (in {self._names.get(species.compartment, species.compartment)})"

    def by_identifier(self, *mappings: Mapping[str, Any] | None) -> dict[str, Any]:
        values, spellings = {}, dict[str, str]()
        for mapping in mappings:
            for key, value in (mapping or {}).items():
                identifier = self.identifier(key)
                if (other := spellings.setdefault(identifier, key)) != key:
                    raise ValueError(f"{other!r} and {key!r} are the same quantity. Keep one.")
                values[identifier] = value
        return values

    def ode_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The options of `ODE`, with identifiers in place of names."""
        renamed = {**options, "doses": self._doses(options.get("doses"))}
        for option in _OPTIONS_BY_QUANTITY.split():
            if isinstance(given := options.get(option), Mapping):
                # These two keys of `units` are not quantities, whatever the file's names are.
                own = {
                    k: v for k, v in given.items() if option == "units" and k in ("time", "dose")
                }
                renamed[option] = own | self.by_identifier(
                    {k: given[k] for k in given if k not in own}
                )
        return renamed

    def _doses(self, doses: Any) -> Any:
        match doses:
            case Dose():
                return replace(doses, state=self.identifier(doses.state))
            case EventTable():
                states = [self.identifier(state) for state in doses["CMT"]]
                return replace(doses, items=doses.items.assign(CMT=np.array(states, dtype=object)))
            case Mapping():
                return {scenario: self._doses(own) for scenario, own in doses.items()}
            case list() | tuple():
                return [self._doses(dose) for dose in doses]
        return doses
