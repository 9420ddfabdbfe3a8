"""Searches the files of an output folder for numbers that must not be there."""

import re
from pathlib import Path

import numpy as np
from helpers import read

NUMBER = re.compile(rb"(?<![\w.+/])-?\d+\.?\d*(?:e[-+]?\d+)?(?![\w+/])")


def numbers_in(folder, *texts):
    """Every number in any file, the cache's too, or in these texts."""
    found = []
    for path in (
        p
        for p in Path(folder).rglob("*")
        if p.is_file() and p.suffix not in (".png", ".pdf", ".npz")
    ):
        if path.suffix == ".parquet":
            found += [
                float(x)
                for c in read(path).values()
                if c.dtype.kind in "fi" and path.parent.name != "samples"
                for x in c
            ]
        else:
            texts += (path.read_bytes().decode(errors="ignore"),)
    for text in texts:
        text = re.sub(r"base64,[^\"]*", "", text).replace("−", "-")
        found += map(float, NUMBER.findall(text.encode()))
    return np.abs(found)


def assert_absent(numbers, value, precision=1e-6):
    assert not np.isclose(numbers, abs(value), precision, 0).any()
