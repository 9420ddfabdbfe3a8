"""Which events meet the conditions of a region."""

from itertools import product

import numpy as np
import pytest

from zemach.expressions.parsing import parse
from zemach.phasespace.base import satisfied, values_of

PARTS = ["x < y", "x <= 1", "0 > y", "x >= y", "x == y", "x != 1", "y", "sqrt(x) > 0", "1 < 2"]


@pytest.mark.parametrize(
    "form", ["{} and {}", "{} or {}", "not ({} and {})", "not ({} or not {})", "not {} or {}"]
)
def test_a_condition_is_met_where_its_value_is_true_and_never_by_a_nan(form):
    x, y = np.array(list(product([-1, 0, 1, 2, np.nan, np.inf], repeat=2))).T
    for pair in product(PARTS, repeat=2):
        condition, columns = parse(form.format(*pair)), {"x": x, "y": y}
        assert (satisfied([condition], columns) == (values_of(condition, columns) == 1)).all()
