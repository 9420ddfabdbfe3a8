# W5: LHCb's model of the Lambda_c, with 26 couplings and a floating polarisation.
zemach: 1
include: lhcb_lc_to_p_k_pi
