# The run that made the folder beside it. Neither is ever edited or made again.
zemach: 1
title: Format 1, on pseudo-data

parameters:
  efficiency: 0.25 +- 0.01

samples:
  masses:
    generate: {model: spectrum, events: 400, ranges: {m: [1.8, 1.95]}}
    cuts: {low: m > 1.81}
  plot:
    generate: {model: amplitude, events: 200}

models:
  peak: {type: gaussian, of: m, mean: {start: 1.87}, sigma: {start: 0.008}}
  slope: {type: exponential, of: m, slope: -8}
  spectrum:
    type: sum
    components:
      signal: {model: peak, yield: {start: 250}}
      background: {model: slope, yield: {start: 150}}
  amplitude:
    type: dalitz
    decay: D+ -> K- pi+ pi+
    masses: [1.86966, 0.493677, 0.13957, 0.13957]
    terms:
      kstar: {pair: [1, 2], spin: 1, mass: 0.896, width: 0.047, magnitude: 1, phase: 0}
      flat: {lineshape: constant, magnitude: {start: 4}, phase: {start: 0.5}}

fits:
  mass: {data: masses, model: spectrum, ranges: {m: [1.81, 1.95]}, intervals: [spectrum.signal.yield]}
  nominal: {data: plot, model: amplitude}

measurements:
  produced: mass.spectrum.signal.yield / efficiency

alternatives:
  free_slope: {fit: mass, set: {models.slope.slope: {start: -8}}}

toys:
  pulls: {fit: mass, count: 5}

systematics:
  shape: {vary: [{models.slope.slope: -7}, {models.slope.slope: -9}], combine: max}
