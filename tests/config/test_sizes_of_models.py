"""Sizes of cascades, flavour models and limits: each is refused in planning, with its limit."""

import pytest
from cascades import ONE, cascade, lambda_c, placed
from flavours import decay, kspipi, resolution, tagger
from fuzz_seeds import fitted, limits

import zemach
from zemach.amplitudes.cascade.binding import ChainBinder
from zemach.api import commands
from zemach.config.loading import document_of
from zemach.parameters.space import with_derivatives

PEAK = {"spin": 0, "mass": 1, "width": 0.1, "lineshape": "fixed_width"}


def refused(file):
    with pytest.raises(zemach.InputError) as caught:
        commands.planned(document_of(file))
    assert caught.value.place and len(str(caught.value)) < 400
    return str(caught.value)


def couplings(count):
    """S-waves, which count as different because of their radii."""
    return {f"c{n}": {"l": 0, "radius": n, **ONE} for n in range(count)}


def five(counts=(1, 1, 1, 1), names="a b c d e", spin=0, **states):
    """Five daughters, with these numbers of couplings at the four decays."""
    r, v, w, top = map(couplings, counts)
    own = {
        "r": PEAK | {"into": [1, 2], "couplings": r},
        "v": PEAK | {"into": [3, 4], "couplings": v},
        "w": PEAK | {"into": ["v", 5], "couplings": w},
    }
    particles = {"masses": [5, *[0.2] * len(names.split())]}
    particles["spins"] = [spin] * len(particles["masses"])
    terms = {"t": {"into": ["r", "w"], "couplings": top}}
    return cascade(f"X -> {names}", terms, own | states, **particles)


def too_many(key, entry, count=201):
    return five() | {key: {f"n{n}": entry for n in range(count)}}


def wave(into):
    knots = [0.4 + 4 * n / 199 for n in range(200)]
    return {"into": into, "lineshape": "spline", "knots": knots, "values": [ONE] * 200}


@pytest.mark.parametrize(
    ("model", "limit"),
    [
        (five(names="a b c d e f"), "3 to 5 daughters"),
        (five(spin=7), "between 0 and 6"),
        (five(spin=1000), "between 0 and 6"),
        (five(r=PEAK | {"into": [1, 2], "couplings": {"c": {"l": 9}}}), "8"),
        (five(spin=6), "4,826,809 combinations of helicities, and up to 1,000"),
        (too_many("states", PEAK | {"into": [1, 2]}), "201 states, and up to 200"),
        (too_many("terms", {"into": ["r", "w"], **ONE}), "201 terms, and up to 200"),
        (five((498, 1, 1, 1)), "501 couplings, and up to 500"),
        (five((7, 11, 13, 1)), "1,001 chains, and up to 1,000"),
        (five((125, 125, 125, 125)), "244,140,625 chains, and up to 1,000"),
        (five((13, 13, 1, 1), "a a a a a"), "169 chains, and up to 166"),
        (five() | {"points": 2**24 + 1}, "16777216"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_too_large_a_cascade_is_refused_before_any_chain_is_made(model, limit, monkeypatch):
    monkeypatch.delattr(ChainBinder, "chains")
    assert limit in refused(fitted({"a": model}))


def test_a_narrow_state_of_a_constant_model_cannot_have_too_many_chains():
    model = five((1, 40, 40, 1))
    model["states"]["w"] |= {"lineshape": "narrow"}
    del model["states"]["w"]["width"]
    model["terms"] = {"flat": {"lineshape": "constant", **ONE}}
    assert "1,600 chains" in refused(fitted({"a": model}))


def test_chains_from_the_knots_of_two_waves_are_not_made_past_the_limit(monkeypatch):
    made, chains = [], ChainBinder.chains
    monkeypatch.setattr(ChainBinder, "chains", lambda *a: (made.append(0) or c for c in chains(*a)))
    assert "up to 1,000" in refused(fitted({"a": five(r=wave([1, 2]), v=wave([3, 4]))}))
    assert len(made) == 1001


def test_a_cascade_with_many_helicities_takes_few_events_at_once():
    assert placed(five())[0].model.events_at_once == 4096
    model = five((1, 1, 1, 30)) | {"spins": [0, 2, 2, 2, 2, 0]}
    assert 400 < placed(model)[0].model.events_at_once < 500


def test_the_size_of_a_block_changes_no_check_and_no_random_start(monkeypatch):
    def found():
        factor, start = placed(lambda_c())
        point = with_derivatives(start.values)
        return factor._norms, factor.model.relative_changes(point, [0, 1, 2])

    whole = found()
    monkeypatch.setattr("zemach.amplitudes.cascade.model._EVENTS_AT_ONCE", 150)
    for parts, one in zip(found(), whole, strict=True):
        assert parts == pytest.approx(one)


def test_too_many_taggers_gaussians_or_bins_of_phases_are_refused():
    taggers = {f"t{n}": tagger(f"tag{n}") for n in range(7)}
    assert "at most 6" in refused(fitted({"a": decay(tags=list(taggers)), **taggers}))
    clock = resolution(**{f"g{n}": {"sigma": 1, "fraction": 0.1} for n in range(9)})
    assert "at most 8" in refused(fitted({"a": decay(resolution="clock"), "clock": clock}))
    assert "100" in refused(fitted({"a": kspipi() | {"strong_phases": {"bins": 101}}}))


@pytest.mark.parametrize(
    ("keys", "scan", "limit"),
    [
        ({"toys": 10**6 + 1}, {}, "1000000"),
        ({}, {"toys": 10**6 + 1}, "1000000"),
        ({}, {"points": 1001}, "1000"),
        ({}, {"points": 1000, "toys": 10**6}, "up to 100,000 toys"),
    ],
)
def test_too_many_toys_or_points_of_a_limit_are_refused(keys, scan, limit):
    file = limits()
    file["limits"]["cls"] |= keys
    file["limits"]["cls"]["scan"] |= scan
    assert limit in refused(file)


def test_too_many_levels_of_a_contour_are_refused():
    file = limits()
    file["fits"]["fit"]["contours"] = {"c": {"of": ["s.yield", "b.yield"], "levels": [0.9] * 6}}
    assert "at most 5" in refused(file)
