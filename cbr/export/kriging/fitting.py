"""What one target's kriging starts from: its sums, its model, and the cases under its weights."""

import math
from typing import NamedTuple

import numpy as np

from cbr.export.cases import Cases
from cbr.export.contents import Contents
from cbr.export.float32 import LARGEST
from cbr.export.kriging import relevance, statistics
from cbr.export.kriging.estimator import Expected, Kriging, Observed
from cbr.export.kriging.model import Model
from cbr.export.kriging.sites import Sites
from cbr.export.kriging.trend import Trend
from cbr.export.scoring import Question, Scan
from cbr.export.tensors import Tensor, concat, constant, op, where
from cbr.reuse.kriging.statistics import Target


class Fitted(NamedTuple):
    model: Model
    scan: Scan
    query: Tensor
    """With any date past the last case held at that case's."""
    losses: Tensor
    """One lane, which has every case that may count."""

    def records(self, sites: Sites) -> Tensor:
        """A row for each site, and a last one for the query."""
        own = self.scan.cases.records(sites.rows)
        query = self.query.unsqueeze(1).unsqueeze(1)
        if self.model.sums.target == "rewards":
            query = op("Expand", query, op("Shape", own.at(0, 2)))
        return concat([own, query], 2)

    def design(self, trend: Trend, sites: Sites) -> Tensor:
        return trend.design(self.records(sites).swapped())

    def kriging(
        self, contents: Contents, sites: Sites, observed: Observed, expected: Expected
    ) -> Kriging:
        records = self.records(sites)
        return Kriging(contents, self.scan, records, sites, observed, expected, self.model)


def fit(
    contents: Contents, target: Target, question: Question, counts: Tensor, totals: Tensor
) -> Fitted:
    """Only a model that learns needs the cases' `counts` and `totals`. See `of_cases`."""
    scan = question.scan
    if contents.learning:
        sums = relevance.of_cases(target, scan.slots, scan.cases, counts, totals)
    else:
        known = contents.statistics[target]
        sums = statistics.of_engine(target, known, contents.schema, scan.slots, contents.labels)
    model = Model(contents, sums, question.asked)
    weighed = scan.under(model.weights)
    return Fitted(model, weighed, question.query, weighed.losses + question.barred)


def held(contents: Contents, query: Tensor, cases: Cases) -> Tensor:
    """As `late_dates.held`."""
    width = len(contents.columns)
    is_dated = np.isin(np.arange(width), list(contents.last_dates))
    if contents.learning:
        latest = cases.columns.filled(-LARGEST).max(1, keep=False)
        last = where((latest > -LARGEST) & (constant(is_dated) > 0), latest, math.inf)
    else:
        last = constant([contents.last_dates.get(at, math.inf) for at in range(width)])
    return where(query > last, last, query)
