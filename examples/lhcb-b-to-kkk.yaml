# B+- -> K-+ K+- K+- in real collisions: selection, a mass fit, a Dalitz fit that takes its
# purity from the mass fit, and an upper limit on the fit fraction of the chi_c2.
#
#   zemach run examples/lhcb-b-to-kkk.yaml --set samples.candidates.file=PATH/lhcb-b-to-kkk.parquet
#
# Data: LHCb collaboration, CERN Open Data record 4900 (CC0). They are not in this repository.
zemach: 1
title: B+- -> K-+ K+- K+- in LHCb open data
notes: >
  Real collisions, from LHCb (CERN Open Data record 4900, CC0). They come with no efficiency map, so
  the efficiency is taken as flat and the fit fractions are a demonstration, not a measurement. Both
  charges are fitted together. The Flatté couplings and the broad P-wave are assumed.

samples:
  candidates:
    file: lhcb-b-to-kkk.parquet
    vectors:   # H1 has the opposite charge to the other two
      k1: {px: H1_PX, py: H1_PY, pz: H1_PZ, mass: K+, unit: MeV}
      k2: {px: H2_PX, py: H2_PY, pz: H2_PZ, mass: K+, unit: MeV}
      k3: {px: H3_PX, py: H3_PY, pz: H3_PZ, mass: K+, unit: MeV}
    dalitz: {daughters: [k1, k2, k3], parent: B+}
    define:
      m: mass(k1 + k2 + k3)
      s_low: min(s12, s13)
      s_high: max(s12, s13)
    cuts:
      no muon: not (H1_isMuon or H2_isMuon or H3_isMuon)
      no pion: H1_ProbPi < 0.5 and H2_ProbPi < 0.5 and H3_ProbPi < 0.5
      mass: 5.2 < m < 5.6
  charmless:
    from: candidates
    cuts:
      D0 veto: abs(sqrt(s12) - 1.865) > 30 * MeV and abs(sqrt(s13) - 1.865) > 30 * MeV
  signal_region: {from: charmless, cuts: {peak: 5.2447 < m < 5.3247}}
  sideband: {from: charmless, cuts: {above: m > 5.35}}

models:
  peak: {type: gaussian, of: m, mean: {start: 5.28}, sigma: {start: 20 * MeV}}
  slope: {type: exponential, of: m, slope: {start: -2}}
  combinatorial: {type: histogram, of: [s_low, s_high], sample: sideband, bins: 6}
  amplitude:
    type: dalitz
    decay: B+ -> K- K+ K+
    terms:
      phi: {resonance: phi(1020), magnitude: 1, phase: 0}
      f0_980:
        resonance: f0(980)
        lineshape: flatte
        mass: 0.965
        channels:
          - {coupling: 0.165, masses: [0.13957, 0.13957]}
          - {coupling: 0.695, masses: [0.493677, 0.493677]}
        magnitude: {start: 10}
        phase: {start: 0}
      f0_1370: {resonance: f0(1370), magnitude: {start: 5}, phase: {start: 0}}
      f2_1525: {resonance: f2'(1525), magnitude: {start: 0.1}, phase: {start: 0}}
      f0_1710: {resonance: f0(1710), magnitude: {start: 5}, phase: {start: 0}}
      chi_c0: {resonance: chi_c0, magnitude: {start: 1}, phase: {start: 0}}
      chi_c2: {resonance: chi_c2, magnitude: {start: 0.01}, phase: {start: 0}}
      p_wave: {pair: [1, 2], spin: 1, mass: 1.7, width: 0.8, magnitude: {start: 1}, phase: {start: 0}}
      flat: {lineshape: constant, magnitude: {start: 5}, phase: {start: 0}}

fits:
  mass:   # every selected candidate
    data: candidates
    components: &peak_and_slope
      signal: {model: peak, yield: {start: 2000}}
      background: {model: slope, yield: {start: 400}}
  purity:   # the same after the veto, which takes out more signal than background
    data: charmless
    windows: {window: {m: [5.2447, 5.3247]}}
    components: *peak_and_slope
  dalitz:
    data: signal_region
    starts: 50
    components:
      signal: {model: amplitude, fraction: purity.window.signal.fraction}
      background: {model: combinatorial}

limits:
  # The asymptotic formulas take a second, and warn that they are rough here. For a limit from toys,
  # which takes some minutes, add: --set limits.chi_c2.toys=500
  chi_c2: {fit: dalitz, of: amplitude.chi_c2.fraction, level: 0.95}
