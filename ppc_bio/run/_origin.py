"""How draws were made, as `sample_prior_predictive` leaves it in the DataTree."""

from collections.abc import Mapping
from dataclasses import dataclass, field

ORIGIN_ATTRIBUTE = "ppc_bio_sampling"


@dataclass(frozen=True)
class Definition:
    """How a model defined a random variable or a `potential`, as a `fingerprint`.

    `noise` belongs to a measurement and not to the individual measured. A subset of the prior was
    `chosen_by` the variable if its checks depend on it.
    """

    fingerprint: str
    noise: bool = False
    chosen_by: bool = False
    potential: bool = False


@dataclass(frozen=True)
class Origin:
    """`potentials` says of each whether it was "prior" or "ignore".

    `discrete` has the types that failures may have turned into floats, and `random` names the
    random variables. `acceptance` is the share of the `proposals` kept, if any were rejected.

    Draws with `effective_draws` are a subset of the prior, not the prior, and may be correlated:
    together they are worth that many independent ones. `subset_size` is how many they were, in case
    some are later left out. With `definitions` they can be run through another model.

    Draws with a `sequential_tail` came from `draws="auto"`, and each end of an interval on them
    may miss only that often. The `model_is_claimed` if it was given beside draws made before.
    """

    seed: int | None = None
    potentials: Mapping[str, str] = field(default_factory=dict)
    acceptance: float | None = None
    proposals: int = 0
    discrete: dict[str, str] = field(default_factory=dict)
    random: list[str] = field(default_factory=list)
    effective_draws: float | None = None
    subset_size: int | None = None
    definitions: dict[str, Definition] = field(default_factory=dict)
    sequential_tail: float | None = None
    model_is_claimed: bool = False

    def effective_among(self, draws: int, held: int) -> float | None:
        """What this many are worth, of the `held` draws that carry this origin."""
        if self.effective_draws is None:
            return None
        share = draws / max(held, self.subset_size or 0)
        return float(min(draws, max(1, share * self.effective_draws)))
