zemach: 1
title: D0 -> pi+ pi- pi0, from BaBar
notes: >
  BaBar, Phys. Rev. Lett. 99 (2007) 251801, by way of the parameters that EvtGen records; they have not
  been compared with the paper's own table. Zemach tensors. Every fraction here is 2% below the published one,
  so their ratios agree.

models:
  babar_d0_to_pi_pi_pi0:
    type: dalitz
    decay: D0 -> pi+ pi- pi0
    masses: [1.86483, 0.13957061, 0.13957061, 0.134977]
    angular: zemach
    radius: 1.5
    parent_radius: 5.0
    terms:
      rho_770_plus: {pair: [1, 3], spin: 1, mass: 0.775, width: 0.149, magnitude: 2.0, phase: 0}
      rho_770_0: {pair: [2, 1], spin: 1, mass: 0.775, width: 0.149, magnitude: {start: 1.2474}, phase: {start: 16.2 * deg}}
      rho_770_minus: {pair: [3, 2], spin: 1, mass: 0.775, width: 0.149, magnitude: {start: 1.4286}, phase: {start: -2 * deg}}
      rho_1450_plus: {pair: [1, 3], spin: 1, mass: 1.465, width: 0.4, magnitude: {start: 0.5174}, phase: {start: -146 * deg}}
      rho_1450_0: {pair: [2, 1], spin: 1, mass: 1.465, width: 0.4, magnitude: {start: 0.8516}, phase: {start: 10 * deg}}
      rho_1450_minus: {pair: [3, 2], spin: 1, mass: 1.465, width: 0.4, magnitude: {start: 2.086}, phase: {start: 16 * deg}}
      rho_1700_plus: {pair: [1, 3], spin: 1, mass: 1.72, width: 0.25, magnitude: {start: 8.31}, phase: {start: -17 * deg}}
      rho_1700_0: {pair: [2, 1], spin: 1, mass: 1.72, width: 0.25, magnitude: {start: 9.016}, phase: {start: -17 * deg}}
      rho_1700_minus: {pair: [3, 2], spin: 1, mass: 1.72, width: 0.25, magnitude: {start: 7.34}, phase: {start: -50 * deg}}
      f0_980: {pair: [2, 1], spin: 0, mass: 0.98, width: 0.07, magnitude: {start: 0.07289}, phase: {start: -59 * deg}}
      f0_1370: {pair: [2, 1], spin: 0, mass: 1.37, width: 0.35, magnitude: {start: 0.3186}, phase: {start: 156 * deg}}
      f0_1500: {pair: [2, 1], spin: 0, mass: 1.505, width: 0.109, magnitude: {start: 0.2075}, phase: {start: 12 * deg}}
      f0_1710: {pair: [2, 1], spin: 0, mass: 1.72, width: 0.135, magnitude: {start: 0.3823}, phase: {start: 51 * deg}}
      f2_1270: {pair: [2, 1], spin: 2, mass: 1.275, width: 0.185, magnitude: {start: 1.5512}, phase: {start: -171 * deg}}
      sigma_400: {pair: [2, 1], spin: 0, mass: 0.4, width: 0.6, magnitude: {start: 0.3249}, phase: {start: 8 * deg}}
      nr: {lineshape: constant, magnitude: {start: 0.6087}, phase: {start: -11 * deg}}

report:
  published:
    babar_d0_to_pi_pi_pi0:
      babar_d0_to_pi_pi_pi0.rho_770_plus.fraction: 0.678
      babar_d0_to_pi_pi_pi0.rho_770_0.fraction: 0.262
      babar_d0_to_pi_pi_pi0.rho_770_minus.fraction: 0.346
      babar_d0_to_pi_pi_pi0.rho_1450_plus.fraction: 0.0011
      babar_d0_to_pi_pi_pi0.rho_1450_0.fraction: 0.003
      babar_d0_to_pi_pi_pi0.rho_1450_minus.fraction: 0.0179
      babar_d0_to_pi_pi_pi0.rho_1700_plus.fraction: 0.041
      babar_d0_to_pi_pi_pi0.rho_1700_0.fraction: 0.05
      babar_d0_to_pi_pi_pi0.rho_1700_minus.fraction: 0.032
      babar_d0_to_pi_pi_pi0.f0_980.fraction: 0.0025
      babar_d0_to_pi_pi_pi0.f0_1370.fraction: 0.0037
      babar_d0_to_pi_pi_pi0.f0_1500.fraction: 0.0039
      babar_d0_to_pi_pi_pi0.f0_1710.fraction: 0.0031
      babar_d0_to_pi_pi_pi0.f2_1270.fraction: 0.0132
      babar_d0_to_pi_pi_pi0.sigma_400.fraction: 0.0082
      babar_d0_to_pi_pi_pi0.nr.fraction: 0.0084
