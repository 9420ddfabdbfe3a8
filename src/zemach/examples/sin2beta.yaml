# sin 2beta from B0 -> J/psi K_S at a B factory. Flavour-specific decays in the same fit measure the
# tagger's calibration, the resolution, the lifetime and the mixing frequency.
#
# All events here are pseudo-data: see `notes`.
zemach: 1
title: sin 2beta from tagged decay times, on pseudo-data
notes: >
  These are pseudo-data. We assumed sin 2beta = 0.70, no direct CP violation, the numbers of events, a
  prompt background that has no flavour, and the distributions of the time error and of the mistag rate.
  We also assumed the resolution, and a tagger that decides in 3 of 4 events.

parameters:
  tau: {start: 1.519}
  dm: {start: 0.507}

samples:
  golden:
    generate: {model: golden, ranges: &ranges {dt: [-15, 15], m_bc: [5.24, 5.29], dt_err: [0.15, 2], eta: [0.05, 0.48]}}
  control:
    generate: {model: control, ranges: *ranges}

models:
  # In real data the background has other errors and mistag rates, and then needs models of its own.
  errors: {type: expression, of: dt_err, formula: dt_err**4 * exp(-8 * dt_err)}
  mistags: {type: exponential, of: eta, slope: 2}
  peak: {type: gaussian, of: m_bc, mean: 5.2796, sigma: {start: 0.0026}}
  continuum: {type: argus, of: m_bc, endpoint: 5.29, slope: {start: -20}}

  vertex:
    type: time_resolution
    error: dt_err
    gaussians:
      core: {scale: {start: 1.1}, bias: {start: -0.15}}
      tail: {scale: 3, bias: -1, fraction: {start: 0.1}}
  tagger: {type: tagger, decision: tag, mistag: eta, mean: 0.3, p0: {start: 0.31}, p1: {start: 0.95}, delta_p0: {start: 0.01}, efficiency: 0.75}
  jpsi_ks:
    <<: &b0 {type: decay_time, of: dt, two_sided: true, lifetime: tau, delta_m: dm, tags: [tagger], resolution: vertex}
    s: {start: 0.7}
    c: {start: 0}
  specific: {<<: *b0, final_flavour: final}
  prompt: {type: decay_time, of: dt, lifetime: 0, resolution: vertex}

  golden:
    type: sum
    components:
      signal: {model: [peak, jpsi_ks, errors, mistags], yield: {start: 8000}}
      background: {model: [continuum, prompt, errors, mistags], yield: {start: 1500}}
  control:
    type: sum
    components:
      signal: {model: [peak, specific, errors, mistags], yield: {start: 20000}}
      background: {model: [continuum, prompt, errors, mistags], yield: {start: 5000}}

fits:
  nominal:
    categories:
      cp: {data: golden, model: golden}
      flavour: {data: control, model: control}
    intervals: [jpsi_ks.s]

measurements:
  sin2beta: nominal.jpsi_ks.s
  beta: asin(sin2beta) / 2 / deg
  c: nominal.jpsi_ks.c
  tagging_power: nominal.tagger.power

toys:
  pulls: {fit: nominal, count: 40}

systematics:
  resolution: {vary: [{models.vertex.gaussians.tail.scale: 2.5}, {models.vertex.gaussians.tail.scale: 3.5}]}
  production: {vary: [{models.jpsi_ks.production_asymmetry: 0.002}]}

report:
  labels: {dt: "Δt [ps]", m_bc: "M_bc [GeV]", sin2beta: sin 2β, beta: "β [°]", c: C}
