"""A table's kernels for the features that a query weighs."""

from collections.abc import Mapping

from cbr.core.buffers import FLOAT, Buffer
from cbr.index.table import Table
from cbr.query.query import FeatureSet
from cbr.similarity import abilities
from cbr.similarity.comparer import Comparer, WeightedKernel
from cbr.similarity.measure import Function

_MOST_KEPT = 32


def of(table: Table, feature_set: FeatureSet, functions: Mapping[str, Function]) -> Comparer:
    """Queries of the same features share one, so ask it before each use.

    With a user's function it is new each time, for that may change its results or ask the base.
    """
    key = feature_set.origin or feature_set
    comparer = table.comparers.get(key)
    if comparer is not None:
        if feature_set.origin:
            comparer.weigh(Buffer(feature_set.weights, FLOAT))
        return comparer
    kernels, shared = [], True
    settings = feature_set.columns, feature_set.weights, feature_set.missing
    for feature, column, weight, missing in zip(feature_set.features, *settings, strict=True):
        measure = abilities.with_functions(feature.measure, functions)
        shared = shared and measure is feature.measure
        kernel = measure.kernel(table.columns[column].vocabulary)
        entries = Buffer(table.values[column], FLOAT)
        symmetric = abilities.is_symmetric(measure)
        kernels.append(WeightedKernel(kernel, weight, missing, symmetric, column, entries))
    comparer = Comparer(kernels)
    if shared:
        if len(table.comparers) >= _MOST_KEPT:
            del table.comparers[next(iter(table.comparers))]
        table.comparers[key] = comparer
    return comparer
