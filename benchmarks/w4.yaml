# W4: an invented model of D0 -> K- pi+ pi+ pi- with 15 chains of LS waves, for timing.
# The a1 and the K1 have three decays each, so their couplings are relative to the first.
zemach: 1
models:
  amplitude:
    type: cascade
    decay: D0 -> K- pi+ pi+ pi-
    masses: [1.86484, 0.493677, 0.13957039, 0.13957039, 0.13957039]
    radius: 3
    parent_radius: 3
    states:
      kstar: {spin: 1, mass: 0.8955, width: 0.0473, into: [1, 2]}
      rho: {spin: 1, mass: 0.7753, width: 0.1474, into: [3, 4]}
      sigma: {spin: 0, mass: 0.5, width: 0.45, into: [3, 4]}
      kappa: {spin: 0, mass: 0.85, width: 0.47, into: [1, 2]}
      a1:
        spin: 1
        parity: 1
        lineshape: fixed_width
        mass: 1.2
        width: 0.42
        couplings:
          rho_s: {into: [rho, 2], l: 0, real: 1, imag: 0}
          rho_d: {into: [rho, 2], l: 2, real: {start: 1.1077}, imag: {start: 1.427}}
          sigma: {into: [sigma, 2], l: 1, real: {start: -0.11185}, imag: {start: -0.14937}}
      k1:
        spin: 1
        parity: 1
        lineshape: fixed_width
        mass: 1.29
        width: 0.116
        couplings:
          rho: {into: [rho, 1], l: 0, real: 1, imag: 0}
          kstar_s: {into: [kstar, 4], l: 0, real: {start: -0.23006}, imag: {start: 0.15378}}
          kstar_d: {into: [kstar, 4], l: 2, real: {start: 0.92433}, imag: {start: -2.4638}}
      k1_1400: {spin: 1, parity: 1, lineshape: fixed_width, mass: 1.403, width: 0.174, into: [kstar, 4]}
      k2: {spin: 2, parity: 1, lineshape: fixed_width, mass: 1.4273, width: 0.1, into: [kstar, 4]}
      k1460: {spin: 0, parity: -1, lineshape: fixed_width, mass: 1.48, width: 0.34, into: [kstar, 4]}
    terms:
      kstar_rho:
        into: [kstar, rho]
        couplings:
          s: {l: 0, real: 1, imag: 0}
          p: {l: 1, real: {start: -2.213}, imag: {start: 1.161}}
          d: {l: 2, real: {start: 6.036}, imag: {start: 0.411}}
      a1_k: {into: [a1, 1], real: {start: -9.185}, imag: {start: 2.682}}
      k1_pi: {into: [k1, 2], real: {start: 1.186}, imag: {start: -1.085}}
      k1_1400_pi: {into: [k1_1400, 2], real: {start: -0.439}, imag: {start: 0.567}}
      k2_pi: {into: [k2, 2], real: {start: 11.609}, imag: {start: 3.134}}
      k1460_pi: {into: [k1460, 2], real: {start: -0.911}, imag: {start: 0.812}}
      kstar_sigma: {into: [kstar, sigma], real: {start: 0.271}, imag: {start: -0.037}}
      rho_kappa: {into: [rho, kappa], real: {start: 0.515}, imag: {start: -0.228}}
      kappa_sigma: {into: [kappa, sigma], real: {start: -0.051}, imag: {start: 0.308}}
