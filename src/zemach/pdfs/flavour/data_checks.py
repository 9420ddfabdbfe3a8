"""Checks of the decay times, the errors and the tags of a fit's events."""

import numpy as np

from zemach.core.arrays import Array, Columns, length
from zemach.core.errors import InputError, Place, counted
from zemach.parameters.space import ParameterValues
from zemach.pdfs.flavour.rate import FlavourRate, rates_in, taggers_in
from zemach.pdfs.flavour.tagger import Tagger
from zemach.pdfs.flavour.time_functions import TimeEvolution
from zemach.pdfs.mixture import Mixture
from zemach.phasespace.base import satisfied
from zemach.phasespace.region import Region

#: So many events with the same sign, or with times of the wrong size, are no chance.
_MANY = 30
#: Times that differ from a model's by this factor are taken to be in another unit.
_WRONG_UNIT = 30.0
#: The same for a resolution that is wider, or narrower, than the spread of the times by these.
_TOO_WIDE, _TOO_PRECISE = 5.0, 1000.0
#: This many widths away from its mean, a Gaussian is too small for a fit.
_OUT_OF_REACH = 25.0
_IN_PS = (
    "Times are in ps. Convert a column with 'define', as in 't: t_fs * fs' or 't: t_ns * 1000'."
)


def check_events(
    mixture: Mixture, region: Region, sample: Columns, events: Columns, start: ParameterValues
) -> None:
    """Refuse data that a decay time or a coherent state cannot describe.

    `events` are those of the `sample` that lie in the region.
    """
    decisions = {each.column: sample[each.column] for each in taggers_in(mixture)}
    check_conditions(mixture, {**events, **decisions})
    for tagger in taggers_in(mixture):
        _check_signs(tagger, region, events[tagger.column])
    for rate in rates_in(mixture):
        if rate.second and length(events):
            _check_second_plot(rate, events)
    by_column = dict[str, dict[Place, TimeEvolution]]()
    for rate in rates_in(mixture):
        if rate.time and length(sample) >= _MANY:
            by_column.setdefault(rate.time.column, {})[rate.place] = rate.time
    for column, times in by_column.items():
        _check_units(column, times, sample, start)
        others = [each for each in mixture.shapes() if not isinstance(each, FlavourRate)]
        if not any(column in region.covered(each) for each in others):
            _check_negative_times(column, times, events, start)


def check_untagged(mixture: Mixture, sample: Columns) -> None:
    """Refuse an η that only untagged events lack. The usual advice, a cut, would remove them."""
    for tagger in (each for each in taggers_in(mixture) if each.column in sample):
        for name in sorted(tagger.columns_in_values() & sample.keys()):
            decisions = sample[tagger.column][~np.isfinite(sample[name])]
            if len(decisions) and not decisions.any():
                raise InputError(
                    f"'{name}' is not a finite number in {counted(len(decisions), 'event')} "
                    "without a decision. Any number serves there, so 'define' a new column as "
                    f"'where({tagger.column} == 0, 0.5, {name})'.",
                    tagger.place[:2],
                )


def check_conditions(mixture: Mixture, columns: Columns) -> None:
    """Refuse a decision or a time error that makes no sense, in those of them that are given."""
    for tagger in (each for each in taggers_in(mixture) if each.column in columns):
        signs = columns[tagger.column]
        if len(wrong := signs[~np.isin(signs, (-1, 0, 1))]):
            allowed = "1 or −1" if tagger.always else "1, −1, or 0 for no decision"
            raise InputError(
                f"'{tagger.column}' must be {allowed}, but in {counted(len(wrong), 'event')} it is "
                f"not, such as {wrong[0]:g}. Convert it with 'define'. For a particle's code, use "
                "sign().",
                tagger.place,
            )
    for time in (rate.time for rate in rates_in(mixture) if rate.time):
        errors = columns.get(time.error or "", np.empty(0))
        if time.resolution and (bad := int((errors <= 0).sum())):
            raise InputError(
                f"the time error '{time.error}' is not above zero in {counted(bad, 'event')}, the "
                f"lowest being {errors.min():g}. Remove those with a cut.",
                (*time.resolution.place, "error"),
            )


