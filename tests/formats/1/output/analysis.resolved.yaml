# Every default and particle-table value is filled in.
zemach: 1
title: Format 1, on pseudo-data
seed: 1
parameters: {efficiency: 0.25 +- 0.01}
samples:
  masses:
    generate:
      model: [spectrum]
      events: 400
      ranges:
        m:
        - [1.8, 1.95]
      both_charges: false
    generated: false
    cuts: {low: m > 1.81}
  plot:
    generate:
      model: [amplitude]
      events: 200
      both_charges: false
    generated: false
models:
  peak:
    of: m
    type: gaussian
    mean: {start: 1.87}
    sigma: {start: 0.008}
  slope: {of: m, type: exponential, slope: -8}
  spectrum:
    type: sum
    components:
      signal:
        model: [peak]
        yield: {start: 250}
      background:
        model: [slope]
        yield: {start: 150}
  amplitude:
    type: dalitz
    decay: D+ -> K- pi+ pi+
    masses: [1.86966, 0.493677, 0.13957, 0.13957]
    angular: zemach
    radius: 4.0
    parent_radius: 4.0
    bachelor_frame: parent
    pole_outside: zero
    normalise: false
    tabulate: true
    terms:
      kstar:
        magnitude: 1
        phase: 0
        pair: [1, 2]
        spin: 1
        mass: 0.896
        effective_mass: false
        width: 0.047
        lineshape: breit_wigner
      flat:
        magnitude: {start: 4}
        phase: {start: 0.5}
        spin: 0
        lineshape: constant
fits:
  mass:
    model: [spectrum]
    ranges:
      m:
      - [1.81, 1.95]
    data: masses
    draws: 0
    starts: 0
    intervals: [spectrum.signal.yield]
    outside: refuse
  nominal:
    model: [amplitude]
    data: plot
    draws: 0
    starts: 0
    outside: refuse
measurements:
  produced: {value: mass.spectrum.signal.yield / efficiency, interval: false, systematic: false}
alternatives:
  free_slope:
    fit: mass
    set:
      models.slope.slope: {start: -8}
toys:
  pulls: {fit: mass, count: 5, truth: fitted, bootstrap: false}
systematics:
  shape:
    vary:
    - {models.slope.slope: -7}
    - {models.slope.slope: -9}
    combine: max
    group: syst
    keep_jumps: false
