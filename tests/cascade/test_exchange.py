"""Reading and writing the amplitude-serialization format."""

import json
from pathlib import Path

import pytest
from cascades import SPIN, intensity, invariants, k3pi, lambda_c, placed, some_momenta
from helpers import command, generated, needs_shared

import zemach
from zemach.api.exchange import export_file, imported
from zemach.config.loading import document_of
from zemach.core.progress import Progress

LAMBDA_C, COMPASS = (
    SPIN / f"models/{n}.json" for n in ("lc2ppik-lhcb-2683025", "x2pipipi-compass-1391643")
)


@needs_shared
def test_the_checkpoints_of_lhcbs_lambda_c_model_are_reproduced():
    differences = imported(LAMBDA_C, None).differences
    assert len(differences) == 11 and max(differences) < 1e-10


@needs_shared
def test_the_checkpoints_of_each_of_compasss_distributions_are_reproduced():
    names = [each["name"] for each in json.loads(COMPASS.read_bytes())["distributions"]]
    found = [imported(COMPASS, name).differences for name in names]
    assert len(found) == 4 and all(each and max(each) < 1e-10 for each in found)


@needs_shared
def test_a_file_whose_checkpoints_are_not_reproduced_is_reported():
    done = command("import", SPIN / "models/lb2pkg-lhcb-2765817.json", "--out", "a.yaml")
    assert done.returncode == 3 and "3 of the file's 17 checkpoints" in done.stdout


def exported(reference="a", **sections):
    export_file(
        document_of({"zemach": 1, **sections}), reference, Path("out"), Path("a.json"), Progress()
    )
    return imported(Path("a.json"), None)


def test_a_cascade_comes_back_from_the_format_with_its_intensity():
    read = exported(models={"a": lambda_c()})
    momenta = some_momenta(lambda_c())
    assert read.differences and max(read.differences) < 1e-10
    assert intensity(read.model, momenta) == pytest.approx(intensity(lambda_c(), momenta), rel=1e-8)


def three_pions(**keys):
    terms = {
        "rho": {"resonance": "rho(770)0", "magnitude": 1, "phase": 0},
        "f2": {"resonance": "f2(1270)", "magnitude": {"start": 2}, "phase": {"start": 1}},
        "flat": {"lineshape": "constant", "magnitude": 1.5, "phase": -1},
    }
    return {"type": "dalitz", "decay": "D+ -> pi- pi+ pi+", "terms": terms, **keys}


@pytest.mark.parametrize("angular", ["zemach", "helicity", "covariant"])
@pytest.mark.parametrize("decay", ["D+ -> pi- pi+ pi+", "D0 -> pi+ pi- K(S)0"])
def test_a_dalitz_model_comes_back_from_the_format_with_its_intensity(angular, decay):
    model = three_pions(angular=angular, decay=decay)
    read = exported(models={"a": model}).model
    momenta = some_momenta(read)
    factor, start = placed(model)
    squares = invariants(momenta)
    assert intensity(read, momenta) == pytest.approx(factor.values(squares, start), rel=1e-7)


def fitted():
    return {
        "models": {"a": three_pions()},
        "samples": {"data": generated("a", 1000)},
        "fits": {"fit": {"data": "data", "model": "a"}},
    }


def test_a_fitted_model_is_written_at_the_result(run):
    results = run(**fitted())
    read = exported("fit.a", **fitted()).model
    found = run(models={"a": read}, measurements={"found": "a.f2.fraction"})
    expected = results["fit.a.f2.fraction"]
    assert found["found"].value == pytest.approx(expected.value, abs=0.05 * expected.stat)


def test_a_blinded_fit_is_not_written():
    blind = {"phrase": "two herons", "results": {"fit.a.f2.fraction": 0.1}}
    with pytest.raises(zemach.InputError, match="blinded"):
        exported("fit.a", **fitted(), blind=blind)
    assert not Path("a.json").exists()


def with_spline():
    model = three_pions()
    values = [{"magnitude": m, "phase": 0} for m in (1, 2, 1, 3)]
    wave = {"lineshape": "spline", "pair": [1, 2], "knots": [0.25, 0.7, 1.2, 1.8], "values": values}
    model["terms"]["wave"] = wave
    return model


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (k3pi(), "only for three daughters"),
        (lambda_c(polarisation={"z": 0.5}), "cannot express a 'polarisation'"),
        (with_spline(), "cannot express the lineshape of 'wave'"),
    ],
)
def test_what_the_format_cannot_express_is_refused_by_name(model, words):
    with pytest.raises(zemach.InputError, match=words):
        exported(models={"a": model})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "not an amplitude-serialization file"),
        ("{}", "'distributions' is missing"),
        ("[1]", "not an"),
    ],
)
def test_a_file_of_another_kind_is_refused(text, words):
    Path("a.json").write_text(text)
    with pytest.raises(zemach.InputError, match=words):
        imported(Path("a.json"), None)


def test_the_commands_write_and_read_a_model_and_overwrite_nothing():
    Path("mine.json").write_text(json.dumps({"zemach": 1, "models": {"a": lambda_c()}}))
    assert command("export", "mine.json", "a", "a.json").returncode == 0
    assert command("import", "a.json", "--out", "back.yaml").returncode == 0
    assert command("check", "back.yaml").returncode == 0
    again = command("import", "a.json", "--out", "mine.json")
    assert again.returncode and "is there already" in again.stderr
