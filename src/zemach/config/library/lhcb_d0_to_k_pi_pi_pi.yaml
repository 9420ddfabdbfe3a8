zemach: 1
title: D0 -> K- pi+ pi+ pi-, from LHCb
notes: >
  LHCb, Eur. Phys. J. C 78 (2018) 443, with the numbers that AmpGen distributes. The fixed magnitude of each resonance is
  AmpGen's constant for its Breit-Wigner, so the floating couplings are the published ones. The eta' of the pi pi K-matrix is
  10 MeV too heavy, as it is there.

models:
  lhcb_d0_to_k_pi_pi_pi:
    type: cascade
    decay: D0 -> K- pi+ pi+ pi-
    masses: [1.86484, 0.493677, 0.13957018, 0.13957018, 0.13957018]
    angular: covariant
    barriers_at: threshold
    radius: 1.5
    parent_radius: 3.7559
    states:
      kstar: {resonance: K*(892)0, into: [1, 2], mass: 0.896, width: 0.0503, magnitude: 0.1604310, phase: 0}
      rho: {resonance: rho(770)0, into: [3, 4], mass: 0.77549, width: 0.1494, magnitude: 0.2407990, phase: 0}
      rho_1450: {resonance: rho(1450)0, into: [3, 4], mass: 1.465, width: 0.4, magnitude: 0.7492817, phase: 0}
      omega: {resonance: omega(782), into: [3, 4], mass: 0.78265, width: 0.00849, magnitude: 0.0575402, phase: 0}
      kpi: {into: [1, 2], lineshape: focus_k_pi}
      kpi_from_eta_prime: {into: [1, 2], lineshape: focus_k_pi, part: k_eta_prime}
      kpi_three_halves: {into: [1, 2], lineshape: focus_k_pi, part: isospin_three_halves}
      pipi_with_kstar:
        into: [3, 4]
        lineshape: k_matrix
        solution: &pipi
          channels:
            - {masses: [0.139570, 0.139570]}
            - {masses: [0.493677, 0.493677]}
            - {masses: [0.279140, 0.279140], polynomial: [0.00051, -0.01933, 0.13851, -0.2084, -0.29744, 0.13655, 1.07885], up_to: 1}
            - {masses: [0.547862, 0.547862]}
            - {masses: [0.547862, 0.96778]}
          poles:
            - {mass: 0.651, couplings: [0.22889, -0.55377, 0.0, -0.39899, -0.34639]}
            - {mass: 1.2036, couplings: [0.94128, 0.55095, 0.0, 0.39065, 0.31503]}
            - {mass: 1.55817, couplings: [0.36856, 0.23888, 0.55639, 0.1834, 0.18681]}
            - {mass: 1.21, couplings: [0.3365, 0.40907, 0.85679, 0.19906, -0.00984]}
            - {mass: 1.82206, couplings: [0.18171, -0.17558, -0.79658, -0.00355, 0.22358]}
          f_scatt: [[0.23399, 0.15044, -0.20545, 0.32825, 0.35412]]
          s0_scatt: -3.92637
          adler: {s_a0: -0.15, s_a: 1, mass: 0.13957}
        s0_prod: -0.950027
        beta: {2: {magnitude: {start: 0.305}, phase: {start: 65.6 * deg}}}
        f_prod: {1: {magnitude: {start: 0.261}, phase: {start: -149.0 * deg}}}
      pipi_with_kpi:
        into: [3, 4]
        lineshape: k_matrix
        solution: *pipi
        s0_prod: -0.196872
        beta: {2: {magnitude: {start: 0.554}, phase: {start: 35.3 * deg}}}
        f_prod: {1: {magnitude: {start: 0.082}, phase: {start: -147.0 * deg}}}
      pipi_in_a1:
        into: [3, 4]
        lineshape: k_matrix
        solution: *pipi
        s0_prod: -0.165753
        beta: {1: {magnitude: {start: 0.291}, phase: {start: 165.8 * deg}}, 2: {magnitude: {start: 0.991}, phase: {start: -22.2 * deg}}}
        f_prod: {1: {magnitude: {start: 0.117}, phase: {start: 170.5 * deg}}}
      pipi_in_k_1460:
        into: [3, 4]
        lineshape: k_matrix
        solution: *pipi
        s0_prod: -0.0676736
        beta: {1: {magnitude: {start: 0.315}, phase: {start: 46.7 * deg}}, 2: {magnitude: {start: 0.813}, phase: {start: 112.9 * deg}}}
        f_prod: {2: {magnitude: {start: 1.819}, phase: {start: -80.8 * deg}}}
      a1:
        resonance: a1(1260)+
        lineshape: tabulated_width
        mass: 1.19505
        width: 0.42201
        s: [0.18412, 1.9]
        widths: [
          1.23936e-06, 0.000223871, 0.00119329, 0.00326416, 0.00671647, 0.0118496, 0.0190462, 0.0288353, 0.0419745,
          0.0595699, 0.0832521, 0.115406, 0.159329, 0.218726, 0.295241, 0.384295, 0.475641, 0.560491, 0.635169,
          0.699435, 0.754352, 0.801255, 0.841402, 0.875894, 0.905694, 0.931693, 0.954723, 0.97539, 0.994175, 1.01148,
          1.02765, 1.04297, 1.05768, 1.07198, 1.08602, 1.09995, 1.11387, 1.12789, 1.14208, 1.15651]
        form_factor: gaussian
        radius: 1.7
        magnitude: 0.6331552
        phase: 0
        couplings:
          rho_s: {into: [rho, 2], l: 0, magnitude: 1, phase: 0}
          rho_d: {into: [rho, 2], l: 2, magnitude: {start: 0.582}, phase: {start: -152.8 * deg}}
          pipi: {into: [pipi_in_a1, 2], magnitude: 1, phase: 0}
      k1_1270:
        resonance: K1(1270)-
        lineshape: tabulated_width
        mass: 1.28981
        width: 0.11611
        s: [0.6, 3.0]
        widths: [
          6.62044e-09, 8.1034e-05, 0.000601093, 0.00199416, 0.00478532, 0.0097556, 0.0184164, 0.0348721, 0.0672518,
          0.105115, 0.142193, 0.182565, 0.231309, 0.295139, 0.383415, 0.507206, 0.673751, 0.918665, 1.18142, 1.41125,
          1.61709, 1.80236, 1.97044, 2.12449, 2.26729, 2.40124, 2.52841, 2.65063, 2.76952, 2.88658, 3.0032, 3.12073,
          3.24046, 3.36373, 3.49188, 3.62634, 3.76865, 3.92048, 4.08365, 4.26015]
        form_factor: gaussian
        radius: 1.7
        magnitude: 0.3512025
        phase: 0
        couplings:
          rho: {into: [rho, 1], l: 0, magnitude: 1, phase: 0}
          rho_1450: {into: [rho_1450, 1], l: 0, magnitude: {start: 2.016}, phase: {start: -119.5 * deg}}
          omega: {into: [omega, 1], l: 0, magnitude: {start: 0.146}, phase: {start: 9.0 * deg}}
          kstar_s: {into: [kstar, 4], l: 0, magnitude: {start: 0.388}, phase: {start: -172.6 * deg}}
          kstar_d: {into: [kstar, 4], l: 2, magnitude: {start: 0.769}, phase: {start: -19.3 * deg}}
          kpi: {into: [kpi, 4], magnitude: {start: 0.554}, phase: {start: 53.2 * deg}}
      k_1460:
        resonance: K(1460)-
        lineshape: tabulated_width
        mass: 1.4824
        width: 0.3356
        s: [0.6, 3.0]
        widths: [
          8.29869e-06, 0.00482634, 0.0176071, 0.0349086, 0.0532389, 0.0703992, 0.0855373, 0.0991271, 0.114209, 0.135205,
          0.162536, 0.195329, 0.232727, 0.273932, 0.318217, 0.364931, 0.413518, 0.463526, 0.514629, 0.566657, 0.619642,
          0.67389, 0.730087, 0.789463, 0.853918, 0.925529, 0.999944, 1.05939, 1.11703, 1.17704, 1.2408, 1.30884,
          1.37941, 1.4487, 1.51729, 1.58528, 1.6526, 1.71901, 1.78418, 1.8476]
        form_factor: gaussian
        radius: 1.7
        magnitude: 0.6916367
        phase: 0
        couplings:
          kstar: {into: [kstar, 4], magnitude: 1, phase: 0}
          pipi: {into: [pipi_in_k_1460, 1], magnitude: 1, phase: 0}
      k1_1400: {resonance: K1(1400)-, into: [kstar, 4], mass: 1.403, width: 0.174, lineshape: breit_wigner,
        pole_daughters: event, magnitude: 0.4682896, phase: 0}
      k2star: {resonance: K(2)*(1430)-, into: [kstar, 4], mass: 1.4256, width: 0.0985, lineshape: breit_wigner,
        pole_daughters: event, magnitude: 0.3573087, phase: 0}
    terms:
      kstar_rho:
        into: [kstar, rho]
        couplings:
          s: {l: 0, magnitude: {start: 0.196}, phase: {start: -22.4 * deg}}
          p: {l: 1, magnitude: {start: 0.362}, phase: {start: -102.9 * deg}}
          d: {l: 2, magnitude: 1, phase: 0}
      rho_1450_kstar:
        into: [rho_1450, kstar]
        couplings:
          s: {l: 0, magnitude: {start: 0.162}, phase: {start: -86.1 * deg}}
          p: {l: 1, magnitude: {start: 0.643}, phase: {start: 97.3 * deg}}
          d: {l: 2, magnitude: {start: 0.649}, phase: {start: -15.6 * deg}}
      rho_kpi:
        magnitude: {start: 0.338}
        phase: {start: 73.0 * deg}
        couplings:
          half: {into: [rho, kpi], magnitude: 1, phase: 0}
          three_halves: {into: [rho, kpi_three_halves], magnitude: {start: 1.073}, phase: {start: -130.9 * deg}}
      kstar_pipi: {into: [kstar, pipi_with_kstar], magnitude: 1, phase: 0}
      a1_k: {into: [a1, 1], magnitude: {start: 0.813}, phase: {start: -149.2 * deg}}
      k1_1270_pi: {into: [k1_1270, 2], magnitude: {start: 0.362}, phase: {start: 114.2 * deg}}
      k1_1400_pi: {into: [k1_1400, 2], magnitude: {start: 0.127}, phase: {start: -169.8 * deg}}
      k2star_pi: {into: [k2star, 2], magnitude: {start: 0.302}, phase: {start: -77.7 * deg}}
      k_1460_pi: {into: [k_1460, 2], magnitude: {start: 0.122}, phase: {start: 172.7 * deg}}
      kpi_pipi:
        couplings:
          half: {into: [kpi, pipi_with_kpi], magnitude: 1, phase: 0}
          three_halves: {into: [kpi_three_halves, pipi_with_kpi], magnitude: {start: 0.87}, phase: {start: -149.2 * deg}}
          eta_prime: {into: [kpi_from_eta_prime, pipi_with_kpi], magnitude: {start: 2.614}, phase: {start: -19.1 * deg}}
