"""The K-matrix with P-vector production: F = (1 - i K ρ)⁻¹ P."""

from dataclasses import dataclass

import numpy as np

from zemach.core.arrays import Array


@dataclass(frozen=True)
class KMatrixChannel:
    """One channel of a K-matrix, with its threshold mass in GeV.

    Up to s = `joint` its phase space may be a polynomial in s, with the lowest power first.
    """

    threshold: float
    polynomial: tuple[float, ...] = ()
    joint: float = 0.0

    def phase_space(self, s: Array) -> Array:
        """Return ρ = √(1 - threshold²/s), which is +i|ρ| below threshold, or the polynomial."""
        square = 1 - self.threshold**2 / s
        rho = np.sqrt(np.abs(square)) * np.where(square >= 0, 1, 1j)
        if not self.polynomial:
            return rho
        return np.where(s <= self.joint, np.polynomial.polynomial.polyval(s, self.polynomial), rho)


@dataclass(frozen=True)
class Scattering:
    """The constants of a K-matrix: its channels, bare poles, smooth part and Adler factor."""

    channels: tuple[KMatrixChannel, ...]
    poles: tuple[float, ...]  # bare masses
    couplings: tuple[tuple[float, ...], ...]  # (poles, channels)
    f_scatt: tuple[tuple[float, ...], ...]  # (channels, channels), symmetric
    s0_scatt: float
    #: s_A0, and the s at which the Adler factor is zero. None: there is no such factor.
    adler: tuple[float, float] | None

    @property
    def cusps(self) -> tuple[float, ...]:
        """The values of s in GeV² at which a channel's phase space is not smooth."""
        joints = [channel.joint for channel in self.channels if channel.polynomial]
        return (*(channel.threshold**2 for channel in self.channels), *joints)

    def propagators(self, s: Array, channel: int) -> Array:
        """Return this channel's row r of (1 - i K ρ)⁻¹, then r·g / (m² - s) for each pole.

        The shape is (channels + poles, *s.shape). The poles' terms are unknowns of one linear
        system with r, so nothing is divided by m² - s, and a bare pole is a point like any other.
        """
        count, flat = len(self.channels), s.reshape(-1, 1, 1)
        size, couplings = count + len(self.poles), np.reshape(self.couplings, (-1, count))
        factor = -1j * np.concatenate([each.phase_space(flat) for each in self.channels], axis=1)
        if self.adler is not None:
            factor = factor * (1 - self.adler[0]) * (flat - self.adler[1]) / (flat - self.adler[0])
        smooth = np.array(self.f_scatt) * (1 - self.s0_scatt) / (flat - self.s0_scatt)
        system = np.empty((len(flat), size, size), complex)
        system[:, :count, :count] = np.eye(count) + factor * smooth
        system[:, :count, count:] = factor * couplings.T
        system[:, count:, :count] = -couplings
        system[:, count:, count:] = np.eye(len(self.poles)) * (np.square(self.poles) - flat)
        return np.linalg.solve(system, np.eye(size)[channel]).T.reshape(size, *s.shape)


#: The masses in GeV of the K, the π and the η′ with which the constants of FOCUS are used.
_KAON, _PION, _ETA_PRIME = 0.493677, 0.13957018, 0.95766
FOCUS_CUSPS = ((_KAON + _PION) ** 2, (_KAON + _ETA_PRIME) ** 2)


def focus_k_pi(s: Array, part: str) -> Array:
    """Return a part of the Kπ S-wave of FOCUS (Phys. Lett. B 653 (2007) 1), at s in GeV²."""
    scale = _KAON**2 + _PION**2
    rho_pi, rho_eta = (
        np.sqrt((s - (_KAON + m) ** 2) * (s - (_KAON - m) ** 2) + 0j) / s
        for m in (_PION, _ETA_PRIME)
    )

    def smooth(*coefficients: float) -> Array:
        return np.polynomial.polynomial.polyval(s / scale - 1, coefficients)

    if part == "isospin_three_halves":
        return 1 / (1 - 1j * rho_pi * (s - 0.27) / scale * smooth(-0.22147, 0.026637, -0.00092057))
    c11, c22 = smooth(0.79299, -0.15099, 0.00811), smooth(0.17054, -0.0219, 0.00085655)
    c12, g1, g2 = smooth(0.1504, -0.038266, 0.0022596), 0.31072, -0.02323
    # K and its determinant are multiplied by the distance from the bare pole, to stay finite there.
    gap, adler = 1.7919 - s, (s - 0.23) / scale
    k11, k12, k22 = (adler * (g + c * gap) for g, c in ((g1**2, c11), (g1 * g2, c12), (g2**2, c22)))
    size = adler**2 * (g1**2 * c22 + g2**2 * c11 - 2 * g1 * g2 * c12 + gap * (c11 * c22 - c12**2))
    below = gap - 1j * (rho_pi * k11 + rho_eta * k22) - rho_pi * rho_eta * size
    return (k11 - 1j * rho_eta * size if part == "k_pi" else k12) / below
