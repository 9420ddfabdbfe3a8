# The angle gamma from B -> D K and B -> D pi, with D -> K_S pi+ pi-. The two decays share gamma.
#
# All events here are pseudo-data: see `notes`.
zemach: 1
title: The angle gamma from B -> D K, on pseudo-data
notes: >
  These are pseudo-data, drawn from the D0 model of BaBar and Belle. We assumed gamma = 66 degrees, the
  values of r_B and delta_B, the numbers of events, the mass shapes, a flat efficiency, and a background that is flat on the
  plot and has no charge asymmetry.
include:
  file: babar_belle_d0_to_ks_pi_pi
  set: {models.babar_belle_d0_to_ks_pi_pi.strong_phases: {bins: 8}}

parameters:
  weak_phase: {start: 66 * deg}

samples:
  kaons: {generate: {model: with_kaon, ranges: &window {m: [5.2, 5.5]}}}
  pions: {generate: {model: with_pion, ranges: *window}}

models:
  peak: {type: gaussian, of: m, mean: {start: 5.2793}, sigma: {start: 0.015}}
  slope: {type: exponential, of: m, slope: {start: -3}}
  flat: {type: uniform, of: s12}
  d_k:
    <<: &b {type: superposition, amplitude: babar_belle_d0_to_ks_pi_pi, charge: charge, gamma: weak_phase}
    r_b: {start: 0.1}
    delta_b: {start: 128 * deg}
  d_pi: {<<: *b, r_b: {constraint: 0.005 +- 0.0006}, delta_b: {constraint: (-70 +- 10) * deg}}
  with_kaon:
    type: sum
    components:
      signal: {model: [peak, d_k], yield: {start: 12000}}
      background: {model: [slope, flat], yield: {start: 4000}}
  with_pion:
    type: sum
    components:
      signal: {model: [peak, d_pi], yield: {start: 30000}}
      background: {model: [slope, flat], yield: {start: 3000}}

fits:
  nominal:
    categories:
      kaon: {data: kaons, model: with_kaon}
      pion: {data: pions, model: with_pion}
    intervals: [d_k.gamma]
    contours:
      size: {of: [d_k.gamma, d_k.r_b]}
    plots:
      b_plus: {of: m12, ranges: {charge: [0.5, 1.5], m: [5.25, 5.31]}}
      b_minus: {of: m13, ranges: {charge: [-1.5, -0.5], m: [5.25, 5.31]}}

measurements:
  gamma: nominal.d_k.gamma / deg
  r_b: nominal.d_k.r_b
  delta_b: nominal.d_k.delta_b / deg

toys:
  pulls: {fit: nominal, count: 20}

systematics:
  kstar:
    vary:
      - {models.babar_belle_d0_to_ks_pi_pi.terms.kstar_892_plus.phase: -41 * deg}
      - {models.babar_belle_d0_to_ks_pi_pi.terms.kstar_892_plus.phase: -43 * deg}

# To see only a shifted value until the analysis is final, add:
# blind: {phrase: a sentence that you keep, results: {nominal.d_k.gamma: {offset: 0.5}}}

report:
  labels: {m: "m(D h) [GeV]", gamma: "γ [°]", r_b: r_B, delta_b: "δ_B [°]"}
