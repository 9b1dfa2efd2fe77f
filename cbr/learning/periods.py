"""A figure period by period, which shows whether advice has been getting better or worse."""

from typing import NamedTuple

import numpy as np

from cbr import errors
from cbr.core import values
from cbr.core.arrays import Floats, Mask, Rows
from cbr.core.records import Record
from cbr.core.warnings import warn
from cbr.index import case_times
from cbr.learning.examples import Examples

_COUNT = 5
_CLEAR = 3  # In standard errors.
_FEWEST = 30


class Scores(NamedTuple):
    """A figure is the weighted mean of the scores of some entries."""

    name: str
    entries: Rows
    scores: Floats
    weights: Floats

    def mean(self, among: Mask) -> float:
        return float(np.average(self.scores[among], weights=self.weights[among]))

    def variance(self, among: Mask) -> float:
        """That of the mean."""
        shares = self.weights[among] / self.weights[among].sum()
        return float(np.square(shares * (self.scores[among] - self.mean(among))).sum())


def _shown(examples: Examples, time: float) -> str | float:
    if values.is_date(examples.table.derived(case_times.sample_time)):
        return values.date_text(time)
    return int(time) if time.is_integer() else time


def _warn_of_decline(figure: Scores, is_last: Mask) -> None:
    if min(np.count_nonzero(is_last), np.count_nonzero(~is_last)) < _FEWEST:
        return
    last, before = figure.mean(is_last), figure.mean(~is_last)
    decline = last - before if figure.name == "error" else before - last
    if decline > _CLEAR * np.sqrt(figure.variance(is_last) + figure.variance(~is_last)):
        warn(
            f"The advice has been getting worse: the {figure.name} is {errors.figure(last, 3)} in "
            f"the last period, and was {errors.figure(before, 3)} before. Expect the later figure. "
            "If old cases now mislead, tune can find a half_life for them."
        )


def of(examples: Examples, figures: list[Scores]) -> list[Record]:
    """Up to five periods of about as many tested cases. The last figure is watched for decline."""
    times = examples.timeline.times
    tested = times[figures[0].entries]
    starts = np.unique(np.quantile(tested, np.arange(_COUNT) / _COUNT, method="higher"))
    periods = []
    for start, end in zip(starts.tolist(), [*starts[1:].tolist(), np.inf], strict=True):
        own = tested[(tested >= start) & (tested < end)]
        period: Record = {"from": _shown(examples, start), "to": _shown(examples, own.max().item())}
        period["cases"] = len(own)
        for figure in figures:
            among = (times[figure.entries] >= start) & (times[figure.entries] < end)
            period[figure.name] = figure.mean(among) if among.any() else None
        periods.append(period)
    _warn_of_decline(figures[-1], times[figures[-1].entries] >= starts[-1])
    return periods
