zemach: 1
title: "W6: the tagged decay time of Bs -> K+ K-, with 16 free parameters"
samples:
  data: {file: w6.parquet}
models:
  clock: {type: time_resolution, error: t_err, gaussians: {core: {mean: -0.003, sigma: 0.012, scale: 0.9}}}
  os:
    type: tagger
    decision: tag_os
    mistag: eta_os
    mean: 0.34
    p0: {constraint: 0.345 +- 0.003}
    p1: {constraint: 0.95 +- 0.03}
    delta_p0: 0.012
    delta_p1: 0.04
  ss:
    type: tagger
    decision: tag_ss
    mistag: eta_ss
    mean: 0.38
    p0: {constraint: 0.385 +- 0.005}
    p1: {constraint: 0.9 +- 0.08}
    delta_p0: -0.015
  acceptance:
    type: spline
    of: t
    knots: [0.3, 0.6, 1, 1.5, 2.5, 5, 12]
    coefficients: [{start: 0.3}, {start: 0.45}, {start: 0.6}, {start: 0.8}, {start: 0.9}, 1, {start: 1}, {start: 1}, {start: 1}]
  kk:
    type: decay_time
    of: t
    lifetime: 1.472
    delta_gamma: 0.2 / 1.472
    delta_m: {start: 17.75}
    lambda: {magnitude: {start: 0.9}, phase: {start: 0.5}}
    production_asymmetry: {start: 0}
    tags: [os, ss]
    resolution: clock
fits:
  nominal: {data: data, model: kk, efficiency: acceptance, ranges: {t: [0.3, 12]}}
