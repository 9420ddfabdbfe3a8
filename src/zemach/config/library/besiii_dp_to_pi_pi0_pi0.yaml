zemach: 1
title: D+ -> pi+ pi0 pi0, from BESIII
notes: >
  BESIII's amplitude analysis of 20.3/fb at 3.773 GeV, Table 3. Covariant tensors. The barrier of the D is off,
  and the K-matrix's s0_prod is -0.07; the paper prints otherwise, but only these give its fractions.

models:
  besiii_dp_to_pi_pi0_pi0:
    type: dalitz
    decay: D+ -> pi+ pi0 pi0
    masses: [1.86966, 0.13957039, 0.1349768, 0.1349768]
    angular: covariant
    radius: 3
    parent_radius: 0
    terms:
      rho770: {lineshape: gounaris_sakurai, resonance: rho(770)+, mass: 0.77511, width: 0.1491, magnitude: 1, phase: 0}
      rho1450:
        {lineshape: gounaris_sakurai, resonance: rho(1450)+, mass: 1.465, width: 0.400,
         magnitude: {start: 0.88}, phase: {start: 2.75}}
      f2_1270: {resonance: f2(1270), mass: 1.2754, width: 0.1866, magnitude: {start: 1.22}, phase: {start: 3.16}}
      s_wave:
        lineshape: k_matrix
        pair: [2, 3]
        solution: pipi_anisovich_sarantsev
        beta:
          - {magnitude: {start: 3.14}, phase: {start: 4.95}}
          - {magnitude: {start: 3.52}, phase: {start: 0.06}}
          - {magnitude: {start: 3.25}, phase: {start: 0.75}}
        f_prod:
          - {magnitude: {start: 1.18}, phase: {start: 5.9}}
          - {magnitude: {start: 12.43}, phase: {start: 2.05}}
          - {magnitude: {start: 8.32}, phase: {start: 2.38}}

report:
  published:
    besiii_dp_to_pi_pi0_pi0:
      besiii_dp_to_pi_pi0_pi0.rho770.fraction: 0.635 +- 0.020
      besiii_dp_to_pi_pi0_pi0.rho1450.fraction: 0.052 +- 0.008
      besiii_dp_to_pi_pi0_pi0.f2_1270.fraction: 0.045 +- 0.003
      besiii_dp_to_pi_pi0_pi0.s_wave.fraction: 0.116 +- 0.009