def _check_signs(tagger: Tagger, region: Region, fitted: Array) -> None:
    name = tagger.column
    if tagger.always and (zeros := int((fitted == 0).sum())):
        raise InputError(
            f"'{name}' must be 1 or −1, but is 0 in {counted(zeros, 'event')}. Remove those with "
            f"a cut, '{name} != 0'. If 0 stands for the other sign, convert it with 'define'.",
            tagger.place,
        )
    own, signs = [c for c in region.conditions if name in c.names], fitted[fitted != 0]
    if len(signs) < _MANY or np.ptp(signs) or any(c.names != (name,) for c in own):
        return
    if satisfied(own, {name: -signs[:1]}).all():
        cut = f"{name} {'>=' if signs[0] > 0 else '<='} 0"
        raise InputError(
            f"'{name}' is never {-signs[0]:g}, though the model expects both signs. If the sample "
            f"has only one, say so with a cut, '{cut}'. If 0 stands for the other sign, convert "
            "the column with 'define'.",
            tagger.place,
        )


def _check_second_plot(rate: FlavourRate, events: Columns) -> None:
    assert rate.second is not None
    space = rate.second.amplitudes.particle.phase_space
    own = space.completed({new: events[old] for old, new in rate.second.names.items()})
    if outside := int((space.overshoot(own) > space.rounding).sum()):
        raise InputError(
            f"the tag lies outside its {space.title} in {counted(outside, 'event')}. These columns "
            "must be its s12 and s13 in GeV², after a constraint to the parent's mass.",
            (*rate.place, "tag", "of"),
        )


def _check_units(
    column: str, times: dict[Place, TimeEvolution], sample: Columns, start: ParameterValues
) -> None:
    """Refuse times or errors whose size is far from that of all these models of one column."""
    spread, expected = float(np.ptp(np.nanquantile(sample[column], [0.1, 0.9]))), []
    faults = []
    for time in times.values():
        error = float(np.nanmedian(sample[time.error])) if time.error else 0.0
        width = 0.0
        if resolution := time.resolution:
            widths = np.nan_to_num([each.sigma for each in resolution.at(error, start)])
            width = widths.max()
            scales = [abs(start[each["scale"]]) for each in resolution.gaussians if "scale" in each]
            following = error * max(scales, default=0)
            if widths.min() > _TOO_WIDE * spread or 0 < following < spread / _TOO_PRECISE:
                size = (
                    f"'{time.error}' is about {error:.3g}" if error else f"it is {width:.3g} wide"
                )
                cause = f"{size}, and most decay times lie within {spread:.3g} of each other."
                faults.append(InputError(f"{cause} {_IN_PS}", resolution.place))
        # Four fifths of an exponential lie within 2.2 lifetimes.
        expected.append(2.2 * (1 / start[time.width] if time.width else width))
    if not min(expected) / _WRONG_UNIT < spread < _WRONG_UNIT * max(expected):
        raise InputError(
            f"most values of '{column}' lie within {spread:.3g} of each other, and the model "
            f"expects about {max(expected):.3g}. {_IN_PS}",
            (*next(iter(times)), "of"),
        )
    if faults:
        raise faults[0]


def _check_negative_times(
    column: str, times: dict[Place, TimeEvolution], events: Columns, start: ParameterValues
) -> None:
    """Refuse times so far below zero that none of these models of one column reaches them."""
    if any(time.two_sided for time in times.values()):
        return
    wrong = events[column] < 0
    for time in times.values():
        errors = events[time.error] if time.error else 0.0
        for each in time.resolution.at(errors, start) if time.resolution else ():
            wrong &= events[column] < each.mean - _OUT_OF_REACH * each.sigma
    if wrong.any():
        raise InputError(
            f"'{column}' is further below zero than the model reaches in "
            f"{counted(int(wrong.sum()), 'event')}. For a difference of two times, add "
            "'two_sided: true'. Otherwise give a wide enough 'resolution', or narrow the range.",
            (*next(iter(times)), "of"),
        )


def mistag_out_of_range(
    mixture: Mixture, events: Columns, point: ParameterValues
) -> InputError | None:
    """Return the refusal of a mistag probability outside [0, 1] at a tagged event, if any."""
    for tagger in (each for each in taggers_in(mixture) if not each.always):
        tagged = events[tagger.column] != 0
        omegas = tagger.mistags(events, point)
        tests = [(tagger.estimate(events, point), "'mistag'", "Is it in percent?")]
        remedy = "Check 'p0', 'p1' and 'mean', or count the worst events as untagged."
        tests += [(omegas[sign], "calibrated mistag probability", remedy) for sign in (1, -1)]
        for found, noun, advice in tests:
            values = np.broadcast_to(found, tagged.shape)[tagged]
            if len(wrong := values[~((values >= 0) & (values <= 1))]):
                return InputError(
                    f"the {noun} must lie between 0 and 1, but in {counted(len(wrong), 'event')} "
                    f"with a decision it does not, such as {wrong[0]:.3g}. {advice}",
                    tagger.place[:2],
                )
    return None
