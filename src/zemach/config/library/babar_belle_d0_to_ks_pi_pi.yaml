zemach: 1
title: D0 -> K(S)0 pi+ pi-, from BaBar and Belle
notes: >
  BaBar and Belle, Phys. Rev. D 98 (2018) 112012, by way of the parameters that EvtGen records; they have not been
  compared with the paper's own table. The factors 2 and 4 convert the angular factors of spin 1 and 2. The K pi S-wave
  has the factor m / q, which EvtGen 2.2.3 leaves out. Below q = 1 MeV that factor is held constant, or the wave would be
  infinite at its threshold. All values are fixed, as measurements of gamma and of mixing need them.

models:
  babar_belle_d0_to_ks_pi_pi:
    type: dalitz
    decay: D0 -> K(S)0 pi+ pi-
    masses: [1.86483, 0.497611, 0.13957061, 0.13957061]
    radius: 1.5
    parent_radius: 5
    terms:
      rho_770: {pair: [2, 3], spin: 1, mass: 0.77155, width: 0.13469, magnitude: 2, phase: 0}
      omega: {pair: [2, 3], spin: 1, mass: 0.78265, width: 0.00849, magnitude: 2 * 0.03879133, phase: 120.7434 * deg}
      f2_1270: {pair: [2, 3], spin: 2, mass: 1.2751, width: 0.1842, magnitude: 4 * 1.42887, phase: -36.28522 * deg}
      rho_1450: {pair: [2, 3], spin: 1, mass: 1.465, width: 0.4, magnitude: 2 * 2.85131, phase: 102.1057 * deg}
      pi_pi_s_wave:
        lineshape: k_matrix
        pair: [2, 3]
        solution: pipi_anisovich_sarantsev
        beta:
          - {magnitude: 8.521486, phase: 68.5052 * deg}
          - {magnitude: 12.18952, phase: 23.95111 * deg}
          - {magnitude: 29.14615, phase: -0.10535 * deg}
          - {magnitude: 10.74574, phase: -51.89287 * deg}
        f_prod:
          - {magnitude: 8.044272, phase: -125.9629 * deg}
          - {magnitude: 26.29855, phase: -152.3223 * deg}
          - {magnitude: 33.03493, phase: -93.22823 * deg}
          - {magnitude: 26.17408, phase: -121.4046 * deg}
      kstar_892_minus: &kstar {pair: [1, 3], spin: 1, mass: 0.8937093, width: 0.04719329, magnitude: 2 * 1.720436, phase: 136.8429 * deg}
      kstar_892_plus: {<<: *kstar, pair: [1, 2], magnitude: 2 * 0.1641792, phase: -42.16414 * deg}
      kstar_1410_minus: &excited {pair: [1, 3], spin: 1, mass: 1.414, width: 0.232, magnitude: 2 * 0.286927, phase: 99.38633 * deg}
      kstar_1410_plus: {<<: *excited, pair: [1, 2], magnitude: 2 * 0.2090326, phase: 150.1664 * deg}
      k2star_1430_minus: &tensor {pair: [1, 3], spin: 2, mass: 1.4256, width: 0.0985, magnitude: 4 * 1.272678, phase: -44.06592 * deg}
      k2star_1430_plus: {<<: *tensor, pair: [1, 2], magnitude: 4 * 0.1025736, phase: -89.60916 * deg}
      kstar_1680_minus: {pair: [1, 3], spin: 1, mass: 1.717, width: 0.322, magnitude: 2 * 3.307642, phase: -118.1569 * deg}
      k0star_1430_minus: &lass
        lineshape: expression
        pair: [1, 3]
        spin: 0
        mass: 1.44054995
        width: 0.19261151
        magnitude: 2.362145
        phase: 99.41648 * deg
        # The LASS shape, with a size and a phase of its nonresonant part, and a phase of the resonance.
        parameters: {a: 0.11267386, r: -33.7990021, size: 0.95531968, size_phase: 0.00173703, pole_phase: -1.91450384}
        formula: >-
          (1 / a + r * q**2 / 2 + i * q) / (1 / a + r * q**2 / 2 - i * q) * exp(2 * i * size_phase)
          * (exp(i * pole_phase) * m / ((mass**2 - s) * m * q0 / (mass**2 * width) - i * q) - i * size * m / max(2 * q, 0.002))
          + i * size * m / max(2 * q, 0.002)
      k0star_1430_plus: {<<: *lass, pair: [1, 2], magnitude: 0.1065217, phase: 162.3101 * deg}
