"""A model's variables as text, from which its priors can be read."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
from pytensor.graph.basic import Variable
from pytensor.graph.traversal import ancestors

from .._contract import is_part
from ._distribution import Distribution, distribution_of, is_random
from ._expression import ExpressionWriter, Term
from ._transforms import keeps_support, parts_of


class FormulaWriter(ExpressionWriter):
    """Writes distributions in the user's parametrisation, and expressions in named variables.

    A random variable without a name gets a number, as in `Normal#1`, so that two mentions of one
    draw can be told from two draws.
    """

    def __init__(self, model: pm.Model) -> None:
        self._model = model.root
        super().__init__(set(self._model.named_vars.values()))
        observed = ancestors(self._model.rvs_to_values[x] for x in self._model.observed_RVs)
        self._data = {x for x in self._model.data_vars if not is_part(x.name)} - set(observed)
        self._unnamed: dict[Variable, int] = {}

    def formula(self, variable: Variable, freed: Mapping[str, str] = {}) -> str:
        """Of a named variable. `freed` has the text to stand for some of its parameters."""
        try:
            return self._formula(variable, freed)
        except Exception:
            # Any Op may be in a model, and one that cannot be described must not stop its check.
            return self.summary("expression", variable.owner.inputs).text

    def _formula(self, variable: Variable, freed: Mapping[str, str]) -> str:
        drawn = variable
        # A variable with named dimensions may have had them put in order.
        while variable in self._model.rvs_to_values and drawn.owner and not is_random(drawn):
            drawn = drawn.owner.inputs[0]
        if not is_random(drawn):
            return self.definition(variable).text
        return self._distribution(drawn, "", self._transforms(variable), freed).text

    def data(self, variable: Variable) -> tuple[str, ...]:
        """The `pm.Data` that its formula reads, but for observed values and blocks' records."""
        inputs = variable.owner.inputs if variable.owner else ()
        read = (self.sources(each).named & self._data for each in inputs)
        return tuple(sorted({each.name for own in read for each in own}))

    def text(self, value: Any) -> str | None:
        """Of any variable or expression, and None for anything else."""
        if not isinstance(value, Variable):
            return None
        try:
            return self.term(value).text
        except Exception:
            return self.summary("expression", [value]).text

    def applied(self, variable: Variable) -> Term:
        if not is_random(variable):
            return super().applied(variable)
        number = self._unnamed.setdefault(variable, len(self._unnamed) + 1)
        return self._distribution(variable, f"#{number}", [], {})

    def argument(self, value: Any) -> str:
        """One of a `Distribution`."""
        if isinstance(value, Distribution):
            return self.call(value.family, self.arguments(value)).text
        if isinstance(value, list):
            return f"[{', '.join(map(self.argument, value))}]"
        if isinstance(value, np.ndarray):
            return self.constant(value).text
        if isinstance(value, Variable):
            return self.term(value).text
        return value if isinstance(value, str) else self.function(value)

    def arguments(self, found: Distribution) -> list[str]:
        return [
            self.argument(value)
            if name == "dist" or isinstance(name, int)
            else f"{name}={self.argument(value)}"
            for name, value in found.arguments.items()
        ]

    def _distribution(
        self, variable: Variable, mark: str, options: list[str], freed: Mapping[str, str]
    ) -> Term:
        found = distribution_of(variable.owner, freed)
        return self.call(found.family + mark, [*self.arguments(found), *options])

    def _transforms(self, variable: Variable) -> list[str]:
        """Those that may cut the prior, as `ordered` does."""
        transform = self._model.rvs_to_transforms.get(variable)
        parts = [] if transform is None else parts_of(transform)
        texts = [self._transform(x, variable) for x in parts if not keeps_support(x, variable)]
        return [f"transform={' then '.join(texts)}"] if texts else []

    def _transform(self, part: Any, variable: Variable) -> str:
        name = type(part).__name__.removesuffix("Transform")
        if hasattr(part, "args_fn"):
            bounds = part.args_fn(*variable.owner.inputs)
            return self.call(name, [self.text(each) or str(each) for each in bounds]).text
        plain = {key: x for key, x in vars(part).items() if isinstance(x, int | float | tuple)}
        return self.call(name, [f"{key}={each}" for key, each in plain.items()]).text
