# The lifetime of the D0 in real collisions, in two ways: by a fit of the mass and the decay time
# together, and by a fit of the decay time with sWeights.
#
#   zemach run examples/lhcb-d0-lifetime.yaml --set samples.data.file=PATH/lhcb-d0-to-k-pi.csv
#
# Data: LHCb collaboration, CERN Open Data record 401 (CC0). They are not in this repository.
zemach: 1
title: The lifetime of the D0 in LHCb open data
notes: >
  Real collisions, from LHCb (CERN Open Data record 401, CC0). They come with no simulation, so the
  acceptance is taken as flat, and D0 mesons from B decays are not modelled. This is a demonstration and
  no measurement. The world average is 0.4103 ps.

parameters:
  tau: {start: 0.4}

samples:
  data:
    file: lhcb-d0-to-k-pi.csv
    cuts: {points to the vertex: ipchi2 < 13, mass: 1815 < mass < 1915, time: 0.25 < decaytime < 3}
  subtracted: {from: data, sweights: masses, weight: sweight_signal}

models:
  peak: {type: gaussian, of: mass, mean: {start: 1865}, sigma: {start: 8}}
  combinatorial: {type: exponential, of: mass, slope: {start: 0}}
  d0: {type: decay_time, of: decaytime, lifetime: tau}
  short: {type: decay_time, of: decaytime, lifetime: {start: 0.1}}
  long: {type: decay_time, of: decaytime, lifetime: {start: 0.4}}
  background_time:
    type: sum
    components: {short: {model: short, fraction: {start: 0.5}}, long: {model: long}}

fits:
  masses:
    data: data
    components:
      signal: {model: peak, yield: {start: 15000}}
      background: {model: combinatorial, yield: {start: 10000}}
  joint:
    data: data
    components:
      signal: {model: [peak, d0], yield: {start: 15000}}
      background: {model: [combinatorial, background_time], yield: {start: 10000}}
  weighted: {data: subtracted, model: d0}

measurements:
  from_joint_fit: joint.tau
  from_sweights: weighted.tau
  difference: weighted.tau - joint.tau

report:
  labels: {mass: "m(K π) [MeV]", decaytime: "t [ps]", tau: τ}
