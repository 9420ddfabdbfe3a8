zemach: 1
title: Lambda_c+ -> p K- pi+, from LHCb
notes: >
  LHCb, arXiv:2208.03262, by way of the file lc2ppik-lhcb-2683025.json of the amplitude-serialization project. Its 26 helicity
  couplings are converted to zemach's barriers and signs, so they are not the numbers that the paper prints. The polarisation
  is assumed, as it depends on the production and on the axes. Without one, three directions of the couplings are not determined.

models:
  lhcb_lc_to_p_k_pi:
    type: cascade
    decay: Lambda_c+ -> p K- pi+
    masses: [2.28646, 0.938272046, 0.493677, 0.13957018]
    radius: 1.5
    parent_radius: 5
    polarisation: {x: {start: 0.2}, y: {start: 0}, z: {start: -0.65}}
    terms:
      kstar_892:
        resonance: K*(892)0
        pair: [3, 2]
        mass: 0.8955
        width: 0.0473
        couplings:
          zero_down: {helicity: [0, -1/2], real: 1, imag: 0}
          plus_up: {helicity: [1, 1/2], real: {start: -3.141446}, imag: {start: -3.29341}}
          zero_up: {helicity: [0, 1/2], real: {start: -0.727145}, imag: {start: -4.155027}}
          minus_down: {helicity: [-1, -1/2], real: {start: 1.192614}, imag: {start: -1.025814}}
      k0star_700:
        resonance: K(0)*(700)0
        pair: [3, 2]
        lineshape: expression
        formula: 1 / (mass**2 - s - i * mass * width * (s - adler) / (mass**2 - adler) * exp(-gamma * s))
        mass: 0.824
        width: 0.478
        parameters: {gamma: 0.94106, adler: 0.233977062756}
        couplings:
          up: {helicity: [0, 1/2], real: {start: 0.0200375703801}, imag: {start: 0.733203860359}}
          down: {helicity: [0, -1/2], real: {start: -0.78094706188}, imag: {start: 0.0111924026808}}
      k0star_1430:
        resonance: K(0)*(1430)0
        pair: [3, 2]
        lineshape: expression
        formula: 1 / (mass**2 - s - i * mass * width * (s - adler) / (mass**2 - adler) * exp(-gamma * s))
        mass: 1.375
        width: 0.19
        parameters: {gamma: 0.020981, adler: 0.233977062756}
        couplings:
          up: {helicity: [0, 1/2], real: {start: -1.95268315891}, imag: {start: 3.0472794952}}
          down: {helicity: [0, -1/2], real: {start: 0.0639016694915}, imag: {start: 2.54182867093}}
      lambda_1405:
        resonance: Lambda(1405)
        pair: [2, 1]
        lineshape: flatte
        mass: 1.4051
        channels:
          - {coupling: 0.233951505384, masses: [0.938272046, 0.493677]}
          - {coupling: 0.233951505384, masses: [1.18937, 0.13957018]}
        couplings:
          up: {helicity: [1/2, 0], real: {start: 4.29579710582}, imag: {start: 1.1462942061}}
          down: {helicity: [-1/2, 0], real: {start: -1.88036776716}, imag: {start: 1.31189990526}}
      lambda_1520:
        resonance: Lambda(1520)
        pair: [2, 1]
        mass: 1.518467
        width: 0.015195
        couplings:
          up: {helicity: [1/2, 0], real: {start: -1.80360352988}, imag: {start: 16.8233926173}}
          down: {helicity: [-1/2, 0], real: {start: 3.29992986724}, imag: {start: 0.497507096768}}
      lambda_1600:
        resonance: Lambda(1600)
        pair: [2, 1]
        mass: 1.63
        width: 0.25
        couplings:
          up: {helicity: [1/2, 0], real: {start: 7.65297202625}, imag: {start: -0.924819395497}}
          down: {helicity: [-1/2, 0], real: {start: -5.31403144693}, imag: {start: -3.38426143853}}
      lambda_1670:
        resonance: Lambda(1670)
        pair: [2, 1]
        mass: 1.67
        width: 0.03
        couplings:
          up: {helicity: [1/2, 0], real: {start: -0.23480632351}, imag: {start: 0.416101472799}}
          down: {helicity: [-1/2, 0], real: {start: -0.139649347907}, imag: {start: -0.0594967043787}}
      lambda_1690:
        resonance: Lambda(1690)
        pair: [2, 1]
        mass: 1.69
        width: 0.07
        couplings:
          up: {helicity: [1/2, 0], real: {start: -11.8859630112}, imag: {start: -1.53923802541}}
          down: {helicity: [-1/2, 0], real: {start: -1.67922257252}, imag: {start: -0.479840683829}}
      lambda_2000:
        spin: 1/2
        parity: -1
        pair: [2, 1]
        mass: 1.98819
        width: 0.17926
        couplings:
          up: {helicity: [1/2, 0], real: {start: -1.78322123506}, imag: {start: -1.56112825163}}
          down: {helicity: [-1/2, 0], real: {start: -3.29599232479}, imag: {start: -3.13114823345}}
      delta_1232:
        resonance: Delta(1232)++
        pair: [1, 3]
        mass: 1.232
        width: 0.117
        couplings:
          up: {helicity: [1/2, 0], real: {start: -33.1216943218}, imag: {start: 11.5487743024}}
          down: {helicity: [-1/2, 0], real: {start: -17.2866585071}, imag: {start: 7.78312544825}}
      delta_1600:
        resonance: Delta(1600)++
        pair: [1, 3]
        mass: 1.64
        width: 0.3
        couplings:
          up: {helicity: [1/2, 0], real: {start: 14.4201368072}, imag: {start: -2.14802299902}}
          down: {helicity: [-1/2, 0], real: {start: 24.432643815}, imag: {start: -6.69770887144}}
      delta_1700:
        resonance: Delta(1700)++
        pair: [1, 3]
        mass: 1.69
        width: 0.38
        couplings:
          up: {helicity: [1/2, 0], real: {start: 55.7197274626}, imag: {start: 9.11300738129}}
          down: {helicity: [-1/2, 0], real: {start: 44.917690813}, imag: {start: 6.21019444958}}

report:
  published:
    lhcb_lc_to_p_k_pi:
      lhcb_lc_to_p_k_pi.kstar_892.fraction: 0.2214 +- 0.0023
      lhcb_lc_to_p_k_pi.k0star_700.fraction: 0.0302 +- 0.0016
      lhcb_lc_to_p_k_pi.k0star_1430.fraction: 0.147 +- 0.006
      lhcb_lc_to_p_k_pi.lambda_1405.fraction: 0.077 +- 0.002
      lhcb_lc_to_p_k_pi.lambda_1520.fraction: 0.0186 +- 0.0009
      lhcb_lc_to_p_k_pi.lambda_1600.fraction: 0.052 +- 0.002
      lhcb_lc_to_p_k_pi.lambda_1670.fraction: 0.0118 +- 0.0006
      lhcb_lc_to_p_k_pi.lambda_1690.fraction: 0.0119 +- 0.0009
      lhcb_lc_to_p_k_pi.lambda_2000.fraction: 0.0958 +- 0.0027
      lhcb_lc_to_p_k_pi.delta_1232.fraction: 0.286 +- 0.0029
      lhcb_lc_to_p_k_pi.delta_1600.fraction: 0.045 +- 0.003
      lhcb_lc_to_p_k_pi.delta_1700.fraction: 0.039 +- 0.002
