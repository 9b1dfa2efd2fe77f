"""How logged decisions have gone, period by period."""

import datetime as dt
import itertools
import math
import statistics
from collections.abc import Iterable, Sequence
from typing import Any

import attrs

from cbr.core import display, values
from cbr.core.backend import Scope
from cbr.decisions import drift, reading
from cbr.decisions.drift import Drift
from cbr.engine import Engine
from cbr.schema.reuse import RewardRange
from cbr.storage.decisions import Decision

_MOST_PERIODS = 24
_BINS = 5
_COVERAGE = 0.9  # How often an estimate's interval should hold the true value.


@attrs.frozen
class Period:
    """The decisions of one stretch of time. A mean is None if there is nothing to take it of.

    Attributes:
        start: The date or tick at which it starts.
        decisions: How many were logged.
        abstentions: How many of them gave no solution.
        novelty: Their mean novelty.
        feedback: How many have had feedback.
        reward: The mean reward of those.
        expected_reward: The mean that was expected, of those whose advice was followed. Where the
            cases had no outcomes, the confidence stands for it, as a share of `reward_range`.
        calibration_error: From 0 to 1: how far what those earned lies from what was expected, as a
            share of `reward_range`. It is the mean gap in five bands of expected reward.
    """

    start: str | float | None
    decisions: int
    abstentions: int
    novelty: float | None
    feedback: int
    reward: float | None
    expected_reward: float | None
    calibration_error: float | None


@attrs.frozen
class Monitor:
    """What `monitor` gives back.

    Attributes:
        total: The figures of all the decisions together.
        periods: Those of each hour, day, week, month or run of ticks that has any, in order.
        drift: Each feature that enough recent queries and cases have, the farthest first.
    """

    total: Period
    periods: list[Period]
    drift: list[Drift]

    @property
    def drifted(self) -> list[str]:
        """The features whose queries have drifted from the cases."""
        return [each.feature for each in self.drift if each.drifted]

    def to_dict(self) -> dict[str, Any]:
        """Give the same as plain values.

        Returns:
            The JSON of `cbr monitor --json` and of the service.
        """
        return attrs.asdict(self) | {"drifted": self.drifted}

    def to_frame(self) -> Any:
        """Give the same as a pandas frame.

        Returns:
            A row for each period.
        """
        return display.frame(list(map(attrs.asdict, self.periods)), list(attrs.fields_dict(Period)))

    def _repr_html_(self) -> str:
        heading = (
            f"Decisions: {self.total.decisions:,}. Drifted: {', '.join(self.drifted) or 'none'}."
        )
        return display.page(heading, list(map(attrs.asdict, self.periods)))


def _mean(numbers: Iterable[float | None]) -> float | None:
    given = [each for each in numbers if each is not None]
    return statistics.fmean(given) if given else None


def _expected(decision: Decision, units: RewardRange) -> float:
    if decision.expected is not None:
        return decision.expected
    if decision.answered and decision.verdict["interval"]:
        return units.in_units(_COVERAGE)
    return units.in_units(decision.verdict["confidence"])


def _tests_advice(decision: Decision) -> bool:
    """Whether its reward can be held against what the advice expected."""
    if decision.verdict["solution"] is None or (decision.forced and decision.expected is None):
        return False
    return decision.answered or decision.done is None


def _calibration_error(pairs: Sequence[tuple[float, float]], units: RewardRange) -> float | None:
    """`pairs` are of an expected and an earned reward."""
    width, gaps = units.best - units.worst, [0.0] * _BINS
    for expected, earned in pairs:
        band = min(max(int((expected - units.worst) / width * _BINS), 0), _BINS - 1)
        gaps[band] += (earned - expected) / width
    return sum(map(abs, gaps)) / len(pairs) if pairs else None


def _period(start: str | float | None, listed: Sequence[Decision], units: RewardRange) -> Period:
    followed = filter(_tests_advice, listed)
    pairs = [(_expected(x, units), x.reward) for x in followed if x.reward is not None]
    return Period(
        start=start,
        decisions=len(listed),
        abstentions=sum(each.verdict["solution"] is None for each in listed),
        novelty=_mean(each.verdict["novelty"] for each in listed),
        feedback=sum(each.reward is not None for each in listed),
        reward=_mean(each.reward for each in listed),
        expected_reward=_mean(expected for expected, _ in pairs),
        calibration_error=_calibration_error(pairs, units),
    )


def _tick_starts(ticks: Sequence[float]) -> list[str | float]:
    """Runs of 1, 2 or 5 times a power of ten."""
    least = max((ticks[-1] - ticks[0]) / (_MOST_PERIODS - 1), 1)
    power = 10 ** math.floor(math.log10(least))
    step = next(power * times for times in (1, 2, 5, 10) if power * times >= least)
    return [math.floor(tick / step) * step for tick in ticks]


def _date_starts(days: Sequence[float]) -> list[str | float]:
    span = days[-1] - days[0]
    moments = [values.EPOCH + dt.timedelta(days=day) for day in days]
    if span < 1 and any(day % 1 for day in days):
        return [f"{moment.date()}T{moment:%H}:00:00Z" for moment in moments]
    if span < _MOST_PERIODS:
        return [str(moment.date()) for moment in moments]
    if span < 7 * _MOST_PERIODS:
        return [str(moment.date() - dt.timedelta(moment.weekday())) for moment in moments]
    return [str(moment.date().replace(day=1)) for moment in moments]


def monitor(engine: Engine, scope: Scope, since: object) -> Monitor:
    logged = reading.logged(engine.store, scope, reading.Span.of(since))
    units, periods = engine.store.schema.rewards, []
    for dated, starts in ((True, _date_starts), (False, _tick_starts)):
        listed = [decision for _, decision in logged if values.is_date(decision.at) == dated]
        listed.sort(key=lambda decision: values.instant(decision.at))
        if listed:
            pairs = zip(starts([values.instant(x.at) for x in listed]), listed, strict=True)
            for start, group in itertools.groupby(pairs, lambda pair: pair[0]):
                periods.append(_period(start, [decision for _, decision in group], units))
    total = _period(periods[0].start if periods else None, [x for _, x in logged], units)
    return Monitor(total, periods, drift.of(engine, scope, logged))
