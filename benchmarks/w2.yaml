# Workload W2: B- -> D+ pi- pi- with five terms, of which two have a floating mass and width: 12 free
# parameters, 4,900 events and 500,000 simulated ones. workloads.py generates the events and sets the
# starting values.
zemach: 1
title: Workload W2, on pseudo-data

samples:
  data:
    file: data.parquet
    <<: &kinematics
      vectors:
        p1: {px: p1_px, py: p1_py, pz: p1_pz, mass: 1.86966}
        p2: {px: p2_px, py: p2_py, pz: p2_pz, mass: 0.13957}
        p3: {px: p3_px, py: p3_py, pz: p3_pz, mass: 0.13957}
      dalitz: {daughters: [p1, p2, p3], parent: 5.27934}
  simulation:
    file: simulation.parquet
    <<: *kinematics

models:
  amplitude:
    type: dalitz
    decay: B- -> D+ pi- pi-
    masses: [5.27934, 1.86966, 0.13957, 0.13957]
    angular: helicity
    radius: 3
    parent_radius: 3
    terms:
      D2460: {pair: [1, 2], spin: 2, mass: {start: 2.4611}, width: {start: 0.0473}}
      D2300: {pair: [1, 2], spin: 0, mass: {start: 2.343},  width: {start: 0.229}}
      D2680: {pair: [1, 2], spin: 1, mass: 2.681, width: 0.187}
      D3000: {pair: [1, 2], spin: 2, mass: 3.214, width: 0.186}
      NR:    {lineshape: constant}

fits:
  nominal: {data: data, model: amplitude, accepted: simulation}
