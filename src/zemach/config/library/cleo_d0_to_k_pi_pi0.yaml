zemach: 1
title: D0 -> K- pi+ pi0, from CLEO
notes: >
  CLEO, Phys. Rev. D 63 (2001) 092001, by way of the parameters that EvtGen records; they have not been
  compared with the paper's own table. CLEO's angular factors, with the pole's mass in them. For poles beyond the
  plot, the bachelor's squared momentum is taken by its size, which comes closest to the published fractions.
  They still differ by up to 3 points.

models:
  cleo_d0_to_k_pi_pi0:
    type: dalitz
    decay: D0 -> K- pi+ pi0
    masses: [1.86483, 0.493677, 0.13957061, 0.134977]
    angular: cleo
    radius: 1.5
    parent_radius: 5.0
    pole_outside: abs
    terms:
      rho_770_plus: {pair: [2, 3], spin: 1, mass: 0.77, width: 0.1507, magnitude: 1, phase: 0}
      kstar_892_0: {pair: [1, 2], spin: 1, mass: 0.8961, width: 0.0505, magnitude: {start: 0.39}, phase: {start: -0.2 * deg}}
      kstar_892_minus: {pair: [1, 3], spin: 1, mass: 0.8915, width: 0.05, magnitude: {start: 0.44}, phase: {start: 163 * deg}}
      k0star_1430_minus: {pair: [1, 3], spin: 0, mass: 1.412, width: 0.294, magnitude: {start: 0.77}, phase: {start: 55.5 * deg}}
      k0star_1430_0: {pair: [1, 2], spin: 0, mass: 1.412, width: 0.294, magnitude: {start: 0.85}, phase: {start: 166 * deg}}
      rho_1700_plus: {pair: [2, 3], spin: 1, mass: 1.7, width: 0.24, magnitude: {start: 2.5}, phase: {start: 171 * deg}}
      kstar_1680_minus: {pair: [1, 3], spin: 1, mass: 1.717, width: 0.322, magnitude: {start: 2.5}, phase: {start: 103 * deg}}
      nr: {lineshape: constant, magnitude: {start: 1.75}, phase: {start: 31.2 * deg}}

report:
  published:
    cleo_d0_to_k_pi_pi0:
      cleo_d0_to_k_pi_pi0.rho_770_plus.fraction: 0.788
      cleo_d0_to_k_pi_pi0.kstar_892_0.fraction: 0.127
      cleo_d0_to_k_pi_pi0.kstar_892_minus.fraction: 0.161
      cleo_d0_to_k_pi_pi0.k0star_1430_minus.fraction: 0.033
      cleo_d0_to_k_pi_pi0.k0star_1430_0.fraction: 0.041
      cleo_d0_to_k_pi_pi0.rho_1700_plus.fraction: 0.057
      cleo_d0_to_k_pi_pi0.kstar_1680_minus.fraction: 0.013
      cleo_d0_to_k_pi_pi0.nr.fraction: 0.075
