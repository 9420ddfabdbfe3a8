# Workload W1: D+ -> pi+ pi0 pi0 with nine terms of fixed shape, 16 free parameters, 13,498 events
# and 500,000 simulated ones. workloads.py generates the events and sets the starting values.
zemach: 1
title: Workload W1, on pseudo-data

samples:
  data:
    file: data.parquet
    <<: &kinematics
      vectors:
        p1: {px: p1_px, py: p1_py, pz: p1_pz, mass: 0.13957}
        p2: {px: p2_px, py: p2_py, pz: p2_pz, mass: 0.134977}
        p3: {px: p3_px, py: p3_py, pz: p3_pz, mass: 0.134977}
      dalitz: {daughters: [p1, p2, p3], parent: 1.86966}
  simulation:
    file: simulation.parquet
    <<: *kinematics

models:
  amplitude:
    type: dalitz
    decay: D+ -> pi+ pi0 pi0
    masses: [1.86966, 0.13957, 0.134977, 0.134977]
    angular: helicity
    radius: 3
    parent_radius: 3
    terms:
      rho770:  {pair: [1, 2], spin: 1, mass: 0.775,  width: 0.149}
      rho1450: {pair: [1, 2], spin: 1, mass: 1.465,  width: 0.400}
      f2:      {pair: [2, 3], spin: 2, mass: 1.2755, width: 0.187}
      S500:    {pair: [2, 3], spin: 0, mass: 0.50,   width: 0.40}
      S800:    {pair: [2, 3], spin: 0, mass: 0.80,   width: 0.25}
      S980:    {pair: [2, 3], spin: 0, mass: 0.98,   width: 0.06}
      S1370:   {pair: [2, 3], spin: 0, mass: 1.35,   width: 0.30}
      S1500:   {pair: [2, 3], spin: 0, mass: 1.505,  width: 0.11}
      S1700:   {pair: [2, 3], spin: 0, mass: 1.70,   width: 0.14}

fits:
  nominal: {data: data, model: amplitude, accepted: simulation}
