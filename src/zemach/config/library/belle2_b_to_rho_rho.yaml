zemach: 1
title: B+ -> rho+ rho0, from Belle II
notes: >
  Belle II's analysis of 62.8/fb: P-wave Breit-Wigners in m_plus and m_zero, and the two polarisations in cos_plus and
  cos_zero, integrated over the angle between the planes. It has no acceptance. The longitudinal fraction is the published
  0.936, and refers to the whole range of both cosines. The mass and the width of the rho are assumed.

models:
  belle2_b_to_rho_rho:
    type: sum
    components:
      longitudinal: {model: [rho_plus_line, rho_zero_line, cos2_of_plus, cos2_of_zero], fraction: {start: 0.936}}
      transverse: {model: [rho_plus_line, rho_zero_line, sin2_of_plus, sin2_of_zero]}
  rho_plus_line: {type: breit_wigner, of: m_plus, mass: 0.775, width: 0.149, spin: 1, masses: [0.13957, 0.13498]}
  rho_zero_line: {type: breit_wigner, of: m_zero, mass: 0.775, width: 0.149, spin: 1, masses: [0.13957, 0.13957]}
  cos2_of_plus: {type: expression, of: cos_plus, formula: cos_plus**2}
  cos2_of_zero: {type: expression, of: cos_zero, formula: cos_zero**2}
  sin2_of_plus: {type: expression, of: cos_plus, formula: 1 - cos_plus**2}
  sin2_of_zero: {type: expression, of: cos_zero, formula: 1 - cos_zero**2}
