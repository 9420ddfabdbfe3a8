"""The search for the points at which a function meets given levels."""

import numpy as np
import pytest

from zemach.phasespace.roots import crossings


def found(function, levels, scan):
    return np.sort(crossings(lambda _, x: function(x), scan[None], np.array(levels))[1])


def test_roots_are_found_to_rounding_in_a_few_evaluations():
    calls = []

    def function(line, x):
        calls.append(len(x))
        return (1 + line) * np.exp(x)

    levels = np.linspace(3.1, 7, 50)
    line, x = crossings(function, np.tile(np.linspace(0, 2, 33), (3, 1)), levels)
    for index in range(3):
        assert np.sort(x[line == index]) == pytest.approx(np.log(levels / (1 + index)), abs=4e-15)
    assert len(calls) < 10


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("half_width", [1e-2, 1e-4, 1e-7])
def test_a_brief_dip_between_two_points_of_the_scan_is_found(half_width, sign):
    roots = found(lambda x: sign * (x - 1.03) ** 2, [sign * half_width**2], np.linspace(0, 5, 33))
    assert roots == pytest.approx([1.03 - half_width, 1.03 + half_width], abs=1e-14)


def test_a_spike_that_the_scan_sees_only_by_its_far_tail_is_found():
    roots = found(
        lambda x: np.exp(-(((x - 1.03) / 0.01) ** 2)), [np.exp(-1)], np.linspace(0, 5, 33)
    )
    assert roots == pytest.approx([1.02, 1.04], abs=1e-14)


def test_a_jump_a_plateau_and_the_end_of_a_definition_are_found():
    scan = np.linspace(-1, 5, 33)
    assert found(lambda x: 1.0 * (x > 0.3), [0.2], scan) == pytest.approx([0.3], abs=1e-15)
    assert found(lambda x: np.maximum(x - 0.3, 0), [0], scan) == pytest.approx([0.3], abs=1e-15)
    with np.errstate(invalid="ignore"):
        assert found(lambda x: np.sqrt(x - 0.3), [2], scan) == pytest.approx([0.3, 4.3], abs=4e-15)
