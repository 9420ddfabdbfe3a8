"""Parquet files give back what was written."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from zemach.io.parquet import encoded


@pytest.mark.parametrize("events", [0, 11])
def test_written_columns_are_those_that_arrow_makes_itself(events):
    x = np.random.default_rng(1).normal(size=2 * events)[::2]
    columns = {"x": x, "single": x.astype("f4"), "n": (9 * x).astype(int), "up": x > 0}
    columns["text"] = np.char.add(x.astype(str), " ± χ²")
    assert pq.read_table(io.BytesIO(encoded(columns))).equals(pa.table(columns))
