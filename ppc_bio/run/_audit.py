"""Auditing draws made elsewhere against the model that is said to have made them."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np

from .._arrays import dense, draws_with_nan, per_draw_any
from .._contract import Batch, VariableInfo, is_part
from .._messages import first_few
from ..blocks import Schema

# Loose enough for another solver or single precision, tight enough to tell models apart.
SAME_MODEL_RTOL = 1e-2


def auditable(model: Mapping[str, VariableInfo], stored: Mapping[str, VariableInfo]) -> list[str]:
    """The model's variables that the stored draws hold or determine."""
    held = {name for name in stored if name in model}
    if not held:
        raise ValueError(
            f"The draws hold none of the model's variables ({first_few(model)}). Give "
            "the model that made them."
        )
    for name in sorted(held):
        if model[name].shape != stored[name].shape:
            raise ValueError(
                f"{name!r} has shape {stored[name].shape} in the draws and {model[name].shape} in "
                "the model. Give the model that made them."
            )
        if missing := sorted(set(model[name].parents) - held):
            raise ValueError(
                f"The draws hold {name!r} but not {', '.join(missing)}, on which it depends, so "
                "they cannot be audited. Draw without var_names=, or leave model= out."
            )
    return [
        name
        for name, variable in model.items()
        if name in held or (variable.role == "deterministic" and held >= set(variable.parents))
    ]


def refuse_stock_problems(problems: Mapping[str, str]) -> None:
    if problems:
        listed = "; ".join(f"{name!r}: {reason.rstrip('.')}" for name, reason in problems.items())
        raise ValueError(
            f"Stock PyMC does not draw this prior as written ({listed}). Call check(model), or "
            "make the draws with ppc.sample_prior_predictive."
        )


def differing(stored: Batch, replayed: Batch, signals: Collection[str] = ()) -> Iterator[str]:
    """The variables of the stored draws that the model does not reproduce.

    The `signals` are known to be more than round-off, so their small elements count too.
    """
    for name in (name for name in replayed.values if name in stored.values and not is_part(name)):
        theirs, ours = (dense(batch.values[name]).astype(float) for batch in (stored, replayed))
        if theirs.shape != ours.shape:
            yield name
            continue
        with np.errstate(invalid="ignore"):
            scale = np.fmax.reduce(np.abs(ours).reshape(len(ours), -1), axis=1, initial=0)
            gap = np.abs(theirs - ours).reshape(len(ours), -1)
            slack = SAME_MODEL_RTOL * scale[:, None] + 1e-7
            if name in signals:
                own = np.abs(ours).reshape(gap.shape)
                slack = SAME_MODEL_RTOL * np.maximum(own, SAME_MODEL_RTOL * scale[:, None])
            differs = per_draw_any(gap > slack)
        comparable = ~draws_with_nan(ours)
        if comparable.sum() > 1 and differs[comparable].all():
            yield name


def require_same_model(stored: Batch, replayed: Batch) -> None:
    for name in differing(stored, replayed):
        raise ValueError(
            f"{name!r} in the draws is not what the model computes from their random "
            "variables. Give the model that made them, with the same data."
        )


def require_same_labels(model: Schema, stored: Schema) -> None:
    """Refuse draws whose axes or labels were reordered, since the model reads them by position."""
    for name in model.variables.keys() & stored.variables.keys():
        ours, theirs = model.variables[name].dims, stored.variables[name].dims
        moved = [dim for dim in ours if dim in theirs and ours.index(dim) != theirs.index(dim)]
        for dim in set(ours) & set(theirs):
            labels = [list(map(str, schema.coords[dim])) for schema in (model, stored)]
            if labels[0] != labels[1] and sorted(labels[0]) == sorted(labels[1]):
                moved.append(dim)
        if moved:
            raise ValueError(
                f"{name!r} is in another order along {moved[0]!r} in the draws than in the model. "
                "Give the draws as they were made, or leave model= out."
            )
