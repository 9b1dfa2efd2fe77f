"""The user's own measure: a vectorised function that `cbr.open` was given by name."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from cbr.core.arrays import Floats
from cbr.errors import InputError, show
from cbr.similarity.abilities import NeedsFunctions
from cbr.similarity.array_kernels import NumberArrayKernel
from cbr.similarity.curves import line_keys
from cbr.similarity.feature_types import POINTS
from cbr.similarity.kernel import Kernel
from cbr.similarity.measure import (
    Function,
    LabelMeasure,
    Measure,
    NumberMeasure,
    ValueMeasure,
)
from cbr.similarity.recipe import FeatureType, Recipe
from cbr.similarity.vocabulary import Vocabulary


@attrs.frozen
class _Call:
    """A schema holds the name alone, so that it and its results can be pickled."""

    name: str
    function: Function | None = None

    def with_functions(self, functions: Mapping[str, Function]) -> "_Call":
        if not callable(functions.get(self.name)):
            raise InputError(
                f"The schema names the measure {show(self.name)}, which is not built in. Pass "
                f"it as an object: cbr.open(..., measures={{{show(self.name)}: function}}), or "
                "on the command line, give --plugin a module that defines a function of that name."
            )
        return _Call(self.name, functions[self.name])

    def __call__(self, query: object, column: Any) -> Floats:
        assert self.function, "the engine calls `with_functions` first"
        answer = self.function(query, column)
        try:
            result = np.asarray(answer, np.float64)
        except (TypeError, ValueError):
            result = np.array(np.nan)
        if result.shape != (len(column),) or not ((result >= 0) & (result <= 1)).all():
            raise InputError(
                f"The measure {show(self.name)} returned {show(answer)}. It must return one "
                f"number from 0 to 1 for each of the {len(column)} values that it is given."
            )
        return result


@attrs.frozen
class CustomOfNumbers(NumberMeasure, NeedsFunctions):
    call: _Call

    def with_functions(self, functions: Mapping[str, Function]) -> Measure:
        return attrs.evolve(self, call=self.call.with_functions(functions))

    def kernel(self, vocabulary: Vocabulary) -> Kernel:
        return NumberArrayKernel(self.call, single_peak=False)


@attrs.frozen
class CustomOfValues(ValueMeasure, NeedsFunctions):
    call: _Call

    def with_functions(self, functions: Mapping[str, Function]) -> Measure:
        return attrs.evolve(self, call=self.call.with_functions(functions))

    def __call__(self, query: Any, vocabulary: Vocabulary) -> Floats:
        return self.call(query, np.fromiter(vocabulary.values, object, len(vocabulary.values)))


@attrs.frozen
class CustomOfLabels(CustomOfValues, LabelMeasure):
    """It is called for each of the categories that a query lists."""


def recipe(kind: FeatureType, name: str) -> Recipe:
    if kind not in POINTS:
        measure = CustomOfLabels if kind.holds in ("label", "truth") else CustomOfValues
        return Recipe(kind, name, lambda s: measure(_Call(name), parse=s.parse))
    keys = {"range": line_keys(kind)["range"]}
    return Recipe(kind, name, lambda s: CustomOfNumbers(_Call(name), number=s.parse), keys)
