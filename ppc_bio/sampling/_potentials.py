"""Which of a model's Potentials belong to its prior. Only the user knows."""

from collections.abc import Iterable, Mapping
from typing import Literal

type Choice = Literal["prior", "ignore"]
type Potentials = str | Iterable[str] | Mapping[str, Choice] | None

_CHOICES = (
    'Pass potentials="prior" to honour them by rejection (constraints and penalties), '
    'potentials="ignore" to leave them out (likelihood terms), '
    "or a list of those that belong to the prior."
)


def choose_potentials(names: list[str], potentials: Potentials) -> dict[str, Choice]:
    if potentials is None:
        if names:
            raise ValueError(
                f"The model has the Potentials {names}. A Potential may be part of the prior or "
                f"a likelihood, and the draws depend on which. {_CHOICES}"
            )
        return {}
    if potentials == "prior":
        return dict.fromkeys(names, "prior")
    if potentials == "ignore":
        return dict.fromkeys(names, "ignore")
    if not isinstance(potentials, Iterable):
        raise TypeError(f"potentials={potentials!r} is not a choice. {_CHOICES}")
    listed = [potentials] if isinstance(potentials, str) else list(potentials)
    if unknown := [name for name in listed if name not in names]:
        raise ValueError(f"{unknown} are not among the model's Potentials, {names}. {_CHOICES}")
    if isinstance(potentials, Mapping):
        if wrong := set(potentials.values()) - {"prior", "ignore"}:
            raise ValueError(f"potentials holds {sorted(wrong)}, which is no choice. {_CHOICES}")
        listed = [name for name in listed if potentials[name] == "prior"]
    return {name: "prior" if name in listed else "ignore" for name in names}
