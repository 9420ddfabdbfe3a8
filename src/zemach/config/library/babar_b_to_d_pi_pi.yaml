zemach: 1
title: B- -> D+ pi- pi-, from BaBar
notes: >
  BaBar's analysis of 383 million BB pairs, model 1 of Table 2. Zemach tensors, and exponential form factors for the
  virtual states. The paper prints fractions and phases; the magnitudes here are those that give its fractions.

models:
  babar_b_to_d_pi_pi:
    type: dalitz
    decay: B- -> D+ pi- pi-
    masses: [5.27915, 1.86962, 0.13957039, 0.13957039]
    radius: 1.6
    parent_radius: 1.6
    terms:
      d2: {pair: [2, 1], spin: 2, mass: 2.4604, width: 0.0418, magnitude: 1, phase: 0}
      d0: {pair: [2, 1], spin: 0, mass: 2.297, width: 0.273, magnitude: {start: 23.736}, phase: {start: -2.07}}
      dv:
        {pair: [2, 1], spin: 1, mass: 2.00697, width: 0.1 * MeV, form_factor: exponential, pole_momentum: 0.038,
         magnitude: {start: 9.316}, phase: {start: 3.0}}
      bv:
        {pair: [2, 1], spin: 1, mass: 5.3251, width: 0.1 * MeV, parent_form_factor: exponential,
         parent_pole_momentum: 0.038, magnitude: {start: 41.1}, phase: {start: 2.8}}
      p_nr: {lineshape: constant, pair: [2, 1], spin: 1, magnitude: {start: 1.185}, phase: {start: -0.89}}

report:
  published:
    babar_b_to_d_pi_pi:
      babar_b_to_d_pi_pi.d2.fraction: 0.322 +- 0.013
      babar_b_to_d_pi_pi.d0.fraction: 0.628 +- 0.025
      babar_b_to_d_pi_pi.dv.fraction: 0.101 +- 0.014
      babar_b_to_d_pi_pi.bv.fraction: 0.046 +- 0.026
      babar_b_to_d_pi_pi.p_nr.fraction: 0.054 +- 0.024
