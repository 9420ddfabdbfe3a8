# The mixing of the D0 from the decay time across the Dalitz plot of D0 -> K_S pi+ pi-. The charge of
# the slow pion from a D* tells the flavour.
#
# All events here are pseudo-data: see `notes`.
zemach: 1
title: D0 mixing over the Dalitz plot, on pseudo-data
notes: >
  These are pseudo-data, drawn from the model of BaBar and Belle. We assumed x = 0.04 and y = 0.06, about ten
  times those of nature, so that 100,000 events show them. We also assumed no CP violation, the
  resolution, the acceptance in time, the efficiency on the plot, and a prompt background that is flat on the plot.
include: babar_belle_d0_to_ks_pi_pi

samples:
  data: {generate: {model: candidates, events: 100000, ranges: {t: [-0.5, 4]}}}

models:
  slow_pion: {type: tagger, decision: flavour, mistag: 0.01}
  clock:
    type: time_resolution
    gaussians: {core: {sigma: {start: 0.1}}, tail: {sigma: 250 * fs, fraction: 0.1}}
  mixed:
    type: decay_time
    of: t
    amplitude: babar_belle_d0_to_ks_pi_pi
    lifetime: {start: 410.3 * fs}
    x: {start: 0.04}
    y: {start: 0.06}
    q_over_p: {magnitude: {start: 1}, phase: {start: 0}}
    tags: [slow_pion]
    resolution: clock
  acceptance: {type: spline, of: t, knots: [-0.5, 1, 4], coefficients: [0.8, 0.9, 1, 1, 0.9]}
  efficiency: {type: expression, of: s23, formula: 1 - 0.1 * s23}
  prompt: {type: decay_time, of: t, lifetime: 0, resolution: clock}
  flat: {type: uniform, of: s12}
  candidates:
    type: sum
    components:
      signal: {model: mixed, efficiency: [acceptance, efficiency]}
      background: {model: [prompt, flat], fraction: {start: 0.04}}

fits:
  nominal:
    data: data
    model: candidates
    plots:
      # Mixing adds to the suppressed K*+ of the D0 as time goes on.
      late: {of: m12, ranges: {t: [1, 4], flavour: [0.5, 1.5]}}

measurements:
  x: nominal.mixed.x
  y: nominal.mixed.y
  q_over_p: nominal.mixed.q_over_p.magnitude
  mixing_phase: nominal.mixed.q_over_p.phase
  lifetime: nominal.mixed.lifetime / fs

toys:
  pulls: {fit: nominal, count: 10}

systematics:
  wrong_tags: {vary: [{models.slow_pion.mistag: 0.009}, {models.slow_pion.mistag: 0.011}]}
  plot_efficiency: {vary: [{models.efficiency.formula: 1 - 0.11 * s23}]}

report:
  labels: {q_over_p: "|q/p|", mixing_phase: arg(q/p), lifetime: "τ [fs]"}
