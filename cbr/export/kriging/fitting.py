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
from cbr.export.scoring import Scan
from cbr.export.tensors import Tensor, constant, where
from cbr.reuse.kriging.statistics import Target


class Fitted(NamedTuple):
    model: Model
    scan: Scan
    query: Tensor
    """With any date past the last case held at that case's."""
    losses: Tensor
    """One lane, which has every case that may count."""

    def kriging(
        self, contents: Contents, sites: Sites, observed: Observed, expected: Expected
    ) -> Kriging:
        return Kriging(contents, self.scan, self.query, sites, observed, expected, self.model)

    def designs(self, trend: Trend, sites: Sites) -> tuple[Tensor, Tensor]:
        """The terms of the sites and of the query, as `Trend.design` gives them."""
        at_sites = trend.design(self.scan.cases.at(sites.rows, 3).columns)
        return at_sites, trend.design(self.query.unsqueeze(1).unsqueeze(3))


def fit(
    contents: Contents,
    target: Target,
    scan: Scan,
    query: Tensor,
    barred: Tensor,
    counts: Tensor,
    totals: Tensor,
) -> Fitted:
    """Only a model that learns needs the cases' `counts` and `totals`. See `of_cases`."""
    if contents.learning:
        sums = relevance.of_cases(target, scan.slots, scan.cases, counts, totals)
    else:
        known = contents.statistics[target]
        sums = statistics.of_engine(target, known, contents.schema, scan.slots, contents.labels)
    model = Model(contents, sums, (scan.shares > 0).floats())
    weighed = scan.under(model.weights)
    return Fitted(model, weighed, query, weighed.losses + barred)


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
