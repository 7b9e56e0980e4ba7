import numpy as np
import pytest

import ppc_bio as ppc


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "no bounds"),
        ({"lower": 2, "upper": 1}, "'C' are reversed.*Swap"),
        ({"lower": np.nan}, "lower=nan.*not a number"),
        ({"upper": [1, 2]}, "upper=.*one number"),
        ({"lower": 0, "tolerate": 5}, "tolerate=5.*0.05"),
        ({"lower": 0, "tolerate": -0.1}, "between 0 and 1"),
        ({"lower": 0, "allow": {"subject": 5}}, "allow.'subject'.=5"),
        ({"lower": 0, "allow": 0.05}, "not a dictionary"),
        ({"lower": 0, "by": "arm", "allow": {"arm": 0.1}}, "both by= and allow="),
    ],
)
def test_mistakes_are_named_with_their_remedy(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ppc.Plausible("C", **arguments)


def test_a_tensor_is_not_a_quantity():
    with pytest.raises(TypeError, match="name of a variable"):
        ppc.Plausible(np.zeros(3), lower=0)
