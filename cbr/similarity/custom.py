"""The user's own measure: a vectorised function that `cbr.open` was given by name."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs
import numpy as np

from cbr.arrays import Floats
from cbr.errors import InputError, show

Function = Callable[[Any, Any], Any]


@attrs.frozen
class Custom:
    name: str

    def function(self, functions: Mapping[str, Function]) -> Function:
        if not callable(functions.get(self.name)):
            raise InputError(
                f"The schema names the measure {show(self.name)}, which is not built in. Pass "
                f"it as an object: cbr.open(..., measures={{{show(self.name)}: function}})."
            )
        return functions[self.name]

    def apply(self, functions: Mapping[str, Function], query: object, column: Any) -> Floats:
        answer = self.function(functions)(query, column)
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


def need_functions(measures: Iterable[object], functions: Mapping[str, Function]) -> None:
    for measure in measures:
        if isinstance(measure, Custom):
            measure.function(functions)
