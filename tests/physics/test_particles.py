"""Particles as people name them, and the editions of their table."""

import csv
from pathlib import Path

import numpy as np
import pytest
import vector
from helpers import free, generated, write

import zemach
from zemach.config.loading import read_document
from zemach.physics import particles

CODES = {
    531: "Bs0 B_s0 Bs B0s B_s",
    -531: "Bs0bar anti-B_s0 Bsbar",
    511: "B0 Bd B_d0",
    331: "eta_prime etaprime eta' etap η′ eta'(958) eta_prime(958)",
    443: "Jpsi JPsi J/psi J/ψ J_psi jpsi",
    100443: "psi2S psi(2S) ψ(2S)",
    413: "D*+ Dstar+ Dstarplus D*(2010)+",
    313: "K*0 Kstar0 Kstar(892)0",
    211: "piplus pi_plus π+ π⁺",
    -321: "Kminus K⁻ K−",
    310: "KS Ks0 K0S Kshort",
    4122: "Lambda_c+ Lambdac+ Λc+",
    22: "gamma photon γ",
}


@pytest.mark.parametrize("code", CODES)
def test_an_ordinary_spelling_names_the_particle_that_is_meant(code):
    assert {name: particles.particle(name).code for name in CODES[code].split()} == dict.fromkeys(
        CODES[code].split(), code
    )


def test_a_name_without_its_charge_is_refused_with_the_choices():
    with pytest.raises(zemach.InputError, match=r"Give its charge: 'pi\+', 'pi0', 'pi-'"):
        particles.particle("π")


def test_a_parameter_with_an_everyday_name_of_a_particle_is_still_the_parameter(run):
    entry = write("a", x=[0.0], y=[0.0], z=[0.0]) | {"weight": "energy(v)"}
    entry["vectors"] = {"v": {"px": "x", "py": "y", "pz": "z", "mass": "Jpsi"}}
    assert run(samples={"s": entry}).samples["s"]["sum_of_weights"] == pytest.approx(3.0969, 1e-4)
    assert run(samples={"s": entry}, parameters={"Jpsi": 3}).samples["s"]["sum_of_weights"] == 3


def test_a_vector_from_pt_eta_and_phi_is_that_of_the_vector_package(run, refusal):
    pt, eta, phi = np.random.default_rng(0).uniform(
        [[500], [-3], [-3]], [[9000], [3], [3]], (3, 50)
    )
    theirs = vector.array({"pt": pt / 1000, "eta": eta, "phi": phi, "mass": np.full(50, 0.5)})
    given = {"pt": "pt", "eta": "eta", "phi": "phi", "mass": 0.5, "unit": "MeV"}
    entry = write("a", pt=pt, eta=eta, phi=phi) | {"vectors": {"v": given}}
    keys = ("energy", "px", "py", "pz")
    found = run(samples={key: entry | {"weight": f"{key}(v) * eta"} for key in keys}).samples
    for key in keys:
        assert found[key]["sum_of_weights"] == pytest.approx(getattr(theirs, key) @ eta)
    samples = {"s": entry}
    assert "is in radians" in refusal({"samples.s.vectors.v.phi": "phi / deg"}, samples=samples)
    assert "'eta' is missing" in refusal({"samples.s.vectors.v.eta": None}, samples=samples)
    assert "or 'pt', 'eta' and 'phi'" in refusal({"samples.s.vectors.v.pz": "1"}, samples=samples)


def changed_width():
    """Two editions, and a K* whose width differs between them, read from their own files."""
    widths = {}
    for year, file in list(particles.editions().items())[-2:]:
        rows = csv.DictReader(r for r in file.read_text().splitlines() if not r.startswith("#"))
        widths[year] = {int(row["ID"]): float(row["Width"]) / 1000 for row in rows}
    old, new = widths.values()
    names = {323: "K*(892)+", 325: "K(2)*(1430)+", 30323: "K*(1680)+", 100323: "K*(1410)+"}
    if (code := next((code for code in names if old[code] != new[code]), None)) is None:
        pytest.skip("the installed editions of the particle table agree on these widths")
    return names[code], {year: each[code] for year, each in widths.items()}


def test_a_pinned_edition_gives_its_own_values_in_a_used_folder_and_in_a_variation():
    resonance, widths = changed_width()
    old, new = widths
    terms = {
        "k": {"resonance": resonance, "magnitude": 1, "phase": 0},
        "flat": {"lineshape": "constant", "magnitude": free(1), "phase": 0},
    }
    sections = {
        "zemach": 1,
        "models": {"a": {"type": "dalitz", "decay": "D0 -> K+ K- pi0", "terms": terms}},
    }
    sections["models"]["a"]["masses"] = [2.5, 0.5, 0.5, 0.135]

    def fraction(**patch):
        return zemach.run(sections, patch=patch, report=False, workers=1)["a.k.fraction"].value

    by_edition = {year: fraction(particle_table=year) for year in widths}
    assert by_edition[old] != by_edition[new] == fraction()
    zemach.run(sections, patch={"particle_table": old}, report=False)
    resolved = read_document(Path("results/analysis.resolved.yaml")).data
    assert resolved["models"]["a"]["terms"]["k"]["width"] == pytest.approx(widths[old])

    sections |= {
        "samples": {"data": generated("a", 500)},
        "fits": {"f": {"data": "data", "model": "a"}},
    }
    sections["systematics"] = {"table": {"vary": [{"particle_table": old}]}}
    varied = zemach.run(sections, report=False, workers=1)["f.a.k.fraction"]
    patch = {"samples.data": {"file": "results/samples/data.parquet"}, "systematics": None}
    pinned = zemach.run(sections, "old", patch=patch | {"particle_table": old}, report=False)
    assert varied.syst["table"] == pytest.approx(
        abs(pinned["f.a.k.fraction"].value - varied.value), rel=0.1
    )


def test_an_edition_that_is_not_installed_is_refused(refusal):
    assert f"has only the editions '{min(particles.editions())}'" in refusal(particle_table=2004)
