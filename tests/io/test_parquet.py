"""Parquet files give back what was written."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from zemach.core.integers import rounded
from zemach.io.arrow import to_numpy
from zemach.io.parquet import encoded


@pytest.mark.parametrize("events", [0, 11])
def test_written_columns_are_those_that_arrow_makes_itself(events):
    x = np.random.default_rng(1).normal(size=2 * events)[::2]
    columns = {"x": x, "single": x.astype("f4"), "n": (9 * x).astype(int), "up": x > 0}
    columns["text"] = np.char.add(x.astype(str), " ± χ²")
    assert pq.read_table(io.BytesIO(encoded(columns))).equals(pa.table(columns))


@pytest.mark.parametrize("kind", ["bool", "int8", "uint64", "float32", "float64"])
def test_a_part_of_a_column_with_gaps_is_converted_as_arrow_converts_it(kind):
    values, gaps = np.random.default_rng(2).integers(0, 3, (2, 40))
    part = pa.array(values.astype(kind), mask=gaps == 0)[11:30]
    np.testing.assert_equal(rounded(to_numpy(part)), np.array(part.to_pylist(), dtype=float))
