# Workload W3: an extended fit in six dimensions, with four components, nine free parameters and
# 2,500 events. workloads.py writes the three templates of `nn`.
zemach: 1
title: Workload W3, on pseudo-data

parameters:
  a2: {start: 0.3, min: -0.9, max: 0.9}

samples:
  data:
    generate:
      model: whole
      events: 2500
      ranges: {de: [-0.2, 0.2], m1: [0.5, 1.1], m2: [0.5, 1.1], c1: [-1, 1], c2: [-1, 1], nn: [0, 1]}
  nn_signal: {file: templates.csv, weight: signal}
  nn_bb: {file: templates.csv, weight: bb}
  nn_qq: {file: templates.csv, weight: qq}

models:
  core:
    {type: gaussian, of: de, mean: {start: 0.005, min: -0.05, max: 0.05}, sigma: {start: 0.02, min: 0.005, max: 0.04}}
  shoulder: {type: gaussian, of: de, mean: core.mean, sigma: 0.045}
  tail: {type: gaussian, of: de, mean: core.mean, sigma: 0.1}
  peak:
    type: sum
    components: {a: {model: core, fraction: 0.6}, b: {model: shoulder, fraction: 0.3}, c: {model: tail}}
  low1: {type: gaussian, of: de, mean: -0.1, sigma: 0.04}
  low2: {type: gaussian, of: de, mean: -0.1, sigma: 0.08}
  low3: {type: gaussian, of: de, mean: -0.1, sigma: 0.15}
  low:
    type: sum
    components: {a: {model: low1, fraction: 0.6}, b: {model: low2, fraction: 0.3}, c: {model: low3}}
  line: {type: chebyshev, of: de, range: [-0.2, 0.2], coefficients: [{start: -0.3, min: -0.95, max: 0.95}]}
  rho1: {type: expression, of: m1, formula: 1 / ((m1 - 0.775)**2 + 0.15**2 / 4)}
  rho2: {type: expression, of: m2, formula: 1 / ((m2 - 0.775)**2 + 0.15**2 / 4)}
  wide1: {type: expression, of: m1, formula: 1 / ((m1 - 0.75)**2 + 0.5**2 / 4)}
  wide2: {type: expression, of: m2, formula: 1 / ((m2 - 0.75)**2 + 0.5**2 / 4)}
  f0: {type: expression, of: m2, formula: 1 / ((m2 - 0.98)**2 + 0.1**2 / 4)}
  long1: &series {type: chebyshev, of: c1, range: [-1, 1], coefficients: [0, 0.9]}
  long2: {<<: *series, of: c2}
  trans1: {<<: *series, coefficients: [0, -0.9]}
  trans2: {<<: *series, of: c2, coefficients: [0, -0.9]}
  tilt2: {<<: *series, of: c2, coefficients: [0.1]}
  bb1: {<<: *series, coefficients: [0.3]}
  bb2: {<<: *series, of: c2, coefficients: [-0.3]}
  qq1: {<<: *series, coefficients: [0, a2]}
  qq2: {<<: *series, of: c2, coefficients: [0, a2]}
  angles:
    type: sum
    components:
      longitudinal: {model: [long1, long2], fraction: {start: 0.7, min: 0, max: 1}}
      transverse: {model: [trans1, trans2]}
  h_signal: {type: histogram, of: nn, sample: nn_signal, bins: 20}
  h_bb: {type: histogram, of: nn, sample: nn_bb, bins: 20}
  h_qq: {type: histogram, of: nn, sample: nn_qq, bins: 20}
  whole:
    type: sum
    components:
      signal: {model: [peak, rho1, rho2, angles, h_signal], yield: {start: 400, min: 0, max: 5000}}
      peaking: {model: [peak, rho1, f0, long1, tilt2, h_signal], yield: {start: 200, min: 0, max: 5000}}
      bb: {model: [low, rho1, wide2, bb1, bb2, h_bb], yield: {start: 400, min: 0, max: 5000}}
      qq: {model: [line, wide1, wide2, qq1, qq2, h_qq], yield: {start: 1500, min: 0, max: 5000}}

fits:
  nominal: {data: data, model: whole}
