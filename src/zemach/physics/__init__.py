"""Kinematics, spin factors, barriers and lineshapes, as pure functions of arrays."""
