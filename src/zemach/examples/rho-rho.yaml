# B+ -> rho+ rho0 as a four-body amplitude. The two pi+ are identical, so either can come from
# either rho. zemach adds both assignments, and nothing has to say which pion is which.
#
# To fit your own events, replace `generate` by a file with the columns p1_e, p1_px, ... p4_pz.
zemach: 1
title: The longitudinal fraction of B+ -> rho+ rho0, from a four-body amplitude fit of pseudo-data
notes: >
  These are pseudo-data, with the longitudinal fraction of 0.936 that Belle II has measured. We assumed
  the number of events, equal transverse amplitudes with the phase 0, and no background, acceptance
  or resolution. The rho mesons have the masses and widths of the particle table.

samples:
  data: {generate: {model: amplitude, events: 20000}}

models:
  amplitude:
    type: cascade
    decay: B+ -> pi+ pi0 pi+ pi-
    states:
      rho_plus: {resonance: rho(770)+, into: [1, 2], mass: {start: 0.775}, width: {start: 0.149}}
      rho_zero: {resonance: rho(770)0, into: [3, 4], mass: {start: 0.775}, width: {start: 0.149}}
    terms:
      rho_rho:
        into: [rho_plus, rho_zero]
        couplings:
          zero:  {helicity: [0, 0], magnitude: 1, phase: 0}
          plus:  {helicity: [1, 1], magnitude: {start: 0.185}, phase: {start: 0}}
          minus: {helicity: [-1, -1], magnitude: {start: 0.185}, phase: {start: 0}}

fits:
  nominal: {data: data, model: amplitude}

measurements:
  f_l: nominal.amplitude.rho_rho.zero.fraction

report:
  labels: {f_l: longitudinal fraction}
