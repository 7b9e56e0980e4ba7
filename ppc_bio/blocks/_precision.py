"""A precision matrix over a network, and the correlations that it implies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from .._matrices import inverse_factors
from ._block import GeneBlock
from ._quantity import Quantity, Summary
from ._schema import Draws, Schema


@dataclass(frozen=True, kw_only=True)
class PrecisionBlock(GeneBlock):
    """A variable over (..., `gene_dim`, `partner_dim`), which have the same labels."""

    kind = "precision"
    default_plots = ("edge_partial", "edge_marginal", "max_marginal")

    partner_dim: str

    @property
    def settings(self) -> Mapping[str, str]:
        return {
            "Construction": "An edge of slope b puts -b √(1 + b²) off the diagonal, which grows to "
            "keep the matrix positive definite. Each node is then scaled to its sd."
        }

    def summaries(self, schema: Schema) -> Iterator[Summary]:
        variable = schema.variables[self.name]
        nodes = variable.shape[-1]
        pairs = f"the {nodes * (nodes - 1) // 2:,} pairs"

        def summary(name: str, text: str, matrix: bool = False) -> Summary:
            compute = partial(self._quantity, name, variable.dims[: None if matrix else -2])
            return Summary(f"{self.name}.{name}", self.name, text, compute, automatic=not matrix)

        for kind, given in (("partial", " given all the others"), ("marginal", "")):
            yield summary(
                f"{kind}_correlation",
                f"the correlation of two nodes{given}; 0 on the diagonal",
                matrix=True,
            )
            yield summary(f"max_{kind}", f"the largest |{kind} correlation| of {pairs}")
            yield summary(
                f"edge_{kind}", f"the mean |{kind} correlation| over the edges drawn; 0 with none"
            )
        yield summary(
            "unlinked_marginal",
            "the mean |marginal correlation| over the pairs with no edge; 0 with none",
        )

    def _quantity(self, name: str, dims: tuple[str, ...], draws: Draws) -> Quantity:
        found = draws.memo(("precision", self.name), lambda: _Correlations(draws.dense(self.name)))
        return Quantity(draws.schema.label(getattr(found, name), dims))


class _Correlations:
    """The summaries of a batch. All are NaN for a matrix that is not positive definite."""

    def __init__(self, precision: np.ndarray) -> None:
        self._precision, self._factors = precision, inverse_factors(precision)
        self._failed = np.isnan(self._factors[..., 0, 0])
        self._linked = _without_diagonal(precision != 0)
        self._edges = self._linked.sum(axis=(-2, -1))

    @cached_property
    def partial_correlation(self) -> np.ndarray:
        return self._scaled(self._precision, sign=-1)

    @cached_property
    def marginal_correlation(self) -> np.ndarray:
        return self._scaled(self._factors @ self._factors.mT, sign=1)

    def _scaled(self, matrices: np.ndarray, sign: int) -> np.ndarray:
        diagonal = matrices.diagonal(axis1=-2, axis2=-1)
        scale = np.where(self._failed[..., None], np.nan, diagonal) ** -0.5
        scaled = (sign * scale[..., :, None]) * scale[..., None, :]
        scaled *= matrices
        # Adding 0 turns -0 into 0.
        scaled += 0
        _without_diagonal(scaled)[self._failed] = np.nan
        return scaled

    @cached_property
    def _partial_sizes(self) -> np.ndarray:
        return abs(self.partial_correlation)

    @cached_property
    def _marginal_sizes(self) -> np.ndarray:
        return abs(self.marginal_correlation)

    @property
    def max_partial(self) -> np.ndarray:
        return self._partial_sizes.max(axis=(-2, -1))

    @property
    def max_marginal(self) -> np.ndarray:
        return self._marginal_sizes.max(axis=(-2, -1))

    @property
    def edge_partial(self) -> np.ndarray:
        return _mean(self._partial_sizes, self._linked, self._edges)

    @property
    def edge_marginal(self) -> np.ndarray:
        return _mean(self._marginal_sizes, self._linked, self._edges)

    @property
    def unlinked_marginal(self) -> np.ndarray:
        nodes = self._linked.shape[-1]
        return _mean(self._marginal_sizes, ~self._linked, nodes * (nodes - 1) - self._edges)


def _without_diagonal(matrices: np.ndarray) -> np.ndarray:
    np.einsum("...ii->...i", matrices)[:] = 0
    return matrices


def _mean(values: np.ndarray, chosen: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.einsum("...ij,...ij->...", values, chosen) / np.maximum(count, 1)
