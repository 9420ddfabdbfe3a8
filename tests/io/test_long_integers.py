"""Event numbers keep all their digits. Python's own integers are the reference."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import uproot
from helpers import write

FIRST = 2**63 + 12345
#: Small numbers come first, so that the first chunks have no long ones.
EVENTS = [*range(40), *(FIRST + int(n) for n in np.random.default_rng(1).integers(0, 300, 460))]
FRAME = pd.DataFrame({"event": np.array(EVENTS, np.uint64), "x": np.arange(500.0)})


@pytest.fixture(params=["csv", "root", "rntuple", "parquet"])
def file(request, monkeypatch):
    monkeypatch.setattr("zemach.io.base.CHUNK", 32)
    if request.param in ("csv", "parquet"):
        getattr(FRAME, f"to_{request.param}")(f"a.{request.param}", index=False)
        return {"file": f"a.{request.param}"}
    with uproot.recreate("a.root") as saved:
        arrays = {name: FRAME[name].to_numpy() for name in FRAME}
        (saved.mktree if request.param == "root" else saved.mkrntuple)("t", arrays)
    return {"file": "a.root"}


def test_cuts_and_the_best_candidate_tell_apart_events_that_a_float_would_merge(run, file):
    cuts = {
        "event % 2 == 1": lambda n: n % 2 == 1,
        f"event == {EVENTS[50]}": lambda n: n == EVENTS[50],
        f"x >= 0 and {FIRST + 7} < event <= {FIRST + 99}": lambda n: FIRST + 7 < n <= FIRST + 99,
        "(3 * event + 1) // 5 % 7 == 0": lambda n: (3 * n + 1) // 5 % 7 == 0,
        f"sqrt(abs(event - {FIRST})) < 10": lambda n: abs(n - FIRST) < 100,
        "next % 3 == 0": lambda n: (n + 1) % 3 == 0,
        "event / 1e18 > 9": lambda n: n > 9e18,
    }
    samples = {f"c{i}": {"from": "named", "cuts": {"c": cut}} for i, cut in enumerate(cuts)}
    samples |= {
        "all": file,
        "named": {"from": "all", "define": {"next": "event + 1"}},
        "small": write("small", event=[1.0, 77.0], x=[0.0, 0.0]),
        "direct": file | {"best": {"per": ["event"]}},
        "later": {"from": "named", "best": {"per": ["next"]}},
        "joined": {"from": ["small", "all"], "best": {"per": ["event"]}},
        "newest": file | {"best": {"per": ["1"], "by": ["-event"]}, "weight": f"event - {FIRST}"},
    }
    found = run(samples=samples).samples
    for index, passes in enumerate(cuts.values()):
        assert found[f"c{index}"]["events"] == sum(map(passes, EVENTS)) > 0
    distinct = len(Counter(EVENTS))
    assert [found[n]["events"] for n in ("direct", "later", "joined")] == [
        distinct,
        distinct,
        distinct + 1,
    ]
    assert found["newest"]["sum_of_weights"] == max(EVENTS) - FIRST


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"best": {"per": ["event / 1"]}}, "has lost its last digits"),
        ({"best": {"per": ["x * 1e15 + 1"]}}, "has lost its last digits"),
        ({"cuts": {"c": "floor(event / 2) % 2 == 0"}}, "are lost before '%'"),
    ],
)
def test_digits_that_were_lost_on_the_way_are_not_used(refusal, entry, message):
    FRAME.to_parquet("a.parquet")
    assert message in refusal(samples={"s": {"file": "a.parquet", **entry}})


def test_long_integers_stay_exact_beside_missing_ones(run):
    Path("a.csv").write_text(f"event,x\n{2**60 + 1},1\nNA,1\n{-(2**60) - 1},1\n{2**60},1\n")
    entries = {
        "text": {"file": "a.csv"},
        "arrow": write("a", event=[2**60 + 1, None, -(2**60) - 1, 2**60]),
    }
    results = run(samples={n: e | {"cuts": {"odd": "event % 2 == 1"}} for n, e in entries.items()})
    for each in results.samples.values():
        assert each["cutflow"] == [{"name": "odd", "events": 2, "undecided": 1}]
