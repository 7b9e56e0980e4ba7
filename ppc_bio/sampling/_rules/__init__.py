"""How each kind of Op treats a batch. Importing a module registers its rules."""

from . import (  # noqa: F401
    autoregression,
    car,
    control,
    elementwise,
    indexing,
    linalg,
    random,
    reductions,
    shapes,
    symbolic,
)
