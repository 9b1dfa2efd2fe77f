"""A grid as typed records. One pass surveys the columns, and each later pass converts them."""

import functools
import hashlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from cbr import records
from cbr.errors import InputError, Misfit, printable
from cbr.files.cells import POINT
from cbr.files.column_types import WORD, Survey
from cbr.files.expectations import Expectation
from cbr.files.options import Options
from cbr.files.record_formats import Placed
from cbr.files.table_bounds import Frame
from cbr.records import respelled

_BATCH_CELLS = 100_000


class TableFile:
    def __init__(
        self,
        frame: Callable[[], Frame],
        name: str,
        options: Options,
        delimiter: str | None,
        warn: Callable[[str], None],
    ) -> None:
        self._frame, self._name, self._warn = frame, name, warn
        rows = frame()
        given, taken = rows.names, set(rows.names)
        surveys = []
        for at, header in enumerate(given, 1):
            spare = (f"column_{at}" + "_" * count for count in itertools.count())
            called = header or next(x for x in spare if x not in taken)
            surveys.append(Survey(called, options, spreadsheet=delimiter is None))
        self.count, digest = 0, hashlib.blake2b(records.encode(given).encode(), digest_size=6)
        remaining = iter(rows)
        while batch := list(itertools.islice(remaining, _BATCH_CELLS // len(given) + 1)):
            self.count += len(batch)
            good = [(number, row) for number, row in batch if isinstance(row, list)]
            digest.update(records.encode([row for _, row in good]).encode())
            place = functools.partial(self._place, [number for number, _ in good])
            columns = zip(*(row for _, row in good), strict=True)
            for survey, column in zip(surveys, columns, strict=False):
                survey.see(column, place)
        self.digest = digest.hexdigest()
        self._surveys = {at: each for at, each in enumerate(surveys) if given[at] or each.kinds}
        headed = any(given)
        for at in self._surveys:
            if headed and at and not given[at]:
                warn(
                    f"{name}: column {at + 1} has values and no name. Name it, or if the line "
                    "taken for the header is a title, remove that."
                )
        self.names = [survey.name for survey in self._surveys.values()]
        self._customs = {mark for each in surveys if each.kind != WORD for mark in each.proof}
        if delimiter == ";":
            self._customs.add("semicolons")
        elif delimiter == "," and "," not in self._customs:
            self._customs.add(POINT)

    def _place(self, numbers: list[int], at: int) -> str:
        return f"{self._name} line {numbers[at]}"

    def placed(self, expected: Expectation) -> Iterator[Placed]:
        names = respelled(self.names, expected.wants)
        plan: list[tuple[int, str, Callable[[Any], Any]]] = []
        for at, survey in self._surveys.items():
            convert = survey.converter(expected.want(names[survey.name]), self._customs, self._warn)
            plan.append((at, names[survey.name], functools.lru_cache(256, typed=True)(convert)))
        for number, row in self._frame():
            place = f"{self._name} line {number}"
            if isinstance(row, InputError):
                yield place, row
                continue
            record = {}
            try:
                for at, name, convert in plan:
                    record[name] = convert(row[at])
            except Misfit as misfit:
                yield place, misfit.at(f"{place}: {printable(name)}", row[at])
            else:
                expected.unpack(record)
                yield place, record
