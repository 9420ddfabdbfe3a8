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
