# The polarisation of the Lambda_c+ from its decay to p K- pi+, with LHCb's model of that decay.
#
# Paper: LHCb Collaboration, arXiv:2208.03262.
#
# The collision data are not public. All events here are pseudo-data: see `notes`.
zemach: 1
title: The polarisation of the Lambda_c+, from an amplitude fit of pseudo-data
notes: >
  These are pseudo-data, drawn from LHCb's model with its 12 resonances. We assumed the polarisation
  (0.2, 0, -0.65), the number of events, a background of 5% that is flat in phase space, and an
  efficiency that falls for slow pions. The polarisation is given in the axes of the momenta.
include: lhcb_lc_to_p_k_pi

samples:
  data: {generate: {model: candidates, events: 40000}}

models:
  efficiency: {type: expression, of: p3_e, formula: 1 - 0.6 * exp(-3 * p3_e)}
  flat:
    type: cascade
    decay: Lambda_c+ -> p K- pi+
    masses: [2.28646, 0.938272046, 0.493677, 0.13957018]
    terms:
      one: {lineshape: constant, magnitude: 1, phase: 0}
  candidates:
    type: sum
    components:
      signal: {model: lhcb_lc_to_p_k_pi, efficiency: efficiency, fraction: {constraint: 0.95 +- 0.002}}
      background: {model: flat}

fits:
  nominal:
    data: data
    model: candidates
    goodness:
      masses: {of: [m12, m23], bins: 16}

measurements:
  p_x: nominal.lhcb_lc_to_p_k_pi.polarisation.x
  p_y: nominal.lhcb_lc_to_p_k_pi.polarisation.y
  p_z: nominal.lhcb_lc_to_p_k_pi.polarisation.z
  degree: sqrt(p_x**2 + p_y**2 + p_z**2)

systematics:
  radius: {vary: [{models.lhcb_lc_to_p_k_pi.radius: 1}, {models.lhcb_lc_to_p_k_pi.radius: 2}]}
  acceptance: {vary: [{models.efficiency.formula: 1 - 0.5 * exp(-3 * p3_e)}]}

report:
  labels:
    lambda_2000: Λ(2000)
    p_x: P_x
    p_y: P_y
    p_z: P_z
    degree: "|P|"
